#pragma once

#include <map>
#include <set>

#include "base/gpu_types.h"
#include "harness/scenario/model/event.h"

namespace quotarig::runner {

// Tracks the health of each GPU that results from the events applied so far. It is the single
// source for both the allocator and the backend.
class GpuHealthTracker {
 public:
  // Both return the new health of `gpu`. EndEvent applies only to events with a duration.
  GpuHealth BeginEvent(const scenario::Event& event, scenario::GpuId gpu);
  GpuHealth EndEvent(const scenario::Event& event, scenario::GpuId gpu);

  bool IsLost(scenario::GpuId gpu) const {
    return states_.contains(gpu) && states_.at(gpu).is_lost;
  }

 private:
  struct State {
    bool is_lost = false;
    bool has_ecc_fault = false;
    int active_reset_count = 0;
    std::multiset<int> clock_limits;
    uint64_t correctable_errors = 0;
    uint64_t uncorrectable_errors = 0;

    GpuHealth GetHealth() const;
  };

  std::map<scenario::GpuId, State> states_;
};

}  // namespace quotarig::runner
