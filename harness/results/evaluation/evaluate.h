// Computes the Result of a scenario from its run log. All functions are pure.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "harness/results/evaluation/result.h"
#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/known_failure.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::results {

// Returns a result with status kPassed or kFailed: the default checks, then the expectations. The
// caller sets `wall_s` and `rerun_command`. REQUIRES: `log` has an entry for each pod and process
// of `scenario`.
Result Evaluate(const scenario::Scenario& scenario, const run_log::RunLog& log);

// Returns a Status::kError result, for a failure of the harness itself.
Result MakeErrorResult(const scenario::Scenario& scenario, std::string backend, uint64_t seed,
                       std::string message);

// Returns a Status::kSkipped result, for a scenario that was not run. Its message is
// `unsupported_reason` for SkipCause::kUnsupported, and a fixed text for each other `cause`.
Result MakeSkippedResult(const scenario::Scenario& scenario, std::string backend, uint64_t seed,
                         SkipCause cause, std::string unsupported_reason = "");

// Returns the cause of the skipped result that has `message`. For readers of stored results.
SkipCause ParseSkipCause(std::string_view message);

// Whether `entry` matches the scenario's name, with or without its directories and matrix
// parameters.
bool AppliesTo(const scenario::KnownFailure& entry, const scenario::Scenario& scenario);

// Marks the failed checks that match `known_failures` as xfailed, and `result` too if no failed
// check remains. An entry that matches the scenario but none of its failed checks adds an xpassed
// check at the entry's location, and makes `result` xpassed unless it still fails. A result with
// status kError or kSkipped is not changed.
void ApplyKnownFailures(std::span<const scenario::KnownFailure> known_failures, Result& result);

// Returns 3 if any result is kError, else 1 if any is kFailed or kXpassed, else 0.
int ComputeExitCode(std::span<const Result> results);

}  // namespace quotarig::results
