#include "harness/results/evaluation/default_checks.h"

#include <fmt/core.h>

#include <cstring>
#include <system_error>

#include "harness/results/evaluation/allocation_checks.h"
#include "harness/results/evaluation/hangs.h"
#include "harness/results/evaluation/memory_limits.h"
#include "harness/results/evaluation/steps.h"
#include "harness/results/evaluation/unfinished.h"
#include "harness/results/evaluation/units.h"

namespace quotarig::results {
namespace {

using run_log::TerminationReason;

// A clause for each step that the end of the run interrupted.
std::string FormatInterruptedSteps(const RunIndex& run) {
  constexpr int kMaxListed = 8;
  std::string clauses;
  int count = 0;
  for (const run_log::Process& process : run.log().processes) {
    const bool ended_earlier = process.ended && *process.ended < run.log().end;
    if (process.termination_reason != TerminationReason::kStopped || ended_earlier) continue;
    for (const scenario::Step* step : GetActiveSteps(run, process)) {
      if (++count > kMaxListed) continue;
      clauses += fmt::format("; {} was in the step {}", process.address,
                             FormatStep(run.scenario(), *step));
    }
  }
  if (count > kMaxListed) clauses += fmt::format("; and {} more", count - kMaxListed);
  return clauses;
}

Check MakeAbortCheck(const RunIndex& run, const run_log::RunAbort& run_abort) {
  Check check{.status = Status::kFailed, .location = {run.scenario().file}};
  if (run_abort.process) check = MakeProcessCheck(run, run.log().processes[*run_abort.process], "");
  check.name = kAbortCheckName;
  check.message = run_abort.message;
  if (run_abort.kind == run_log::RunAbort::Kind::kDeadlock ||
      run_abort.kind == run_log::RunAbort::Kind::kTimeout) {
    check.message += FormatInterruptedSteps(run);
  }
  return check;
}

// Returns "" unless the process could not be executed, crashed or exited with a nonzero status.
std::string DescribeAbnormalExit(const RunIndex& run, const run_log::Process& process) {
  if (process.termination_reason == TerminationReason::kCannotExecute) {
    const std::vector<std::string>& command = run.GetSpec(process).command;
    return fmt::format("cannot execute {}: {}", command.empty() ? "the workload" : command.front(),
                       std::generic_category().message(process.code));
  }
  if (process.termination_reason == TerminationReason::kCrashed) {
    return fmt::format("the process crashed with signal {} ({})", process.code,
                       strsignal(process.code));
  }
  if (process.termination_reason == TerminationReason::kExited && process.code != 0) {
    return fmt::format("the process exited with status {}", process.code);
  }
  return "";
}

// Returns why unfinished steps of `process` are skipped; "" if they count as failures.
std::string_view GetStepSkipReason(const RunIndex& run, const ExpectedFailures& expected_failures,
                                   const run_log::Process& process) {
  const bool unstarted = process.termination_reason == TerminationReason::kNeverStarted;
  if (process.termination_reason == TerminationReason::kKilled)
    return "an event killed the process";
  if (run.log().abort && (unstarted || process.termination_reason == TerminationReason::kStopped))
    return kRunAbortedMessage;
  if (unstarted && expected_failures.AllowsNotStarting(process))
    return "the process was not expected to start";
  return "";
}

void CheckProcess(const RunIndex& run, const ExpectedFailures& expected_failures,
                  const run_log::Process& process, std::vector<Check>& checks) {
  const auto fail = [&](std::string_view name_suffix, std::string message) {
    checks.emplace_back(MakeProcessCheck(run, process, name_suffix)).message = std::move(message);
  };
  const std::optional<run_log::RunAbort>& run_abort = run.log().abort;
  const bool caused_abort =
      run_abort && run_abort->process && &run.log().processes[*run_abort->process] == &process;
  const bool ran = process.termination_reason != TerminationReason::kNeverStarted &&
                   process.termination_reason != TerminationReason::kCannotExecute &&
                   !(caused_abort && run_abort->kind == run_log::RunAbort::Kind::kContainer);

  // Reported first because it is the likely cause of the other failures.
  if (ran && process.interposer_loaded == false &&
      !expected_failures.AllowsMissingInterposer(process)) {
    fail("loads the interposer", "the interposer did not load, so the process ran with no limits");
  }
  if (std::optional<Check> hang = FindHang(run, process)) checks.push_back(std::move(*hang));
  const bool step_failed = CheckSteps(
      run, process,
      caused_abort ? kRunAbortedMessage : GetStepSkipReason(run, expected_failures, process),
      checks);
  const bool reported =
      step_failed && process.termination_reason == TerminationReason::kExited && process.code == 1;
  if (reported || caused_abort || expected_failures.AllowsExit(process)) return;
  if (std::string reason = DescribeAbnormalExit(run, process); !reason.empty())
    fail("succeeds", std::move(reason));
}

std::string DescribeStartFailure(const run_log::Pod& pod, const run_log::Process& process) {
  if (!pod.created) return "the run ended before the pod was created";
  if (pod.phase == run_log::Phase::kPending) {
    if (pod.scheduling_failures.empty()) return "the pod stayed Pending";
    return "the pod stayed Pending: " +
           Format(pod.scheduling_failures.back().reasons, scenario::Unit::kList);
  }
  return fmt::format("{} never started; the pod's phase is {}", process.address,
                     GetName(pod.phase));
}

void CheckPod(const RunIndex& run, const ExpectedFailures& expected_failures, int index,
              std::vector<Check>& checks) {
  const scenario::Pod& pod = run.scenario().pods[index];
  bool reported = run.log().abort.has_value();
  const std::vector<run_log::SchedulingFailure>& failures =
      run.log().pods[index].scheduling_failures;
  if (!failures.empty() && !failures.back().admission_error.empty() &&
      !expected_failures.AllowsAdmissionError(index)) {
    checks.push_back({.name = pod.name + " is admitted",
                      .status = Status::kFailed,
                      .location = pod.location,
                      .subject = pod.name,
                      .pod = pod.name,
                      .message = failures.back().admission_error});
    reported = true;
  }
  for (const run_log::Process* process : run.GetProcesses({.pod = scenario::PodAddress{index}})) {
    if (!reported && process->termination_reason == TerminationReason::kNeverStarted &&
        !expected_failures.AllowsNotStarting(*process)) {
      checks.push_back({.name = pod.name + " starts",
                        .status = Status::kFailed,
                        .location = pod.location,
                        .subject = pod.name,
                        .pod = pod.name,
                        .message = DescribeStartFailure(run.log().pods[index], *process)});
      reported = true;
    }
    CheckProcess(run, expected_failures, *process, checks);
  }
}

void CheckDaemons(const RunIndex& run, const ExpectedFailures& expected_failures,
                  std::vector<Check>& checks) {
  for (const run_log::Process& process : run.log().processes) {
    if (process.pod) continue;
    if (process.termination_reason == TerminationReason::kNeverStarted && !run.log().abort) {
      checks.emplace_back(MakeProcessCheck(run, process, "starts")).message =
          "the run ended before the daemon started";
    }
    CheckProcess(run, expected_failures, process, checks);
  }
}

std::string DescribeIneffectiveEvent(const scenario::Event& event) {
  if (event.instruction != 0) {
    return fmt::format("no process reached instruction {} in call {} of {}", event.instruction,
                       event.nth, event.call);
  }
  switch (event.kind) {
    case scenario::EventKind::kKill:
    case scenario::EventKind::kPause:
      return fmt::format("the event found no running process to {}", event.key());
    case scenario::EventKind::kDelay:
      return "the event found no call to delay";
    case scenario::EventKind::kHang:
      return "the event found no kernel to hang";
    case scenario::EventKind::kFail:
      return fmt::format(
          "no process reached call {} of {}, or its library does not support injecting this "
          "failure",
          event.nth, event.call);
    default:
      return "the GPU had already been lost";
  }
}

void CheckEvents(const RunIndex& run, std::vector<Check>& checks) {
  const run_log::RunLog& log = run.log();
  for (size_t i = 0; i < run.scenario().events.size(); ++i) {
    const scenario::Event& event = run.scenario().events[i];
    if (i < log.event_applied.size() && log.event_applied[i]) continue;
    if (log.abort && event.at >= log.end) continue;
    checks.push_back(
        {.name = fmt::format("{} {} at {}", event.key(), event.target, Format(event.at)),
         .status = Status::kFailed,
         .location = event.location,
         .subject = event.target,
         .pod = event.processes.empty() ? "" : run.scenario().pods[event.processes[0].pod].name,
         .message = DescribeIneffectiveEvent(event)});
  }
}

}  // namespace

std::vector<Check> RunDefaultChecks(const RunIndex& run,
                                    const ExpectedFailures& expected_failures) {
  std::vector<Check> checks;
  if (run.log().abort) checks.push_back(MakeAbortCheck(run, *run.log().abort));
  CheckAllocations(run, checks);
  CheckMemoryLimits(run, checks);
  for (int pod = 0; pod < std::ssize(run.scenario().pods); ++pod) {
    CheckPod(run, expected_failures, pod, checks);
  }
  CheckDaemons(run, expected_failures, checks);
  CheckEvents(run, checks);
  return checks;
}

}  // namespace quotarig::results
