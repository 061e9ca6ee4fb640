#include "harness/results/evaluation/evaluate.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "abi/hami_annotations.h"
#include "base/cu_list.h"
#include "harness/results/evaluation/allocation_checks.h"
#include "harness/results/evaluation/default_checks.h"
#include "harness/results/evaluation/digest.h"
#include "harness/results/evaluation/expectations.h"
#include "harness/results/evaluation/memory_limits.h"
#include "harness/results/evaluation/metrics.h"
#include "harness/results/evaluation/output.h"
#include "harness/scenario/model/glob.h"
#include "harness/scenario/model/scenario_name.h"

namespace quotarig::results {
namespace {

using scenario::Metric;

// Stored files identify a SkipCause only by these messages, so they must not change.
constexpr char kInterruptedMessage[] = "interrupted";
constexpr char kFailFastMessage[] = "--fail-fast";

Result MakeResult(const scenario::Scenario& scenario, Status status, std::string backend,
                  uint64_t seed, std::string message) {
  return {.name = scenario.name,
          .status = status,
          .message = std::move(message),
          .file = scenario.file,
          .description = scenario.description,
          .tags = scenario.tags,
          .params = scenario.params,
          .backend = std::move(backend),
          .seed = seed};
}

Process Summarize(const run_log::Process& process) {
  constexpr std::array kTerminationReasonNames = {"never_started", "cannot_execute", "exited",
                                                  "crashed",       "killed",         "stopped"};
  return {.address = process.address,
          .termination_reason =
              kTerminationReasonNames[static_cast<size_t>(process.termination_reason)],
          .exit_code = GetExitStatus(process),
          .output = GetLastLines(process.output)};
}

Device Summarize(const RunIndex& run, int pod, const run_log::Allocation& allocation) {
  const Subject subject{.pod = scenario::PodAddress{pod, allocation.container},
                        .gpu = allocation.gpu};
  const Measurement peak = Measure(run, {Metric::kMemoryPeak, subject});
  std::optional<Bytes> bytes;
  if (peak.value) bytes = Bytes(static_cast<uint64_t>(std::get<double>(*peak.value)));
  return {.id = run.GetSpec(allocation.gpu).id,
          .container = run.scenario().pods[pod].containers[allocation.container].name,
          .memory_mib = allocation.memory_mib,
          .cus = allocation.cus,
          .cu_list = FormatCuList(allocation.cu_mask),
          .memory_peak = bytes};
}

scenario::StringMap MakeAnnotations(const RunIndex& run, int index) {
  const run_log::Pod& pod = run.log().pods[index];
  if (pod.allocations.empty() || !pod.node) return {};
  hami::AllocatedDevices devices(run.scenario().pods[index].containers.size());
  hami::AllocatedCus cus;
  for (const run_log::Allocation& allocation : pod.allocations) {
    const scenario::Gpu& gpu = run.GetSpec(allocation.gpu);
    devices[allocation.container].push_back(
        {gpu.id, gpu.type, allocation.memory_mib, allocation.cus});
    if (!allocation.cu_mask.empty()) cus[gpu.id] = cus[gpu.id] | allocation.cu_mask;
  }
  return hami::BuildPlacementAnnotations(
      run.scenario().nodes[*pod.node].name, devices, cus,
      static_cast<int64_t>(ToSeconds(pod.started.value_or(kStartTime))));
}

Pod Summarize(const RunIndex& run, int index) {
  const run_log::Pod& pod_log = run.log().pods[index];
  const Subject subject{.pod = scenario::PodAddress{index}};
  Pod pod{.name = run.scenario().pods[index].name,
          .phase = std::string(GetName(pod_log.phase)),
          .reasons =
              std::get<std::vector<std::string>>(*Measure(run, {Metric::kReasons, subject}).value)};
  if (!pod_log.scheduling_failures.empty())
    pod.message = pod_log.scheduling_failures.back().admission_error;
  pod.annotations = MakeAnnotations(run, index);
  if (pod_log.node) pod.node = run.scenario().nodes[*pod_log.node].name;
  for (const run_log::Allocation& allocation : pod_log.allocations) {
    pod.devices.push_back(Summarize(run, index, allocation));
  }
  std::set<int> sequences;
  for (const run_log::Process* process : run.GetProcesses(subject)) {
    pod.processes.push_back(Summarize(*process));
    for (const run_log::Request& request : process->requests) sequences.insert(request.sequence);
  }
  for (Metric metric : kPodMetrics) {
    pod.metrics[metric] = Measure(run, {metric, subject}).value;
    if ((GetInfo(metric).scope & scenario::kScopeSequence) == 0) continue;
    for (int sequence : sequences) {
      pod.sequences[run.scenario().sequences[sequence].name][metric] =
          Measure(run, {metric, subject, sequence}).value;
    }
  }
  return pod;
}

void NumberDuplicateNames(std::vector<Check>& checks) {
  std::map<std::string, int> seen;
  for (Check& check : checks) {
    if (const int count = ++seen[check.name]; count > 1) check.name += fmt::format(" #{}", count);
  }
}

bool HasStatus(const std::vector<Check>& checks, Status status) {
  return std::ranges::find(checks, status, &Check::status) != checks.end();
}

// Takes a Scenario or a Result.
bool MatchesScenarioName(const scenario::KnownFailure& entry, const auto& named) {
  const std::string_view full_name = named.name;
  return std::ranges::any_of(
      std::array{full_name, scenario::StripDirectoryPrefix(full_name, named.file)},
      [&](std::string_view name) {
        if (scenario::MatchesGlob(entry.scenario, name)) return true;
        if (named.params.empty()) return false;
        const size_t params_offset = name.find(fmt::format("[{}=", named.params.front().first));
        return scenario::MatchesGlob(entry.scenario, name.substr(0, params_offset));
      });
}

// Marks the failed checks that match `entry` as xfailed. Returns whether any matched.
bool MarkXfailed(const scenario::KnownFailure& entry, std::vector<Check>& checks) {
  bool found = false;
  for (Check& check : checks) {
    const bool failed = check.status == Status::kFailed || check.status == Status::kXfailed;
    if (!failed || !scenario::MatchesGlob(entry.check, check.name)) continue;
    check.status = Status::kXfailed;
    found = true;
  }
  return found;
}

}  // namespace

Result Evaluate(const scenario::Scenario& scenario, const run_log::RunLog& log) {
  const RunIndex run(scenario, log);
  Result result = MakeResult(scenario, Status::kPassed, log.backend, log.seed, "");
  result.real_device = log.real_device;
  result.digest = ComputeDigest(log);
  result.elapsed_s = ToSeconds(log.end);
  result.warnings = log.warnings;
  std::ranges::move(GetCuSharingWarnings(run), std::back_inserter(result.warnings));
  result.unsupported = log.unsupported;
  result.untimed_kernels = log.untimed_kernels;
  result.unrepeatable = log.unrepeatable;
  for (int pod = 0; pod < std::ssize(scenario.pods); ++pod) {
    result.pods.push_back(Summarize(run, pod));
  }
  for (const run_log::Process& process : log.processes) {
    if (!process.pod) result.daemons.push_back(Summarize(process));
  }

  ExpectedFailures expected_failures;
  std::vector<Check> expected = CheckExpectations(run, expected_failures);
  result.checks = RunDefaultChecks(run, expected_failures);
  std::ranges::move(expected, std::back_inserter(result.checks));
  NumberDuplicateNames(result.checks);
  if (HasStatus(result.checks, Status::kFailed)) result.status = Status::kFailed;
  return result;
}

Result MakeErrorResult(const scenario::Scenario& scenario, std::string backend, uint64_t seed,
                       std::string message) {
  return MakeResult(scenario, Status::kError, std::move(backend), seed, std::move(message));
}

Result MakeSkippedResult(const scenario::Scenario& scenario, std::string backend, uint64_t seed,
                         SkipCause cause, std::string unsupported_reason) {
  Result result = MakeResult(scenario, Status::kSkipped, std::move(backend), seed,
                             std::move(unsupported_reason));
  result.skip_cause = cause;
  if (cause == SkipCause::kInterrupted) result.message = kInterruptedMessage;
  if (cause == SkipCause::kFailFast) result.message = kFailFastMessage;
  return result;
}

SkipCause ParseSkipCause(std::string_view message) {
  if (message == kInterruptedMessage) return SkipCause::kInterrupted;
  return message == kFailFastMessage ? SkipCause::kFailFast : SkipCause::kUnsupported;
}

bool AppliesTo(const scenario::KnownFailure& entry, const scenario::Scenario& scenario) {
  return MatchesScenarioName(entry, scenario);
}

void ApplyKnownFailures(std::span<const scenario::KnownFailure> known_failures, Result& result) {
  if (result.status != Status::kPassed && result.status != Status::kFailed) return;
  // An aborted run cannot show that a known failure is fixed.
  const bool finished = result.checks.empty() || result.checks.front().name != kAbortCheckName;
  for (const scenario::KnownFailure& entry : known_failures) {
    if (!MatchesScenarioName(entry, result)) continue;
    const bool still_fails = MarkXfailed(entry, result.checks);
    if (!still_fails && !finished) continue;
    if (!entry.reason.empty()) {
      result.message.append(result.message.empty() ? "" : "; ").append(entry.reason);
    }
    if (still_fails) continue;
    result.checks.push_back(
        {.name = "known failure " + entry.check,
         .status = Status::kXpassed,
         .location = entry.location,
         .message = "this entry matches no failed check; remove it if the failure is fixed"});
  }
  ExtendKnownFailuresToLimits(result.checks);
  NumberDuplicateNames(result.checks);
  for (Status status : {Status::kXfailed, Status::kXpassed, Status::kFailed}) {
    if (HasStatus(result.checks, status)) result.status = status;
  }
}

int ComputeExitCode(std::span<const Result> results) {
  if (std::ranges::count(results, Status::kError, &Result::status) > 0) return 3;
  return std::ranges::any_of(results, IsFailure, &Result::status) ? 1 : 0;
}

}  // namespace quotarig::results
