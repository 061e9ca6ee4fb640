#include "harness/scenario/loader/kubernetes/workloads.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "abi/hami_annotations.h"
#include "harness/scenario/loader/kubernetes/controllers.h"
#include "harness/scenario/loader/kubernetes/fields.h"
#include "harness/scenario/loader/kubernetes/gpu_requests.h"
#include "harness/scenario/loader/kubernetes/object_store.h"
#include "harness/scenario/loader/kubernetes/owner_references.h"
#include "harness/scenario/loader/kubernetes/pod_counts.h"
#include "harness/scenario/loader/kubernetes/pod_names.h"
#include "harness/scenario/loader/kubernetes/pod_template.h"
#include "harness/scenario/loader/kubernetes/quotas.h"
#include "harness/scenario/loader/kubernetes/resource_claims.h"
#include "harness/scenario/loader/kubernetes/selectors.h"
#include "harness/scenario/model/limits.h"

namespace quotarig::scenario {
namespace {

// Aggregate counts over the objects that one object owns, directly or indirectly.
struct Dependents {
  bool exist = false;
  int64_t gpu_pod_count = 0;              // of the GPU pods that they account for
  int64_t idle_gpu_controller_count = 0;  // of the GPU controllers that are scaled to zero
  int64_t succeeded_pod_count = 0;
  std::multiset<std::string> pod_names;  // of their unfinished pods, listed or desired
};

// An object, with the [[pod]] that names its file.
struct ObjectUse {
  const KubernetesObject* object;
  const Table* table;
};

// True for a Pod that was read from a cluster, as opposed to one that is yet to be submitted.
bool IsLivePod(const KubernetesObject& object) {
  return object.kind == "Pod" && (FindField(object.item, {"status", "phase"}) != nullptr ||
                                  FindField(object.item, {"metadata", "uid"}) != nullptr ||
                                  FindOwnerReference(object) != nullptr);
}

bool HasAllocatedDevices(const DocumentNode* pod) {
  const std::string_view devices =
      GetFieldText(pod, {"metadata", "annotations", hami::kDevicesAllocated});
  return devices.find_first_not_of("; ") != std::string_view::npos;
}

// The field that names the pod's node, or nullptr.
const DocumentNode* FindNodeNameField(const DocumentNode* pod) {
  const DocumentNode* node_name = FindField(pod, {"spec", "nodeName"});
  if (node_name != nullptr || !HasAllocatedDevices(pod)) return node_name;
  return FindField(pod, {"metadata", "annotations", hami::kAssignedNode});
}

// Leaves in `sets` only the pods that a controller has yet to create beside `existing_names`.
void RemoveExistingPods(const std::multiset<std::string>& existing_names,
                        std::vector<PodSet>& sets) {
  auto unmatched_count = static_cast<int64_t>(existing_names.size());
  for (PodSet& set : sets) {
    unmatched_count -= static_cast<int64_t>(std::erase_if(
        set.instances, [&](const PodInstance& pod) { return existing_names.contains(pod.name); }));
  }
  for (PodSet& set : sets) {
    const int64_t count = std::clamp<int64_t>(unmatched_count, 0, std::ssize(set.instances));
    set.instances.erase(set.instances.begin(), set.instances.begin() + count);
    unmatched_count -= count;
  }
}

// True for a succeeded Pod of a custom resource that runs to completion, and so does not replace
// it.
bool IsCompletedBatchPod(const KubernetesObject& pod, const KubernetesObject& owner) {
  return GetFieldText(pod.item, {"status", "phase"}) == "Succeeded" &&
         (owner.kind == "Pod" || FindPodTemplates(owner).empty()) &&
         EndsWithAnySuffix(owner.kind, {"Job", "Workflow", "Run", "Application", "Pod"});
}

std::optional<int64_t> ReadReplicasOverride(const Table& table) {
  return table.Has("replicas") ? std::optional(table.GetInteger("replicas")) : std::nullopt;
}

class ManifestReader {
 public:
  explicit ManifestReader(ScenarioBuilder& builder) : builder_(builder) {}

