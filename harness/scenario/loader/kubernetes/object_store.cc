#include "harness/scenario/loader/kubernetes/object_store.h"

#include <fmt/core.h>

#include <algorithm>

#include "harness/scenario/document/load_yaml.h"
#include "harness/scenario/document/paths.h"
#include "harness/scenario/loader/kubernetes/fields.h"

namespace quotarig::scenario {

std::string KubernetesObject::Describe() const {
  // Quote() would truncate a name that Kubernetes allows.
  constexpr size_t kMaxNameLength = 253;
  std::string description(kind.empty() ? "a document" : kind.substr(0, kMaxNameLength));
  if (!name.empty()) description += fmt::format(" \"{}\"", name.substr(0, kMaxNameLength));
  if (namespace_name != kDefaultNamespace) description += " in namespace " + Quote(namespace_name);
  return description;
}

const ObjectList& ObjectStore::LoadFile(const FieldValue& path, FileStore& file_store,
                                        ExpansionLimit& expansion_limit) {
  if (path.AsString().empty()) path.Reject("needs the path of a YAML file");
  const std::string file_name = ResolveRelativePath(path.origin().source->name, path.AsString());
  const auto [entry, is_new] = files_.try_emplace(file_name);
  File& file = entry->second;
  if (!is_new) return file.objects;
  file.documents = LoadYaml(file_name, file_store, path.origin(), expansion_limit);
  for (const DocumentNode& document : file.documents) AddObjects(document, "", file);
  const auto has_kind = [](const DocumentNode& item) {
    return FindField(&item, {"kind"}) != nullptr;
  };
  if (std::ranges::none_of(file.documents, has_kind) &&
      std::ranges::all_of(file.objects, &std::string_view::empty, &KubernetesObject::kind)) {
    if (file.documents.empty()) path.Reject(Quote(file_name) + " has no Kubernetes object");
    ThrowInputError(file.documents[0].origin, "a Kubernetes object needs \"kind\"");
  }
  return file.objects;
}

// The items of a typed list, such as PodList, have `default_kind` unless they give their own.
void ObjectStore::AddObjects(const DocumentNode& item, std::string_view default_kind, File& file) {
  std::string_view kind = GetFieldText(&item, {"kind"});
  if (kind.empty()) kind = default_kind;
  const DocumentNode* list = kind.ends_with("List") ? FindField(&item, {"items"}) : &item;
  if (list != nullptr && list->is_list()) {
    for (const DocumentNode& element : list->children) {
      AddObjects(element, kind.substr(0, kind.rfind("List")), file);
    }
    return;
  }
  KubernetesObject object{&item, kind, GetFieldText(&item, {"metadata", "name"}),
                          GetFieldText(&item, {"metadata", "namespace"})};
  if (object.namespace_name.empty()) object.namespace_name = kDefaultNamespace;
  if (object.name.empty()) {
    object.name = GetFieldText(&item, {"metadata", "generateName"});
    object.has_generated_name = true;
    if (object.name.size() > 1 && object.name.ends_with('-')) object.name.remove_suffix(1);
  }
  // `kubectl get all,pods` lists each Pod twice.
  ObjectList& same_name = by_name_[{kind, object.namespace_name, object.name}];
  const std::string_view uid = GetFieldText(&item, {"metadata", "uid"});
  if (!uid.empty() && !same_name.empty() &&
      same_name.back()->item->origin.source == item.origin.source &&
      GetFieldText(same_name.back()->item, {"metadata", "uid"}) == uid) {
    return;
  }
  const KubernetesObject* stored = &objects_.emplace_back(object);
  file.objects.push_back(stored);
  same_name.push_back(stored);
  by_namespace_[{kind, object.namespace_name}].push_back(stored);
}

std::span<const KubernetesObject* const> ObjectStore::FindObjects(
    std::string_view kind, std::string_view namespace_name) const {
  const auto found = by_namespace_.find({kind, namespace_name});
  if (found == by_namespace_.end()) return {};
  return found->second;
}

std::span<const KubernetesObject* const> ObjectStore::FindObjects(std::string_view kind,
                                                                  std::string_view namespace_name,
                                                                  std::string_view name) const {
  const auto found = by_name_.find({kind, namespace_name, name});
  if (found == by_name_.end()) return {};
  return found->second;
}

}  // namespace quotarig::scenario
