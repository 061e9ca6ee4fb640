#include "harness/results/evaluation/steps.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "abi/hip_status.h"
#include "harness/results/evaluation/nested_steps.h"
#include "harness/results/evaluation/units.h"

namespace quotarig::results {
namespace {

using run_log::StepOutcome;
using scenario::ExpectedReturn;
using scenario::Step;

constexpr int kSuccess = static_cast<int>(hip::Status::kSuccess);

std::span<const ExpectedReturn> GetExpectedReturns(const Step& step) {
  const auto* call = std::get_if<scenario::Call>(&step.action);
  return call != nullptr ? call->returns : std::span<const ExpectedReturn>();
}

std::string FormatReturnValue(scenario::ReturnKey key, uint64_t value) {
  return Format(static_cast<double>(value),
                GetInfo(key).is_size ? scenario::Unit::kBytes : scenario::Unit::kNumber);
}

std::string FormatExpected(const Step& step) {
  std::string text;
  for (int status : step.expect) {
    text.append(text.empty() ? "" : " or ").append(FormatHipStatus(status));
  }
  if (text.empty()) text = FormatHipStatus(kSuccess);
  for (const auto& [key, value, tolerance] : GetExpectedReturns(step)) {
    text += fmt::format(", {} = {}", GetInfo(key).name, FormatReturnValue(key, value));
    if (tolerance > 0) text.append(" within ").append(FormatReturnValue(key, tolerance));
  }
  return text;
}

// REQUIRES: the step finished at least once.
std::string FormatActual(const Step& step, const StepOutcome& outcome) {
  std::string text;
  for (const auto& [status, count] : outcome.status_counts) {
    text.append(text.empty() ? "" : ", ").append(FormatHipStatus(status));
    if (outcome.status_counts.size() > 1) text += fmt::format(" x{}", count);
  }
  for (const auto& [key, value, tolerance] : GetExpectedReturns(step)) {
    const auto found = outcome.return_values.find(key);
    if (found == outcome.return_values.end()) continue;
    const auto [min, max] = found->second;
    text += fmt::format(", {} = {}", GetInfo(key).name, FormatReturnValue(key, min));
    if (max != min) text.append(" to ").append(FormatReturnValue(key, max));
  }
  return text;
}

bool AreStatusesAllowed(const Step& step, const StepOutcome& outcome) {
  return std::ranges::all_of(outcome.status_counts, [&step](const auto& entry) {
    return step.expect.empty() ? entry.first == kSuccess
                               : std::ranges::count(step.expect, entry.first) > 0;
  });
}

bool AreReturnsInTolerance(const Step& step, const StepOutcome& outcome) {
  return std::ranges::all_of(GetExpectedReturns(step), [&outcome](const ExpectedReturn& expected) {
    const auto found = outcome.return_values.find(expected.key);
    const auto is_near = [&expected](uint64_t value) {
      return std::max(value, expected.value) - std::min(value, expected.value) <=
             expected.tolerance;
    };
    return found != outcome.return_values.end() && is_near(found->second.min) &&
           is_near(found->second.max);
  });
}

// Returns whether `step` failed in a way that ends the workload.
bool CheckStep(const RunIndex& run, const run_log::Process& process, const Step& step,
               const std::string& step_path, std::string_view skip_reason,
               std::vector<Check>& checks) {
  const StepOutcome unreached;
  const auto found = process.steps.find(step.id);
  const StepOutcome& outcome = found != process.steps.end() ? found->second : unreached;
  const bool has_error = !outcome.error.empty();
  const bool allowed = AreStatusesAllowed(step, outcome);
  if (step.expect.empty() && GetExpectedReturns(step).empty() && allowed && !has_error)
    return false;

  Check& check = checks.emplace_back(MakeProcessCheck(
      run, process, fmt::format("step {} {}", step_path, FormatStepAction(run.scenario(), step))));
  check.location = step.location;
  if (has_error) {
    check.message = outcome.error;
    if (allowed) return true;
  }
  check.expected = FormatExpected(step);
  if (!outcome.status_counts.empty()) {
    check.value = FormatActual(step, outcome);
    if (allowed && AreReturnsInTolerance(step, outcome)) check.status = Status::kPassed;
  } else if (!skip_reason.empty()) {
    check.status = Status::kSkipped;
    check.message = skip_reason;
  } else {
    check.message =
        outcome.start_count > 0 ? "the step never finished" : "the step was never reached";
  }
  // The workload continues after a step with `expect`, whatever its status.
  return has_error || (!allowed && step.expect.empty());
}

}  // namespace

bool CheckSteps(const RunIndex& run, const run_log::Process& process, std::string_view skip_reason,
                std::vector<Check>& checks) {
  const auto check_step = [&](const Step& step, const std::string& path, bool has_nested_failure) {
    // If a nested step failed, it has been reported, so the enclosing step is not checked.
    return has_nested_failure || CheckStep(run, process, step, path, skip_reason, checks);
  };
  return VisitStepsInPostOrder(run.scenario(), run.GetSpec(process).steps, check_step);
}

std::string FormatHipStatus(int status) {
  const std::string_view name = hip::LookupStatusName(static_cast<hip::Status>(status));
  return name.empty() ? fmt::format("status {}", status) : std::string(name);
}

std::string FormatStepAction(const scenario::Scenario& scenario, const Step& step) {
  if (const auto* call = std::get_if<scenario::Call>(&step.action)) {
    return std::string(GetInfo(call->function).name);
  }
  if (const auto* launch = std::get_if<scenario::Launch>(&step.action)) {
    return "launch " + scenario.kernels[launch->kernel].name;
  }
  constexpr std::array kActionNames = {"call",     "launch", "sleep", "barrier", "fork",
                                       "parallel", "copy",   "play",  "exec",    "launches"};
  static_assert(kActionNames.size() == std::variant_size_v<decltype(step.action)>);
  return kActionNames[step.action.index()];
}

std::string FormatStep(const scenario::Scenario& scenario, const Step& step) {
  std::string text = FormatStepAction(scenario, step);
  if (const auto* barrier = std::get_if<scenario::Barrier>(&step.action)) {
    text += fmt::format(" \"{}\"", scenario.barriers[barrier->barrier].name);
  }
  return fmt::format("{} at {}", text, ToString(step.location));
}

Check MakeProcessCheck(const RunIndex& run, const run_log::Process& process,
                       std::string_view name_suffix) {
  return {.name = fmt::format("{} {}", process.address, name_suffix),
          .status = Status::kFailed,
          .location = run.GetSpec(process).location,
          .subject = process.address,
          .pod = process.pod ? run.scenario().pods[*process.pod].name : ""};
}

}  // namespace quotarig::results
