// The default checks, which apply to every scenario regardless of its [[expect]] entries.
#pragma once

#include <string_view>
#include <vector>

#include "harness/results/evaluation/expectations.h"
#include "harness/results/evaluation/result.h"
#include "harness/results/evaluation/run_index.h"

namespace quotarig::results {

// The name of the check that reports RunLog::abort.
inline constexpr std::string_view kAbortCheckName = "run finishes";

// Returns checks in this order: abort, allocations, memory limits, each pod, daemons, events. Only
// failures produce a check, except for steps with `expect` or `returns`.
std::vector<Check> RunDefaultChecks(const RunIndex& run, const ExpectedFailures& expected_failures);

}  // namespace quotarig::results
