#include "harness/scenario/loader/kubernetes/controllers.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "harness/scenario/loader/kubernetes/fields.h"
#include "harness/scenario/loader/kubernetes/selectors.h"
#include "harness/scenario/model/limits.h"

namespace quotarig::scenario {
namespace {

int64_t ReadCountField(const DocumentNode* map, std::string_view key, int64_t default_count,
                       int64_t max_count = kMaxReplicas) {
  const DocumentNode* count = GetMember(map, key);
  return count != nullptr ? ToValue(*count).AsInteger(0, max_count) : default_count;
}

bool IsSuspendedSpec(const DocumentNode* spec) {
  return ParseYamlBool(FindField(spec, {"suspend"}));
}

// The spec that has `template`, or nullptr if the kind has no single template.
const DocumentNode* FindTemplateOwnerSpec(const KubernetesObject& object) {
  if (object.kind == "CronJob") return FindField(object.item, {"spec", "jobTemplate", "spec"});
  static const StringViews kKinds = {
      "Deployment", "StatefulSet",      "ReplicaSet", "ReplicationController",
      "DaemonSet",  "DeploymentConfig", "Job"};
  return ContainsString(kKinds, object.kind) ? FindField(object.item, {"spec"}) : nullptr;
}

// A LeaderWorkerSet, or one role of a DisaggregatedSet.
struct LeaderWorkerRole {
  std::string name_suffix;
  const DocumentNode* spec;
  const DocumentNode* leader_template;  // nullptr if the leader uses worker_template
  const DocumentNode* worker_template;
};

// Empty if any role has no workerTemplate.
std::vector<LeaderWorkerRole> FindLeaderWorkerRoles(const KubernetesObject& object) {
  std::vector<LeaderWorkerRole> roles;
  const auto add_role = [&roles](std::string name_suffix, const DocumentNode* spec) {
    roles.push_back({std::move(name_suffix), spec,
                     FindField(spec, {"leaderWorkerTemplate", "leaderTemplate"}),
                     FindField(spec, {"leaderWorkerTemplate", "workerTemplate"})});
  };
  if (object.kind == "LeaderWorkerSet") add_role("", FindField(object.item, {"spec"}));
  if (object.kind == "DisaggregatedSet") {
    for (const DocumentNode& role : GetFieldItems(object.item, {"spec", "roles"})) {
      add_role(fmt::format("-{}", GetFieldText(&role, {"name"})), FindField(&role, {"spec"}));
    }
  }
  if (std::ranges::count(roles, nullptr, &LeaderWorkerRole::worker_template) > 0) roles.clear();
  return roles;
}

void ReserveInstances(const ControllerInput& input, int64_t count, ScenarioBuilder& builder) {
  CheckLimit(input.object.item->origin, count, kMaxPods, "pods");
  builder.expansion_limit.Charge(input.object.item->origin, count * (1 + ComputeCost(input.name)));
}

// The leader of group G is NAME-G, and its workers are NAME-G-1, NAME-G-2 and so on.
std::vector<PodSet> ListLeaderWorkerPods(const ControllerInput& input, ScenarioBuilder& builder) {
  const int64_t slice_count = ReadCountField(FindField(input.object.item, {"spec"}), "slices", 1);
  const int64_t active_slice_count = input.replicas || !IsInactive(input.object) ? slice_count : 0;
  std::vector<PodSet> sets;
  for (const LeaderWorkerRole& role : FindLeaderWorkerRoles(input.object)) {
    const int64_t group_count =
        active_slice_count * input.replicas.value_or(ReadCountField(role.spec, "replicas", 1));
    const DocumentNode* size_field = FindField(role.spec, {"leaderWorkerTemplate", "size"});
    const int64_t size =
        size_field != nullptr ? ToValue(*size_field).AsInteger(1, kMaxReplicas) : 1;
    const std::string name = input.name + role.name_suffix;
    ReserveInstances({input.object, name}, group_count * size, builder);
    PodSet leaders{role.leader_template};
    PodSet workers{role.worker_template};
    for (const PodInstance& leader : MakeNumberedInstances(name, group_count)) {
      (role.leader_template != nullptr ? leaders : workers).instances.push_back(leader);
      for (PodInstance& worker : MakeNumberedInstances(leader.name, size - 1, 1)) {
        workers.instances.push_back(std::move(worker));
      }
    }
    if (role.leader_template != nullptr) sets.push_back(std::move(leaders));
    sets.push_back(std::move(workers));
  }
  return sets;
}

// The pod on the Nth selected node is NAME-N.
std::vector<PodInstance> ListDaemonPods(const ControllerInput& input,
                                        const DocumentNode* pod_template, const ObjectStore& store,
                                        ScenarioBuilder& builder) {
  const std::vector<Node>& nodes = builder.scenario.nodes;
  const DocumentNode* status = FindField(input.object.item, {"status"});
  const bool selects_no_real_node = FindField(status, {"observedGeneration"}) != nullptr &&
                                    GetFieldText(status, {"desiredNumberScheduled"}) == "0";
  if (selects_no_real_node || IsInactive(input.object)) return {};
  ReserveInstances(input, std::ssize(nodes), builder);
  std::vector<PodInstance> instances;
  for (int node = 0; node < std::ssize(nodes); ++node) {
    if (!MatchesNode(FindField(pod_template, {"spec"}), nodes[node], store)) continue;
    instances.push_back({MakeReplicaName(input.name, std::ssize(instances)), node});
  }
  if (instances.empty()) {
    ThrowInputError(pod_template->origin, "the node selection matches no [[node]] of the scenario");
  }
  return instances;
}

// The number of pods that run at once.
int64_t CountJobPods(const ControllerInput& input, const DocumentNode* job_spec) {
  constexpr int64_t kMaxCompletions = std::numeric_limits<int>::max();
  if (IsSuspendedSpec(job_spec)) return 0;
  const int64_t succeeded_count = std::max(
      input.succeeded_pod_count,
      ReadCountField(FindField(input.object.item, {"status"}), "succeeded", 0, kMaxCompletions));
  // Without `completions`, the first success ends the creation of pods.
  const int64_t completions = ReadCountField(
      job_spec, "completions", succeeded_count > 0 ? 0 : kMaxCompletions, kMaxCompletions);
  return std::clamp<int64_t>(completions - succeeded_count, 0,
                             ReadCountField(job_spec, "parallelism", 1));
}

int64_t CountDesiredPods(const ControllerInput& input, const DocumentNode* spec) {
  if (input.replicas) return *input.replicas;
  if (IsInactive(input.object)) return 0;
  return input.object.kind.ends_with("Job") ? CountJobPods(input, spec)
                                            : ReadCountField(spec, "replicas", 1);
}

bool HasTrueCondition(const KubernetesObject& object, const StringViews& types) {
  return std::ranges::any_of(GetFieldItems(object.item, {"status", "conditions"}),
                             [&types](const DocumentNode& condition) {
                               return ToLower(GetFieldText(&condition, {"status"})) == "true" &&
                                      ContainsString(types, GetFieldText(&condition, {"type"}));
                             });
}

}  // namespace

std::vector<const DocumentNode*> FindPodTemplates(const KubernetesObject& object) {
  if (object.kind == "Pod") return {object.item};
  if (const DocumentNode* pod_template = FindField(FindTemplateOwnerSpec(object), {"template"})) {
    return {pod_template};
  }
  std::vector<const DocumentNode*> templates;
  for (const LeaderWorkerRole& role : FindLeaderWorkerRoles(object)) {
    if (role.leader_template != nullptr) templates.push_back(role.leader_template);
    templates.push_back(role.worker_template);
  }
  return templates;
}

std::vector<PodSet> ListDesiredPods(const ControllerInput& input, const ObjectStore& store,
                                    ScenarioBuilder& builder) {
  const KubernetesObject& object = input.object;
  const DocumentNode* spec = FindTemplateOwnerSpec(object);
  if (object.kind == "Pod" && !input.replicas) return {{object.item, {{input.name}}}};
  if (object.kind != "Pod" && spec == nullptr) return ListLeaderWorkerPods(input, builder);
  const DocumentNode* pod_template = FindPodTemplates(object)[0];
  if (object.kind == "DaemonSet") {
    return {{pod_template, ListDaemonPods(input, pod_template, store, builder)}};
  }
  const int64_t count = CountDesiredPods(input, spec);
  ReserveInstances(input, count, builder);
  // The worker StatefulSets of a LeaderWorkerSet number their pods from 1.
  const bool is_owned = !GetFieldItems(object.item, {"metadata", "ownerReferences"}).empty();
  const int64_t first_index =
      is_owned ? ReadCountField(FindField(spec, {"ordinals"}), "start", 0) : 0;
  return {{pod_template, MakeNumberedInstances(input.name, count, first_index)}};
}

bool IsFailedOrDeleted(const KubernetesObject& object) {
  return FindField(object.item, {"metadata", "deletionTimestamp"}) != nullptr ||
         HasTrueCondition(object, {"Failed", "FailureTarget"});
}

bool IsInactive(const KubernetesObject& object) {
  if (object.kind == "Pod") {
    return ContainsString({"Succeeded", "Failed"}, GetFieldText(object.item, {"status", "phase"}));
  }
  // In other kinds, such as HelmRelease, `suspend` leaves the pods running.
  const bool is_job = object.kind.find("Job") != std::string_view::npos;
  const DocumentNode* job_spec = is_job ? FindField(object.item, {"spec"}) : nullptr;
  return IsFailedOrDeleted(object) ||
         FindField(object.item, {"status", "completionTime"}) != nullptr ||
         HasTrueCondition(object, {"Complete", "Completed", "Succeeded", "SuccessCriteriaMet"}) ||
         IsSuspendedSpec(job_spec) || IsSuspendedSpec(FindField(job_spec, {"runPolicy"}));
}

std::vector<PodInstance> MakeNumberedInstances(const std::string& name, int64_t count,
                                               int64_t first_index) {
  std::vector<PodInstance> instances;
  instances.reserve(count);
  for (int64_t i = 0; i < count; ++i) instances.push_back({MakeReplicaName(name, first_index + i)});
  return instances;
}

}  // namespace quotarig::scenario