  ManifestContents ReadTables(std::span<const Table> tables) {
    std::vector<ObjectUse> uses;
    for (const Table& table : tables) {
      if (!table.Has("manifest")) continue;
      const ObjectList& objects =
          store_.LoadFile(table["manifest"], builder_.files, builder_.expansion_limit);
      builder_.expansion_limit.Charge(table.origin(), std::ssize(objects));
      if (table.Has("name")) continue;
      for (const KubernetesObject* object : objects) uses.push_back({object, &table});
    }
    for (const KubernetesObject& object : store_.objects()) CheckPolicySpelling(object);
    request_finder_.emplace(store_, builder_.nodes);
    std::vector<ObjectWorkloads> entries = ReadObjects(uses);
    DisambiguatePodNames(entries);

    ManifestContents contents{std::vector<std::vector<Workload>>(tables.size())};
    for (size_t i = 0; i < uses.size(); ++i) {
      std::ranges::move(entries[i].workloads,
                        std::back_inserter(contents.workloads[uses[i].table - tables.data()]));
    }
    for (size_t i = 0; i < tables.size(); ++i) {
      if (tables[i].Has("manifest") && tables[i].Has("name")) {
        contents.workloads[i] = ReadNamedObject(tables[i]);
      }
    }
    const auto has_manifest = [](const Table& table) { return table.Has("manifest"); };
    if (!std::ranges::all_of(tables, has_manifest)) {
      contents.default_quota_limits =
          quotas_.ReadQuotaLimits(kDefaultNamespace, nullptr, builder_.expansion_limit);
    } else if (ignored_error_ &&
               std::ranges::all_of(contents.workloads, &std::vector<Workload>::empty)) {
      throw InputError(*ignored_error_);
    }
    return contents;
  }

 private:
  // `name` selects one of several objects, or renames the only one.
  std::vector<Workload> ReadNamedObject(const Table& table) {
    const ObjectList& objects =
        store_.LoadFile(table["manifest"], builder_.files, builder_.expansion_limit);
    const std::string name = table.GetString("name");
    ObjectList selected = SelectObjectsByName(objects, name);
    std::erase_if(selected, [](const KubernetesObject* object) {
      return FindPodTemplates(*object).empty() || (object->kind == "Pod" && IsInactive(*object));
    });
    if (selected.empty()) selected = {FindOnlyObject(table, objects)};
    if (selected.size() > 1) {
      table["name"].Reject(fmt::format("{} is ambiguous: write {} or {}", Quote(name),
                                       Quote(GetQualifiedName(*selected[0])),
                                       Quote(GetQualifiedName(*selected[1]))));
    }
    const KubernetesObject& object = *selected[0];
    return RunWithErrorContext(object.Describe(), [&] {
      return ReadWorkloads(
          object, ListDesiredPods({object, name, ReadReplicasOverride(table)}, store_, builder_));
    });
  }

  const KubernetesObject* FindOnlyObject(const Table& table, const ObjectList& objects) {
    std::vector<ObjectUse> uses;
    for (const KubernetesObject* object : objects) uses.push_back({object, &table});
    ObjectList candidates;
    StringViews names;
    for (const ObjectWorkloads& entry : ReadObjects(uses)) {
      if (entry.workloads.empty()) continue;
      candidates.push_back(entry.object);
      names.push_back(entry.object->name);
    }
    if (candidates.size() == 1) return candidates[0];
    const std::string name = table.GetString("name");
    ThrowInputError(table["name"].origin(),
                    fmt::format("no Pod or Deployment in the manifest matches {}{}", Quote(name),
                                FormatSuggestion(name, names)));
  }

