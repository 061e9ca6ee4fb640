// Checks the allocator's decisions in every run, from the run log rather than the allocator's
// state. The rules are those of docs/design/allocation.md, implemented independently of
// interposer/scheduler.
#pragma once

#include <string>
#include <vector>

#include "harness/results/evaluation/result.h"
#include "harness/results/evaluation/run_index.h"

namespace quotarig::results {

// Appends a failed check to `checks` for each pod that was allocated less than it requested or an
// unhealthy GPU, and for each GPU that was overcommitted or had a CU allocated twice.
void CheckAllocations(const RunIndex& run, std::vector<Check>& checks);

// Returns a warning for each pod whose effective CUs exceed its mask and overlap another pod's.
std::vector<std::string> GetCuSharingWarnings(const RunIndex& run);

}  // namespace quotarig::results
