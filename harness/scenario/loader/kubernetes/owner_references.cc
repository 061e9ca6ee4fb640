#include "harness/scenario/loader/kubernetes/owner_references.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "harness/scenario/loader/kubernetes/fields.h"

namespace quotarig::scenario {
namespace {

// Whether no label of `object` contradicts the matchLabels of `controller`.
bool IsCompatibleWithSelector(const KubernetesObject& object, const KubernetesObject& controller) {
  const DocumentNode* labels = FindField(object.item, {"metadata", "labels"});
  return labels == nullptr ||
         std::ranges::all_of(GetFieldItems(controller.item, {"spec", "selector", "matchLabels"}),
                             [labels](const DocumentNode& label) {
                               return GetFieldText(labels, {label.key}) == label.text;
                             });
}

class OwnerResolver {
 public:
  explicit OwnerResolver(const ObjectList& objects) : objects_(objects) {
    for (int index = 0; index < std::ssize(objects); ++index) {
      const KubernetesObject& object = *objects[index];
      const std::string_view uid = GetFieldText(object.item, {"metadata", "uid"});
      if (!uid.empty()) indices_by_uid_.try_emplace({uid, GetFile(object)}, index);
      for (const Source* file : {GetFile(object), static_cast<const Source*>(nullptr)}) {
        indices_.try_emplace({object.kind, object.namespace_name, object.name, file}, index);
      }
    }
  }

  int FindOwner(const KubernetesObject& object) const {
    const DocumentNode* reference = FindOwnerReference(object);
    if (reference == nullptr) return kNoOwner;
    const std::string_view kind = GetFieldText(reference, {"kind"});
    const std::string_view name = GetFieldText(reference, {"name"});
    // The workers of a LeaderWorkerSet belong to their leader Pod, but count towards the set.
    if (kind == "Pod" && object.kind == "StatefulSet") {
      const int set = FindObject(object, "LeaderWorkerSet", name.substr(0, name.rfind('-')));
      if (set != kNoOwner) return set;
    }
    // Two API groups can have the same kind: Knative's Service has a core Service of equal name.
    const std::string_view expected_uid = GetFieldText(reference, {"uid"});
    const auto by_uid = indices_by_uid_.find({expected_uid, GetFile(object)});
    if (by_uid != indices_by_uid_.end()) return by_uid->second;
    const int owner = FindObject(object, kind, name);
    if (owner == kNoOwner) return InferIndirectOwner(object, kind, name);
    const std::string_view uid = GetFieldText(objects_[owner]->item, {"metadata", "uid"});
    return uid.empty() || expected_uid.empty() || uid == expected_uid ? owner : kNoOwner;
  }

 private:
  static const Source* GetFile(const KubernetesObject& object) {
    return object.item->origin.source.get();
  }

  // Searches the namespace of `dependent`, and its own file before the others.
  int FindObject(const KubernetesObject& dependent, std::string_view kind,
                 std::string_view name) const {
    for (const Source* file : {GetFile(dependent), static_cast<const Source*>(nullptr)}) {
      const auto found = indices_.find({kind, dependent.namespace_name, name, file});
      if (found != indices_.end()) return found->second;
    }
    return kNoOwner;
  }

  // `kind` and `name` identify the absent direct owner of `object`.
  int InferIndirectOwner(const KubernetesObject& object, std::string_view kind,
                         std::string_view name) const {
    const std::string_view prefix = name.substr(0, name.rfind('-'));
    const bool has_numeric_suffix =
        prefix.size() + 1 < name.size() &&
        name.find_first_not_of("0123456789", prefix.size() + 1) == std::string_view::npos;
    if (kind == "ReplicaSet") {
      const int owner = FindObject(object, "Deployment", prefix);
      return owner != kNoOwner && IsCompatibleWithSelector(object, *objects_[owner]) ? owner
                                                                                     : kNoOwner;
    }
    if (kind == "Job" && has_numeric_suffix) return FindObject(object, "CronJob", prefix);
    if (kind == "ReplicationController") return FindObject(object, "DeploymentConfig", prefix);
    int owner = kNoOwner;
    if (kind == "StatefulSet") {
      owner = FindObject(object, "LeaderWorkerSet", name);
      if (owner == kNoOwner && has_numeric_suffix)
        owner = FindObject(object, "LeaderWorkerSet", prefix);
    }
    if (owner != kNoOwner) return owner;
    const std::string_view set_name =
        GetFieldText(object.item, {"metadata", "labels", "disaggregatedset.x-k8s.io/name"});
    return set_name.empty() ? kNoOwner : FindObject(object, "DisaggregatedSet", set_name);
  }

  const ObjectList& objects_;
  std::map<std::pair<std::string_view, const Source*>, int> indices_by_uid_;
  // By kind, namespace, name and file. A null file stands for any file.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view, const Source*>, int>
      indices_;
};

}  // namespace

OwnerForest ResolveOwners(const ObjectList& objects) {
  const OwnerResolver resolver(objects);
  OwnerForest forest;
  std::vector<int> dependent_counts(objects.size());
  for (const KubernetesObject* object : objects) {
    const int owner = forest.owners.emplace_back(resolver.FindOwner(*object));
    if (owner != kNoOwner) ++dependent_counts[owner];
  }
  std::vector<int>& order = forest.bottom_up_order;
  for (int index = 0; index < std::ssize(objects); ++index) {
    if (dependent_counts[index] == 0) order.push_back(index);
  }
  for (size_t i = 0; i < order.size(); ++i) {
    const int owner = forest.owners[order[i]];
    if (owner != kNoOwner && --dependent_counts[owner] == 0) order.push_back(owner);
  }
  // The objects that remain are on cycles, and are treated as having no owner.
  for (int index = 0; index < std::ssize(objects); ++index) {
    if (dependent_counts[index] == 0) continue;
    forest.owners[index] = kNoOwner;
    order.push_back(index);
  }
  return forest;
}

const DocumentNode* FindOwnerReference(const KubernetesObject& object) {
  const std::span<const DocumentNode> references =
      GetFieldItems(object.item, {"metadata", "ownerReferences"});
  for (const DocumentNode& reference : references) {
    if (ToLower(GetFieldText(&reference, {"controller"})) == "true") return &reference;
  }
  return references.empty() ? nullptr : references.data();
}

}  // namespace quotarig::scenario