  // Returns an entry for each of `uses`. Each pod is in exactly one of them.
  std::vector<ObjectWorkloads> ReadObjects(const std::vector<ObjectUse>& uses) {
    ObjectList objects;
    std::vector<ObjectWorkloads> entries;
    for (const ObjectUse& use : uses) {
      objects.push_back(use.object);
      entries.push_back({use.object});
    }
    OwnerForest forest = ResolveOwners(objects);
    // The error about a pod that uses a claim names both, so the claims come last.
    std::stable_partition(forest.bottom_up_order.begin(), forest.bottom_up_order.end(),
                          [&](int index) { return !IsResourceClaim(*objects[index]); });
    std::vector<Dependents> dependents(uses.size());
    for (const int index : forest.bottom_up_order) {
      const KubernetesObject& object = *objects[index];
      const int owner = forest.owners[index];
      // Kueue and gang schedulers copy the requests of an owner into these.
      if (owner != kNoOwner && ContainsString({"Workload", "PodGroup"}, object.kind)) continue;
      const bool has_gpu = HasGpuRequest(object);
      try {
        entries[index].workloads = RunWithErrorContext(
            object.Describe(), [&] { return ReadObject(uses[index], dependents[index]); });
      } catch (const InputError& error) {
        if (has_gpu) throw;
        if (!ignored_error_) ignored_error_ = error.what();
      }
      if (owner == kNoOwner) continue;
      AddGpuPodCounts(entries[index], has_gpu, *objects[owner], dependents[index],
                      dependents[owner]);
      AddDependent(entries[index], dependents[index], dependents[owner]);
    }
    RemoveGpulessPodsOnUndeclaredNodes(entries);
    return entries;
  }

  // Adds to `total` the GPU pods of `owner` that `entry` and its `indirect` dependents account for.
  void AddGpuPodCounts(const ObjectWorkloads& entry, bool has_gpu, const KubernetesObject& owner,
                       const Dependents& indirect, Dependents& total) const {
    const KubernetesObject& object = *entry.object;
    int64_t pod_count = indirect.gpu_pod_count;
    int64_t idle_count = indirect.idle_gpu_controller_count;
    if (has_gpu && object.kind == "Pod") {
      if (!IsInactive(object) || IsCompletedBatchPod(object, owner)) ++pod_count;
    } else if (has_gpu && !IsFailedOrDeleted(object)) {
      for (const Workload& workload : entry.workloads) {
        if (RequestsGpu(workload.pod)) pod_count += std::ssize(workload.instances);
      }
      // A Job that is suspended or partly complete has fewer pods than it declares.
      pod_count = std::max(pod_count, CountDeclaredGpuPods(object, FindGpuRequests(object)).count);
      // A ReplicaSet with no replicas is an old revision.
      if (pod_count == 0 && object.kind != "ReplicaSet") idle_count = 1;
    }
    total.gpu_pod_count += pod_count;
    total.idle_gpu_controller_count += idle_count;
  }

  // Throws unless `dependents` account for all GPU pods of `object`, whose kind is not supported.
  void CheckCustomResource(const KubernetesObject& object, const Dependents& dependents) const {
    const std::vector<const DocumentNode*> requests = FindGpuRequests(object);
    if (requests.empty() || IsInactive(object)) return;
    const DeclaredPodCount declared = CountDeclaredGpuPods(object, requests);
    // An owner with no replica count, such as a Knative Revision, may scale its controller to zero.
    const int64_t listed_count = dependents.gpu_pod_count +
                                 (declared.is_explicit ? 0 : dependents.idle_gpu_controller_count);
    if (listed_count >= declared.count) return;
    if (listed_count == 0) request_finder_->RejectRequest(*requests[0], object, false);
    ThrowInputError(
        object.item->origin,
        fmt::format("{} pods request an AMD GPU, but the objects that this {} owns account for "
                    "only {}: add its other Pods to the manifest, or select another object with "
                    "the key \"name\"",
                    declared.count, Quote(object.kind), listed_count));
  }

  static void AddDependent(const ObjectWorkloads& entry, Dependents& indirect, Dependents& total) {
    total.exist = true;
    if (entry.object->kind == "Pod") {
      if (!IsInactive(*entry.object)) total.pod_names.emplace(entry.object->name);
      if (GetFieldText(entry.object->item, {"status", "phase"}) == "Succeeded")
        ++total.succeeded_pod_count;
      return;  // the pods that a Pod owns are no replicas of its controller
    }
    if (total.pod_names.size() < indirect.pod_names.size())
      total.pod_names.swap(indirect.pod_names);
    total.pod_names.merge(indirect.pod_names);
    for (const Workload& workload : entry.workloads) {
      for (const PodInstance& pod : workload.instances) total.pod_names.insert(pod.name);
    }
  }

