#include "harness/tools/explore/shrink.h"

#include <algorithm>
#include <utility>

#include "harness/scenario/loader/loader.h"
#include "harness/tools/explore/simplify.h"

namespace quotarig::explore {

bool Shrink(const scenario::Scenario& original, TestCase& test_case, CaseOutcome& outcome,
            WorkerPool& workers) {
  constexpr size_t kMaxAttempts = 600;
  const CaseEvaluator evaluator{.original = original,
                                .expected_signature = outcome.violation.signature};
  const auto make_candidate = [&](size_t simplification_index) {
    return TestCase{Simplify(test_case.file, simplification_index), test_case.check_options,
                    test_case.seed};
  };
  size_t next = 0;
  const auto job = [&](size_t index, const WorkerPool::RunFunction& run_scenario) {
    try {
      return evaluator.Evaluate(make_candidate(next + index), run_scenario);
    } catch (const InputError&) {
      return CaseOutcome();
    }
  };
  // A candidate must reproduce the violation without failing additional checks.
  const auto reproduces_violation = [&](const CaseOutcome& other) {
    return other.ends_search && other.failed_check_count <= outcome.failed_check_count;
  };

  size_t reduction_count = 0;
  size_t previous_reduction_count = 0;
  for (size_t attempt_count = 0; attempt_count < kMaxAttempts;) {
    const size_t simplification_count = CountSimplifications(test_case.file);
    const size_t count = std::min(simplification_count - std::min(next, simplification_count),
                                  kMaxAttempts - attempt_count);
    const std::optional<Match> match =
        FindFirstMatch(workers, original.name + ": shrinking", count, job, reproduces_violation);
    attempt_count += match ? match->index + 1 : count;
    if (!match) {
      if (std::exchange(previous_reduction_count, reduction_count) == reduction_count) break;
      next = 0;
      continue;
    }
    next += match->index;
    TestCase candidate = make_candidate(next);
    if (outcome.violation.kind == Violation::Kind::kScenarioCheck &&
        !PassesWithBuiltInInterposer(original, candidate, workers)) {
      ++next;
      continue;
    }
    test_case = std::move(candidate);
    outcome = match->outcome;
    ++reduction_count;
  }
  return reduction_count > 0;
}

bool PassesWithBuiltInInterposer(const scenario::Scenario& original, const TestCase& test_case,
                                 WorkerPool& workers) {
  const CaseEvaluator evaluator{.original = original,
                                .interposer = WorkerPool::Interposer::kBuiltIn};
  const auto job = [&](size_t, const WorkerPool::RunFunction& run_scenario) {
    return evaluator.Evaluate(test_case, run_scenario);
  };
  const auto passes = [](const CaseOutcome& outcome) { return outcome.failed_check_count == 0; };
  return FindFirstMatch(workers, original.name + ": shrinking", 1, job, passes).has_value();
}

}  // namespace quotarig::explore
