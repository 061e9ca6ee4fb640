// Checks the statuses and return values of a workload's steps.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "harness/results/evaluation/result.h"
#include "harness/results/evaluation/run_index.h"

namespace quotarig::results {

// Appends a check for each step of `process` that has `expect` or `returns`, or that failed. An
// unfinished step fails, or is skipped if `skip_reason` is not empty. Returns whether a step failed
// in a way that makes the workload exit with status 1.
bool CheckSteps(const RunIndex& run, const run_log::Process& process, std::string_view skip_reason,
                std::vector<Check>& checks);

// "hipErrorOutOfMemory", or "status 9999".
std::string FormatHipStatus(int status);

// "hipMalloc", "launch gemm", "fork".
std::string FormatStepAction(const scenario::Scenario& scenario, const scenario::Step& step);

// For messages: `hipMalloc at s.toml:7`, `barrier "ready" at s.toml:9`.
std::string FormatStep(const scenario::Scenario& scenario, const scenario::Step& step);

// Returns a failed check named "<address> <name_suffix>", at the line that declares `process`.
Check MakeProcessCheck(const RunIndex& run, const run_log::Process& process,
                       std::string_view name_suffix);

}  // namespace quotarig::results