  // The pods of the object that its `dependents` do not account for.
  std::vector<Workload> ReadObject(const ObjectUse& use, const Dependents& dependents) {
    const KubernetesObject& object = *use.object;
    if (FindPodTemplates(object).empty()) {
      CheckCustomResource(object, dependents);
      return {};
    }
    const bool is_pod = object.kind == "Pod";
    if (is_pod && IsInactive(object)) return {};
    // A running Job represents its CronJob, and the cluster has already chosen a DaemonSet's nodes.
    if (!dependents.pod_names.empty() && ContainsString({"CronJob", "DaemonSet"}, object.kind))
      return {};
    ControllerInput input{object, std::string(object.name)};
    if (object.kind == "Job") input.succeeded_pod_count = dependents.succeeded_pod_count;
    const bool is_standalone = !dependents.exist && FindOwnerReference(object) == nullptr;
    if (is_pod || is_standalone) input.replicas = ReadReplicasOverride(*use.table);
    std::vector<PodSet> sets = ListDesiredPods(input, store_, builder_);
    if (!is_pod) RemoveExistingPods(dependents.pod_names, sets);
    const auto is_empty = [](const PodSet& set) { return set.instances.empty(); };
    if (!std::ranges::all_of(sets, is_empty)) return ReadWorkloads(object, std::move(sets));
    // [[pod.container]] may name a container of a standalone object that has no pods.
    if (!is_standalone) return {};
    try {
      return ReadWorkloads(object, std::move(sets));
    } catch (const InputError&) {
      return {};  // it has no pods, so no GPU request is dropped
    }
  }

  std::vector<Workload> ReadWorkloads(const KubernetesObject& object, std::vector<PodSet> sets) {
    if (object.name.empty()) ThrowInputError(object.item->origin, "metadata needs \"name\"");
    CheckName(object.name, object.item->origin);
    std::vector<Workload> workloads;
    std::set<const DocumentNode*> resource_fields;
    for (PodSet& set : sets) {
      CollectResourceFields(*set.pod_template, resource_fields);
      workloads.push_back({object.item->origin, ReadPodSettings(object, *set.pod_template),
                           std::move(set.instances), object.Describe()});
    }
    for (const DocumentNode* request : FindGpuRequests(object)) {
      if (!resource_fields.contains(request))
        request_finder_->RejectRequest(*request, object, true);
    }
    return workloads;
  }

  Pod ReadPodSettings(const KubernetesObject& object, const DocumentNode& pod_template) {
    // Admission has already accepted a live pod and applied its defaults.
    const bool is_live = IsLivePod(object);
    const auto limit_ranges = store_.FindObjects("LimitRange", object.namespace_name);
    builder_.expansion_limit.Charge(pod_template.origin, std::ssize(limit_ranges));
    Pod pod = ReadPodTemplate(pod_template, limit_ranges.first(is_live ? 0 : limit_ranges.size()),
                              builder_);
    for (Container& container : pod.containers) container.privileged &= !is_live;
    pod.quota_limits = quotas_.ReadQuotaLimits(
        object.namespace_name, FindField(&pod_template, {"spec"}), builder_.expansion_limit);
    if (!HasAllocatedDevices(&pod_template)) pod.annotations.erase(hami::kDevicesAllocated);
    ResolveNode(object, pod_template, pod);
    return pod;
  }

