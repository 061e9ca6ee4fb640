// Reads the pods of Kubernetes manifests, with the fields that affect HAMi's scheduling.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/scenario/loader/scenario_builder.h"

namespace quotarig::scenario {

struct PodInstance {
  std::string name;
  std::optional<int> pinned_node;  // for the pod of a DaemonSet
};

// A pod template, and the pods that are made from it.
struct Workload {
  Origin origin;
  Pod pod;  // its annotations, node, quotas and containers, which have no processes
  std::vector<PodInstance> instances;
  std::string description;  // of its Kubernetes object, for messages
};

struct ManifestContents {
  std::vector<std::vector<Workload>> workloads;  // for each [[pod]]; empty without `manifest`
  std::vector<QuotaLimit> default_quota_limits;  // for the pods that have no manifest
};

// Reads the manifests of all `pod_tables` together, since quotas, owners and names span files.
ManifestContents ReadManifests(std::span<const Table> pod_tables, ScenarioBuilder& builder);

bool RequestsGpu(const Pod& pod);

// If `pod` has HAMi's allocation annotations, binds it to the node and devices that they name.
void ReadBinding(const Origin& origin, Pod& pod, const ScenarioBuilder& builder);

}  // namespace quotarig::scenario
