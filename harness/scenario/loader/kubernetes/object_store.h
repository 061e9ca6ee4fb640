// The Kubernetes objects of a scenario's manifests.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "harness/scenario/document/document_node.h"
#include "harness/scenario/document/field_value.h"
#include "harness/scenario/loader/loader.h"
#include "harness/support/text/unicode.h"

namespace quotarig::scenario {

inline constexpr std::string_view kDefaultNamespace = "default";

// The views refer to the documents in the ObjectStore.
struct KubernetesObject {
  const DocumentNode* item = nullptr;
  std::string_view kind;  // empty if the document has none
  std::string_view name;  // or generateName without its final "-"
  std::string_view namespace_name;
  bool has_generated_name = false;

  // Such as `Deployment "web" in namespace "team-a"`.
  std::string Describe() const;
};
using ObjectList = std::vector<const KubernetesObject*>;

class ObjectStore {
 public:
  // Parses each file once and flattens its lists. `path` is relative to the file that has it.
  const ObjectList& LoadFile(const FieldValue& path, FileStore& file_store,
                             ExpansionLimit& expansion_limit);

  // These search all loaded files. Cluster-scoped objects are in kDefaultNamespace.
  std::span<const KubernetesObject* const> FindObjects(std::string_view kind,
                                                       std::string_view namespace_name) const;
  std::span<const KubernetesObject* const> FindObjects(std::string_view kind,
                                                       std::string_view namespace_name,
                                                       std::string_view name) const;
  const std::deque<KubernetesObject>& objects() const { return objects_; }

 private:
  struct File {
    std::vector<DocumentNode> documents;
    ObjectList objects;
  };

  void AddObjects(const DocumentNode& item, std::string_view default_kind, File& file);

  std::map<std::string, File> files_;  // by path
  std::deque<KubernetesObject> objects_;
  std::map<std::pair<std::string_view, std::string_view>, ObjectList> by_namespace_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, ObjectList> by_name_;
};

// Returns `action()`. Appends `description` to the message of any InputError that it throws.
template <typename Action>
auto RunWithErrorContext(const std::string& description, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError(EscapeForDisplay(error.what() + (" (in " + description + ")")));
  }
}

}  // namespace quotarig::scenario
