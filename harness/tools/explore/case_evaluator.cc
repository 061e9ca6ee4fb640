#include "harness/tools/explore/case_evaluator.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "harness/results/evaluation/evaluate.h"
#include "harness/scenario/loader/flatten.h"
#include "harness/scenario/model/glob.h"

namespace quotarig::explore {
namespace {

using results::Status;
using scenario::Scenario;

std::string FormatInjectionPoints(const Scenario& scenario, const run_log::RunLog& run_log) {
  std::string text;
  for (const run_log::InjectionPoint& injection_point : run_log.injection_points) {
    const scenario::Event& event = scenario.events[injection_point.event_index];
    text +=
        fmt::format("{}{} was {} {}", text.empty() ? "" : ", and ",
                    run_log.processes[injection_point.process].address,
                    event.kind == scenario::EventKind::kKill ? "killed" : "paused",
                    injection_point.code_location.empty()
                        ? fmt::format("as {} returned", event.call)
                        : fmt::format("in {} at {}", event.call, injection_point.code_location));
  }
  return text;
}

// Moves `violation` into `outcome`. Returns true if it ends the search.
bool RecordViolation(const CaseEvaluator& evaluator, Violation& violation, CaseOutcome& outcome) {
  const std::span<const scenario::KnownFailure> known_failures = evaluator.known_failures;
  const auto entry =
      std::ranges::find_if(known_failures, [&](const scenario::KnownFailure& candidate) {
        return results::AppliesTo(candidate, evaluator.original) &&
               scenario::MatchesGlob(candidate.check, violation.name);
      });
  outcome.violation = std::move(violation);
  outcome.known_failure_reason = entry == known_failures.end() ? "" : entry->reason;
  return outcome.ends_search = entry == known_failures.end() || entry->check == "*";
}

}  // namespace

CaseOutcome CaseEvaluator::Evaluate(const Scenario& scenario, uint64_t seed,
                                    const CheckOptions& check_options,
                                    const WorkerPool::RunFunction& run_scenario) const {
  run_log::RunLog run_log;
  const results::Result result = run_scenario(scenario, seed, interposer, run_log);
  CaseOutcome outcome;
  if (is_reference_run) outcome.result = result;
  if (result.status == Status::kError || result.status == Status::kSkipped) {
    if (is_reference_run) return outcome;
    throw std::runtime_error(fmt::format("seed {}: {}", seed, result.message));
  }
  if (is_reference_run) outcome.reference_profile = BuildReferenceProfile(scenario, run_log);
  outcome.failed_check_count =
      std::ranges::count(result.checks, Status::kFailed, &results::Check::status);
  outcome.injection_points = FormatInjectionPoints(scenario, run_log);
  for (Violation& violation : FindViolations(scenario, run_log, result, check_options)) {
    if (expected_signature.value_or(violation.signature) == violation.signature &&
        RecordViolation(*this, violation, outcome))
      break;
  }
  return outcome;
}

CaseOutcome CaseEvaluator::Evaluate(const TestCase& test_case,
                                    const WorkerPool::RunFunction& run_scenario) const {
  return Evaluate(scenario::ReadFlattenedScenario(scenario::ToToml(test_case.file), original),
                  test_case.seed, test_case.check_options, run_scenario);
}

std::optional<Match> FindFirstMatch(WorkerPool& workers, const std::string& title, size_t count,
                                    const WorkerPool::Job<CaseOutcome>& job,
                                    const std::function<bool(const CaseOutcome&)>& predicate) {
  std::optional<Match> first;
  workers.Run<CaseOutcome>(title, count, job, [&](size_t index, CaseOutcome outcome) {
    if (predicate(outcome) && (!first || index < first->index)) first = {index, std::move(outcome)};
    return !first;
  });
  return first;
}

}  // namespace quotarig::explore
