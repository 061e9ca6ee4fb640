// Hang detection: distinguishes a hung call from one that was in progress when its process was
// stopped. docs/reference/results.md gives the rules.
#pragma once

#include <optional>

#include "harness/results/evaluation/result.h"
#include "harness/results/evaluation/run_index.h"

namespace quotarig::results {

// Returns a failed check if `duration`, the pod's `stop` or a `kill` ended `process` in a call that
// had stalled for longer than its GPU work, its time limit and the scenario's events explain.
std::optional<Check> FindHang(const RunIndex& run, const run_log::Process& process);

}  // namespace quotarig::results
