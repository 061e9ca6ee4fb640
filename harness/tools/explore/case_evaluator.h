// Runs one test case in a worker process and evaluates it.
#pragma once

#include <optional>
#include <span>

#include "harness/scenario/model/known_failure.h"
#include "harness/tools/explore/case_outcome.h"
#include "harness/tools/explore/test_case.h"
#include "harness/tools/explore/worker_pool.h"

namespace quotarig::explore {

struct CaseEvaluator {
  const scenario::Scenario& original;
  std::span<const scenario::KnownFailure> known_failures{};
  std::optional<std::string> expected_signature{};  // if set, other violations are ignored
  bool is_reference_run = false;                    // if false, a harness error or a skip throws
  WorkerPool::Interposer interposer = WorkerPool::Interposer::kUnderTest;

  CaseOutcome Evaluate(const scenario::Scenario& scenario, uint64_t seed,
                       const CheckOptions& check_options,
                       const WorkerPool::RunFunction& run_scenario) const;
  // Throws InputError if `test_case.file` is not a valid scenario.
  CaseOutcome Evaluate(const TestCase& test_case,
                       const WorkerPool::RunFunction& run_scenario) const;
};

struct Match {
  size_t index;
  CaseOutcome outcome;
};

// Runs up to `count` jobs and returns the lowest-indexed one whose outcome satisfies `predicate`.
// The result does not depend on the degree of parallelism.
std::optional<Match> FindFirstMatch(WorkerPool& workers, const std::string& title, size_t count,
                                    const WorkerPool::Job<CaseOutcome>& job,
                                    const std::function<bool(const CaseOutcome&)>& predicate);

}  // namespace quotarig::explore
