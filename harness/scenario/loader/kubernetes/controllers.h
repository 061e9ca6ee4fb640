// The pods that each supported kind of object creates.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/scenario/loader/kubernetes/object_store.h"
#include "harness/scenario/loader/kubernetes/workloads.h"
#include "harness/scenario/loader/scenario_builder.h"

namespace quotarig::scenario {

struct PodSet {
  const DocumentNode* pod_template = nullptr;  // a Pod is its own template
  std::vector<PodInstance> instances;
};

struct ControllerInput {
  const KubernetesObject& object;
  std::string name;                 // the prefix of the pods' names
  std::optional<int64_t> replicas;  // overrides the object's count, suspension and status
  int64_t succeeded_pod_count = 0;  // of its Pods in the manifest
};

// Empty unless the kind is supported and the object has that kind's schema.
std::vector<const DocumentNode*> FindPodTemplates(const KubernetesObject& object);

// One set for each of FindPodTemplates(), which must not be empty.
std::vector<PodSet> ListDesiredPods(const ControllerInput& input, const ObjectStore& store,
                                    ScenarioBuilder& builder);

// True for an object of any kind that is finished, suspended, or a controller under deletion.
bool IsInactive(const KubernetesObject& object);
// True for an inactive object whose owner may replace it: it has failed or is under deletion.
bool IsFailedOrDeleted(const KubernetesObject& object);

// NAME-0, NAME-1 and so on, from `first_index`.
std::vector<PodInstance> MakeNumberedInstances(const std::string& name, int64_t count,
                                               int64_t first_index = 0);

}  // namespace quotarig::scenario
