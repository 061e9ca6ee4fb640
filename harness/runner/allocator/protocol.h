// Encodes requests to an external allocator and decodes its responses. See
// docs/reference/allocator-protocol.md.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "harness/runner/allocator/allocator.h"

namespace quotarig::allocator {

struct PlacedPod {
  Placement placement;
  bool init_finished = false;
};

struct ClusterState {
  std::map<int, PlacedPod> pods;
  std::set<scenario::GpuId> unhealthy;
};

// Returns the request to place `pod` as one line of JSON with sorted keys, including the newline.
std::string FormatRequest(const scenario::Scenario& scenario, const ClusterState& state, int pod,
                          Instant now);

// Returns the placement or the sorted reasons in `line`. Throws AllocatorError if it is invalid.
std::variant<Placement, std::vector<std::string>> ParseResponse(const scenario::Scenario& scenario,
                                                                int pod, std::string_view line);

}  // namespace quotarig::allocator
