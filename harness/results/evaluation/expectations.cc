#include "harness/results/evaluation/expectations.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <limits>

#include "harness/results/evaluation/metrics.h"
#include "harness/results/evaluation/output.h"
#include "harness/results/evaluation/units.h"
#include "harness/results/run_log/backend_capabilities.h"

namespace quotarig::results {
namespace {

using run_log::Phase;
using scenario::Expectation;
using scenario::Metric;
using scenario::Value;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Some tens of ulps, and far less than one byte of the largest GPU's memory.
constexpr double kRelativeTolerance = 1e-14;

void AppendClause(std::string& text, std::string_view separator, std::string_view clause) {
  text.append(text.empty() ? "" : separator).append(clause);
}

// The conditions of an expectation that apply to the run's backend.
class Criteria {
 public:
  Criteria(const RunIndex& run, const Expectation& expectation)
      : unit_(GetInfo(expectation.metric).unit),
        bounds_(expectation.bounds),
        equals_(expectation.equals),
        contains_(expectation.contains) {
    if (expectation.hardware && !run_log::GetCapabilities(run.log().backend).simulates_gpus) {
      bounds_ = *expectation.hardware;
      equals_.reset();
    }
  }

  // Returns the distance from `value` to the nearest bound; negative if it is out of bounds.
  double ComputeMargin(double value) const {
    const double* target = equals_ ? std::get_if<double>(&*equals_) : nullptr;
    return std::min({value - bounds_.min.value_or(-kInfinity),
                     bounds_.max.value_or(kInfinity) - value,
                     target != nullptr ? -std::abs(value - *target) : kInfinity});
  }

  bool Accepts(const Value& value) const {
    if (const auto* number = std::get_if<double>(&value)) {
      return ComputeMargin(*number) >= -kRelativeTolerance * std::abs(*number);
    }
    if (equals_ && value != *equals_) return false;
    if (!contains_) return true;
    if (const auto* text = std::get_if<std::string>(&value)) {
      return text->find(*contains_) != std::string::npos;
    }
    const auto* list = std::get_if<std::vector<std::string>>(&value);
    return list != nullptr && std::ranges::find(*list, *contains_) != list->end();
  }

  std::string FormatExpected() const {
    std::string text;
    if (equals_) text = FormatQuoted(*equals_, unit_);
    if (bounds_.min) AppendClause(text, " and ", "at least " + Format(*bounds_.min, unit_));
    if (bounds_.max) AppendClause(text, " and ", "at most " + Format(*bounds_.max, unit_));
    if (contains_) AppendClause(text, " and ", "to contain " + FormatQuoted(*contains_, unit_));
    return text;
  }

