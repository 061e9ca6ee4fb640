// Evaluates a scenario's [[expect]] entries.
#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "harness/results/evaluation/result.h"
#include "harness/results/evaluation/run_index.h"

namespace quotarig::results {

// Outcomes that would fail a default check, but that a satisfied expectation declares as intended.
class ExpectedFailures {
 public:
  // REQUIRES: `value` is the measured value and satisfies `expectation`.
  void Add(const RunIndex& run, const scenario::Expectation& expectation,
           const scenario::Value& value);

  bool AllowsExit(const run_log::Process& process) const;
  bool AllowsMissingInterposer(const run_log::Process& process) const;
  bool AllowsNotStarting(const run_log::Process& process) const;
  bool AllowsAdmissionError(int pod) const { return expected_pending_pods_.contains(pod); }

 private:
  void AddExitCode(const RunIndex& run, const scenario::Expectation& expectation);

  std::set<const run_log::Process*> allowed_exits_;
  std::set<int> expected_failed_pods_;
  std::set<int> expected_pending_pods_;
  std::set<int> explained_pods_;  // failure caused by a kill or an expected exit code
  std::set<const run_log::Process*> interposer_optional_;
  std::set<const run_log::Process*> start_optional_;
};

// Returns one check per expectation, in order. Adds the satisfied ones to `expected_failures`.
std::vector<Check> CheckExpectations(const RunIndex& run, ExpectedFailures& expected_failures);

// The message of a check that is skipped because of RunLog::abort.
inline constexpr std::string_view kRunAbortedMessage = "the run was aborted";

}  // namespace quotarig::results
