// A pod's scheduling preferences, from its annotations and the cluster's defaults.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "interposer/scheduler/request.h"

namespace quotarig::scheduler {

// A sort key for the order in which GPUs are tried.
enum class GpuSortKey : uint8_t {
  kHighScore,
  kLowScore,
  kFewUsers,
  kHighNuma,
  kLowNuma,
  kHighIndex,
};

struct ScoringWeights {
  float slots = 1;
  float cus = 1;
  float memory = 1;
};

// An empty list is no constraint.
struct Selector {
  std::vector<std::string> included;
  std::vector<std::string> excluded;
};

struct Preferences {
  bool spread_nodes = false;
  std::vector<GpuSortKey>
      gpu_order;                    // later keys break ties; after them, the latest registered wins
  bool exclusive = false;           // takes only GPUs that have no user
  bool requires_same_numa = false;  // amd.com/numa-bind
  bool requires_links = false;      // amd.com/link-bind
  bool is_topology_aware = false;   // topology-aware
  bool has_selector = false;        // whether `types` or `ids` has anything
  ScoringWeights weights;
  Selector types;  // lower case
  Selector ids;

  bool AllowsType(std::string_view lower_case_type) const;
  bool AllowsId(std::string_view id) const;
};

// Fails only on malformed scoring weights: as in HAMi, an unknown policy acts as binpack for nodes
// and as spread for GPUs.
std::optional<Preferences> ReadPreferences(const PodRequest& pod, const Policies& defaults);

std::string ToLowerCase(std::string_view text);

}  // namespace quotarig::scheduler
