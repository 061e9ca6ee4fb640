#include "harness/runner/cluster/gpu_health_tracker.h"

namespace quotarig::runner {

using scenario::EventKind;

GpuHealth GpuHealthTracker::BeginEvent(const scenario::Event& event, scenario::GpuId gpu) {
  State& state = states_[gpu];
  if (event.kind == EventKind::kLose) {
    state.is_lost = true;
  } else if (event.kind == EventKind::kReset) {
    ++state.active_reset_count;
    state.has_ecc_fault = false;
  } else if (event.kind == EventKind::kThrottle) {
    state.clock_limits.insert(event.clock_mhz);
  } else if (event.correctable) {
    ++state.correctable_errors;
  } else {
    ++state.uncorrectable_errors;
    state.has_ecc_fault = true;
  }
  return state.GetHealth();
}

GpuHealth GpuHealthTracker::EndEvent(const scenario::Event& event, scenario::GpuId gpu) {
  State& state = states_[gpu];
  if (event.kind == EventKind::kReset) {
    --state.active_reset_count;
  } else {
    state.clock_limits.erase(state.clock_limits.find(event.clock_mhz));
  }
  return state.GetHealth();
}

GpuHealth GpuHealthTracker::State::GetHealth() const {
  return {
      .fault = is_lost                  ? GpuFault::kLost
               : active_reset_count > 0 ? GpuFault::kReset
               : has_ecc_fault          ? GpuFault::kUncorrectableEcc
                                        : GpuFault::kNone,
      .clock_limit_mhz = clock_limits.empty() ? std::nullopt : std::optional(*clock_limits.begin()),
      .correctable_errors = correctable_errors,
      .uncorrectable_errors = uncorrectable_errors};
}

}  // namespace quotarig::runner
