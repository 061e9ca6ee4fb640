// The profile of a fault-free run: the processes, lifetimes and calls where faults can be injected.
#pragma once

#include <string>
#include <vector>

#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::explore {

// The number of executed `call` steps for one allocation or free function.
struct CallCount {
  scenario::RuntimeFunction function;
  uint64_t count;
};

// A pod process that started in the reference run.
struct TargetProcess {
  std::string address;
  int pod = 0;
  int container = 0;
  Instant started;
  Instant ended;
  run_log::TerminationReason termination_reason = run_log::TerminationReason::kExited;
  bool has_steps = false;
  int limit_mib = 0;  // the container's minimum memory limit over its GPUs
  std::vector<CallCount> call_counts;
};

using ReferenceProfile = std::vector<TargetProcess>;

ReferenceProfile BuildReferenceProfile(const scenario::Scenario& scenario,
                                       const run_log::RunLog& run_log);

// Returns the time from the start of the run until the last process ended.
Duration GetRunDuration(const ReferenceProfile& reference_profile);

// Indexed by Step::id.
std::vector<const scenario::Step*> IndexStepsById(const scenario::Scenario& scenario);

}  // namespace quotarig::explore
