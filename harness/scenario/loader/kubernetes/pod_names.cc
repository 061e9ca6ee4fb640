#include "harness/scenario/loader/kubernetes/pod_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

namespace quotarig::scenario {
namespace {

template <typename Visitor>
void ForEachPodName(ObjectWorkloads& entry, Visitor visit) {
  for (Workload& workload : entry.workloads) {
    for (PodInstance& instance : workload.instances) visit(instance.name);
  }
}

// Appends `get_qualifier(object)` to the names of an object's pods if one of them is also the name
// of a pod with another qualifier.
template <typename GetQualifier>
void QualifyCollidingNames(std::span<ObjectWorkloads> entries, GetQualifier get_qualifier) {
  std::unordered_map<std::string, std::set<std::string>> qualifiers_by_name;
  for (ObjectWorkloads& entry : entries) {
    const std::string qualifier = get_qualifier(*entry.object);
    ForEachPodName(entry,
                   [&](const std::string& name) { qualifiers_by_name[name].insert(qualifier); });
  }
  for (ObjectWorkloads& entry : entries) {
    bool collides = false;
    ForEachPodName(
        entry, [&](const std::string& name) { collides |= qualifiers_by_name[name].size() > 1; });
    if (!collides) continue;
    const std::string suffix = "." + get_qualifier(*entry.object);
    ForEachPodName(entry, [&suffix](std::string& name) { name += suffix; });
  }
}

void NumberCollidingNames(std::span<ObjectWorkloads> entries) {
  std::unordered_map<std::string, int> name_counts;
  std::set<std::string> object_names;
  for (ObjectWorkloads& entry : entries) {
    const bool is_redefinition = !entry.object->has_generated_name &&
                                 !object_names.insert(GetQualifiedName(*entry.object)).second;
    if (is_redefinition && std::ranges::any_of(entry.workloads, RequestsGpu, &Workload::pod))
      continue;
    ForEachPodName(entry, [&name_counts](std::string& name) {
      while (++name_counts[name] > 1) name += fmt::format(".{}", name_counts[name]);
    });
  }
}

}  // namespace

void DisambiguatePodNames(std::span<ObjectWorkloads> entries) {
  QualifyCollidingNames(
      entries, [](const KubernetesObject& object) { return std::string(object.namespace_name); });
  QualifyCollidingNames(entries,
                        [](const KubernetesObject& object) { return ToLower(object.kind); });
  NumberCollidingNames(entries);
}

ObjectList SelectObjectsByName(const ObjectList& objects, std::string_view name) {
  ObjectList exact_matches;
  ObjectList qualified_matches;
  for (const KubernetesObject* object : objects) {
    if (!name.starts_with(object->name)) continue;
    const std::string_view suffix = name.substr(object->name.size());
    if (suffix.empty()) exact_matches.push_back(object);
    if (suffix == fmt::format(".{}", object->namespace_name) ||
        suffix == "." + ToLower(object->kind) || name == GetQualifiedName(*object)) {
      qualified_matches.push_back(object);
    }
  }
  return exact_matches.empty() ? qualified_matches : exact_matches;
}

std::string GetQualifiedName(const KubernetesObject& object) {
  return fmt::format("{}.{}.{}", object.name, object.namespace_name, ToLower(object.kind));
}

}  // namespace quotarig::scenario
