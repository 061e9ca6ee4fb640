// Checks that the interposer enforced each container's memory limit, from the GPUs' own accounting.
#pragma once

#include <vector>

#include "harness/results/evaluation/result.h"
#include "harness/results/evaluation/run_index.h"

namespace quotarig::results {

// A container whose peak usage on one GPU exceeded its limit plus the reserve for the runtime's
// internal allocations.
struct LimitViolation {
  Check check;  // failed
  run_log::GpuId gpu;
  Bytes max_allowed;
  bool is_interposed = false;
};

// Skips a container whose interposer did not load, which a separate check reports.
std::vector<LimitViolation> FindLimitViolations(const RunIndex& run);

// Adds the check of each violation by a container that had an interposer.
void CheckMemoryLimits(const RunIndex& run, std::vector<Check>& checks);

// Marks a pod's limit check as xfailed if another check of its memory enforcement is xfailed.
void ExtendKnownFailuresToLimits(std::vector<Check>& checks);

}  // namespace quotarig::results