 private:
  scenario::Unit unit_;
  scenario::Bounds bounds_;
  std::optional<Value> equals_;
  std::optional<std::string> contains_;
};

std::string FormatQualifier(const scenario::Scenario& scenario, const Expectation& expectation) {
  std::string text;
  if (expectation.sequence) text = "of " + scenario.sequences[*expectation.sequence].name;
  if (expectation.at) AppendClause(text, " ", "at " + Format(*expectation.at));
  if (expectation.from) AppendClause(text, " ", "from " + Format(*expectation.from));
  if (expectation.to) AppendClause(text, " ", "to " + Format(*expectation.to));
  if (expectation.window) AppendClause(text, " ", "window " + Format(*expectation.window));
  return text;
}

Measurement MeasureExpectation(const RunIndex& run, const Expectation& expectation,
                               const Criteria& criteria) {
  Subject subject{.pod = expectation.pod, .node = expectation.node};
  if (expectation.gpu) {
    subject.gpu = run.FindGpu(*expectation.gpu, expectation.node);
    if (!subject.gpu) return MakeUndefined("no GPU has the id " + *expectation.gpu);
  }
  return Measure(run,
                 {.metric = expectation.metric,
                  .subject = subject,
                  .sequence = expectation.sequence,
                  .at = expectation.at,
                  .from = expectation.from,
                  .to = expectation.to,
                  .window = expectation.window,
                  .margin = [&criteria](double value) { return criteria.ComputeMargin(value); },
                  .expects_zero = criteria.ComputeMargin(0) >= 0 && criteria.ComputeMargin(1) < 0});
}

// Whether the value would have been the same if the run had not been aborted.
bool IsFinalBeforeAbort(const run_log::RunLog& log, const Expectation& expectation) {
  if (const auto until = expectation.at ? expectation.at : expectation.to) {
    return *until < log.end;
  }
  if (!expectation.pod) return false;
  const run_log::Pod& pod = log.pods[expectation.pod->pod];
  constexpr std::array kFixedOncePlaced = {Metric::kNode, Metric::kDevices, Metric::kMemoryMib,
                                           Metric::kCus,  Metric::kCuList,  Metric::kPendingTime};
  if (std::ranges::count(kFixedOncePlaced, expectation.metric) > 0) return pod.node.has_value();
  return pod.ended && *pod.ended < log.end;
}

// Returns the index of the first init container that failed, or INT_MAX. Later ones never start.
int FindFailedInitContainer(const RunIndex& run,
                            const std::vector<const run_log::Process*>& processes) {
  for (const run_log::Process* process : processes) {
    const bool init = run.scenario().pods[*process->pod].containers[process->container].init;
    if (init && GetExitStatus(*process).value_or(0) != 0) return process->container;
  }
  return INT_MAX;
}

}  // namespace

void ExpectedFailures::Add(const RunIndex& run, const Expectation& expectation,
                           const Value& value) {
  if (!expectation.pod) return;
  const Metric metric = expectation.metric;
  const bool is_phase_metric = metric == Metric::kPhase || metric == Metric::kReasons;
  if (!is_phase_metric && metric != Metric::kExitCode && metric != Metric::kInterposerLoaded)
    return;

  const auto processes = run.GetProcesses({.pod = expectation.pod});
  const auto expects_phase = [&](Phase phase) {
    return metric == Metric::kPhase && std::get<std::string>(value) == GetName(phase);
  };
  if (metric == Metric::kInterposerLoaded)
    interposer_optional_.insert(processes.begin(), processes.end());
  if (metric == Metric::kExitCode) AddExitCode(run, expectation);
  if (expects_phase(Phase::kFailed)) {
    expected_failed_pods_.insert(expectation.pod->pod);
    if (std::ranges::count(processes, run_log::TerminationReason::kKilled,
                           &run_log::Process::termination_reason) > 0) {
      explained_pods_.insert(expectation.pod->pod);
    }
  }
  if (!is_phase_metric || expectation.at) return;

  const bool pending = run.log().pods[expectation.pod->pod].phase == Phase::kPending;
  if (pending) expected_pending_pods_.insert(expectation.pod->pod);
  const int failed_init =
      expects_phase(Phase::kFailed) ? FindFailedInitContainer(run, processes) : INT_MAX;
  for (const run_log::Process* process : processes) {
    if (pending || expects_phase(Phase::kDeleted) || process->container > failed_init) {
      start_optional_.insert(process);
    }
  }
}

void ExpectedFailures::AddExitCode(const RunIndex& run, const Expectation& expectation) {
  const Criteria criteria(run, expectation);
  for (const run_log::Process* process : run.GetProcesses({.pod = expectation.pod})) {
    const int status = GetExitStatus(*process).value_or(0);
    if (status == 0 || !criteria.Accepts(static_cast<double>(status))) continue;
    allowed_exits_.insert(process);
    explained_pods_.insert(*process->pod);
  }
}

bool ExpectedFailures::AllowsExit(const run_log::Process& process) const {
  if (allowed_exits_.contains(&process)) return true;
  return process.pod && process.termination_reason != run_log::TerminationReason::kCannotExecute &&
         expected_failed_pods_.contains(*process.pod) && !explained_pods_.contains(*process.pod);
}

bool ExpectedFailures::AllowsMissingInterposer(const run_log::Process& process) const {
  return interposer_optional_.contains(&process);
}

bool ExpectedFailures::AllowsNotStarting(const run_log::Process& process) const {
  return start_optional_.contains(&process);
}

std::vector<Check> CheckExpectations(const RunIndex& run, ExpectedFailures& expected_failures) {
  const scenario::Scenario& scenario = run.scenario();
  std::vector<Check> checks;
  for (const Expectation& expectation : scenario.expectations) {
    const Criteria criteria(run, expectation);
    Measurement measurement = MeasureExpectation(run, expectation, criteria);
    const bool is_met = measurement.value && criteria.Accepts(*measurement.value);
    if (is_met) expected_failures.Add(run, expectation, *measurement.value);
    if (measurement.value && expectation.metric == Metric::kOutput) {
      measurement.value = GetLastLines(std::get<std::string>(*measurement.value));
    }

    Check check{.name = fmt::format("{} {}", expectation.subject, GetInfo(expectation.metric).name),
                .status = is_met ? Status::kPassed : Status::kFailed,
                .location = expectation.location,
                .subject = expectation.subject,
                .pod = expectation.pod ? scenario.pods[expectation.pod->pod].name : "",
                .metric = expectation.metric,
                .qualifier = FormatQualifier(scenario, expectation),
                .expected = criteria.FormatExpected(),
                .value = std::move(measurement.value),
                .message = std::move(measurement.note)};
    if (!check.qualifier.empty()) AppendClause(check.name, " ", check.qualifier);
    if (expectation.window) check.window_s = ToSeconds(*expectation.window);
    if (measurement.is_unobservable) check.status = Status::kSkipped;
    if (run.log().abort && !IsFinalBeforeAbort(run.log(), expectation)) {
      check.status = Status::kSkipped;
      check.message = kRunAbortedMessage;
    }
    checks.push_back(std::move(check));
  }
  return checks;
}

}  // namespace quotarig::results