  void ResolveNode(const KubernetesObject& object, const DocumentNode& pod_template, Pod& pod) {
    const DocumentNode* node_name = FindNodeNameField(&pod_template);
    if (node_name == nullptr) {
      if (GetFieldText(FindOwnerReference(object), {"kind"}) == "DaemonSet")
        PinPendingDaemonPod(pod_template, pod);
      return;
    }
    pod.is_scheduled = IsLivePod(object);
    pod.node = builder_.nodes.Lookup(node_name->text);
    pod.is_pinned = pod.node && pod.is_scheduled;
    if (pod.node || (!RequestsGpu(pod) && !HasAllocatedDevices(&pod_template))) return;
    if (!pod.is_scheduled || UsesDeclaredGpuNode(*object.item->origin.source)) {
      pod.node = builder_.nodes.Resolve(ToValue(*node_name));  // throws
    }
    // The scenario describes another cluster than the manifest, so the allocator places the pod.
    pod.annotations.erase(hami::kDevicesAllocated);
  }

  // The DaemonSet controller gives each pod a node affinity that selects one node.
  void PinPendingDaemonPod(const DocumentNode& pod_object, Pod& pod) {
    const std::vector<Node>& nodes = builder_.scenario.nodes;
    builder_.expansion_limit.Charge(pod_object.origin, std::ssize(nodes) / kComparisonsPerValue);
    const auto matches = [&](const Node& node) {
      return MatchesNode(FindField(&pod_object, {"spec"}), node, store_);
    };
    if (std::ranges::count_if(nodes, matches) != 1) return;
    pod.node = static_cast<int>(std::ranges::find_if(nodes, matches) - nodes.begin());
    pod.is_pinned = true;
  }

  // Whether any unfinished GPU pod of `file` is on a node of the scenario.
  bool UsesDeclaredGpuNode(const Source& file) {
    const auto [entry, is_new] = uses_declared_gpu_node_.try_emplace(&file);
    if (!is_new) return entry->second;
    return entry->second =
               std::ranges::any_of(store_.objects(), [&](const KubernetesObject& object) {
                 const DocumentNode* node_name = FindNodeNameField(object.item);
                 return object.item->origin.source.get() == &file && node_name != nullptr &&
                        builder_.nodes.Lookup(node_name->text) && !IsInactive(object) &&
                        HasGpuRequest(object);
               });
  }

  // Keeps them, without their nodeName, if there is no GPU pod, because a scenario needs a pod.
  void RemoveGpulessPodsOnUndeclaredNodes(std::vector<ObjectWorkloads>& entries) const {
    const auto has_gpu_pod = [](const ObjectWorkloads& entry) {
      return std::ranges::any_of(entry.workloads, [](const Workload& workload) {
        return !workload.instances.empty() && RequestsGpu(workload.pod);
      });
    };
    if (std::ranges::none_of(entries, has_gpu_pod)) return;
    for (ObjectWorkloads& entry : entries) {
      std::erase_if(entry.workloads, [](const Workload& workload) {
        return workload.pod.is_scheduled && !workload.pod.node && !RequestsGpu(workload.pod);
      });
    }
  }

  std::vector<const DocumentNode*> FindGpuRequests(const KubernetesObject& object) const {
    return request_finder_->FindRequests(object, !FindPodTemplates(object).empty());
  }

  bool HasGpuRequest(const KubernetesObject& object) const {
    const std::vector<const DocumentNode*> templates = FindPodTemplates(object);
    if (!FindGpuRequests(object).empty()) return true;
    if (templates.empty()) return false;
    return std::ranges::any_of(templates, HasAllocatedDevices) ||
           (!IsLivePod(object) &&
            HasDefaultGpuCount(store_.FindObjects("LimitRange", object.namespace_name)));
  }

  ScenarioBuilder& builder_;
  ObjectStore store_;
  QuotaReader quotas_{store_};
  std::optional<GpuRequestFinder> request_finder_;  // set once `store_` has all manifests
  std::map<const Source*, bool> uses_declared_gpu_node_;
  // The first error in an object that requests no AMD GPU. Such an object is left out.
  std::optional<std::string> ignored_error_;
};

}  // namespace

ManifestContents ReadManifests(std::span<const Table> pod_tables, ScenarioBuilder& builder) {
  return ManifestReader(builder).ReadTables(pod_tables);
}

bool RequestsGpu(const Pod& pod) {
  return std::ranges::any_of(pod.containers,
                             [](const Container& each) { return each.limits.gpus > 0; });
}

}  // namespace quotarig::scenario
