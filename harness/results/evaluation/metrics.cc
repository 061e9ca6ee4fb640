#include "harness/results/evaluation/metrics.h"

#include <algorithm>
#include <vector>

#include <stdexcept>
#include "abi/hip_status.h"
#include "base/cu_list.h"
#include "harness/results/evaluation/cu_metrics.h"
#include "harness/results/evaluation/lifetime.h"
#include "harness/results/evaluation/missing_data.h"
#include "harness/results/evaluation/units.h"
#include "harness/results/evaluation/usage_metrics.h"

namespace quotarig::results {
namespace {

using run_log::Phase;
using run_log::TerminationReason;
using scenario::Metric;
using Processes = std::vector<const run_log::Process*>;
using Strings = std::vector<std::string>;

Phase GetPhaseAt(const run_log::Pod& pod, Instant time) {
  if (!pod.started || time < *pod.started) return Phase::kPending;
  return pod.ended && time < *pod.ended ? Phase::kRunning : pod.phase;
}

Strings GetReasonsAt(const run_log::Pod& pod, Instant time) {
  const run_log::SchedulingFailure* last = nullptr;
  for (const run_log::SchedulingFailure& failure : pod.scheduling_failures) {
    if (failure.time <= time) last = &failure;
  }
  return last != nullptr ? last->reasons : Strings();
}

Measurement MeasurePod(const RunIndex& run, const MetricQuery& query) {
  const run_log::Pod& pod = run.log().pods[query.subject.pod->pod];
  if (query.at && (!pod.created || *query.at < *pod.created)) {
    return MakeUndefined("the pod had not been created yet");
  }
  const Phase phase = query.at ? GetPhaseAt(pod, *query.at) : pod.phase;
  if (query.metric == Metric::kPhase) return {std::string(GetName(phase))};
  if (query.metric == Metric::kReasons) {
    return {phase == Phase::kPending ? GetReasonsAt(pod, query.at.value_or(kInfiniteTime))
                                     : Strings()};
  }
  if (query.metric == Metric::kNode) {
    if (!pod.node) return MakeUndefined("the pod was never placed");
    return {run.scenario().nodes[*pod.node].name};
  }
  if (!pod.created || !pod.started) return MakeUndefined("the pod never started");
  return {ToSeconds(*pod.started - *pod.created)};
}

bool IsAllocatedAt(const PodAllocation& entry, Instant time) {
  return time >= entry.pod->started.value_or(kInfiniteTime) &&
         time < entry.pod->ended.value_or(kInfiniteTime) &&
         time < entry.allocation->released.value_or(kInfiniteTime);
}

Measurement MeasureAllocations(const RunIndex& run, const MetricQuery& query) {
  std::vector<PodAllocation> allocations = run.GetAllocations(query.subject);
  if (query.at || !query.subject.pod) {
    const Instant time = query.at.value_or(run.log().end);
    std::erase_if(allocations,
                  [time](const PodAllocation& entry) { return !IsAllocatedAt(entry, time); });
  } else if (!run.log().pods[query.subject.pod->pod].node) {
    return MakeUndefined("the pod was never placed");
  }

  double memory_mib = 0;
  double cus = 0;
  std::vector<std::pair<run_log::GpuId, CuMask>> gpus;
  for (const auto& [pod, allocation] : allocations) {
    memory_mib += allocation->memory_mib;
    cus += allocation->cus;
    auto gpu = std::ranges::find(gpus, allocation->gpu, &decltype(gpus)::value_type::first);
    if (gpu == gpus.end()) gpu = gpus.insert(gpu, {allocation->gpu, CuMask()});
    gpu->second = gpu->second | allocation->cu_mask;
  }
  if (query.metric == Metric::kMemoryMib) return {memory_mib};
  if (query.metric == Metric::kCus) return {cus};

  Strings ids;
  std::string lists;
  for (const auto& [id, mask] : gpus) {
    lists.append(ids.empty() ? "" : ";").append(FormatCuList(mask));
    ids.push_back(run.GetSpec(id).id);
  }
  return query.metric == Metric::kDevices ? Measurement{ids} : Measurement{lists};
}

Measurement MeasureRuntime(const RunIndex& run, const Subject& subject) {
  const Instant end = run.log().end;
  if (!subject.pod->container) {
    const run_log::Pod& pod = run.log().pods[subject.pod->pod];
    if (!pod.started) return MakeUndefined("the pod never started");
    return {ToSeconds(pod.ended.value_or(end) - *pod.started)};
  }
  Instant first = kInfiniteTime;
  Instant last = kStartTime;
  for (const run_log::Process* process : run.GetProcesses(subject)) {
    if (!process->started) continue;
    first = std::min(first, *process->started);
    last = std::max(last, process->ended.value_or(end));
  }
  return first == kInfiniteTime ? MakeUndefined("no process started")
                                : Measurement{ToSeconds(last - first)};
}

Measurement MeasureExitCode(const Processes& processes) {
  const run_log::Process* first = nullptr;
  const run_log::Process* unfinished = nullptr;
  for (const run_log::Process* process : processes) {
    const std::optional<int> status = GetExitStatus(*process);
    if (!status) {
      unfinished = process;
    } else if (*status != 0 && (first == nullptr || process->ended < first->ended)) {
      first = process;
    }
  }
  if (first != nullptr) return {static_cast<double>(*GetExitStatus(*first))};
  if (unfinished != nullptr) {
    return MakeUndefined(unfinished->address +
                         (unfinished->termination_reason == TerminationReason::kStopped
                              ? " was stopped before it exited"
                              : " never started"));
  }
  return processes.empty() ? MakeUndefined("the subject has no process") : Measurement{0.0};
}

Measurement MeasureProcesses(Metric metric, Processes processes) {
  std::erase_if(processes, [](const run_log::Process* process) {
    return process->termination_reason == TerminationReason::kNeverStarted ||
           process->termination_reason == TerminationReason::kCannotExecute;
  });
  if (processes.empty()) return MakeUndefined("no process started");
  if (metric == Metric::kInterposerLoaded) {
    return {std::ranges::all_of(processes, [](const run_log::Process* process) {
      return process->interposer_loaded.value_or(false);
    })};
  }
  std::string output;
  for (const run_log::Process* process : processes) output += process->output;
  return {std::move(output)};
}

Measurement CountOutOfMemoryErrors(const Processes& processes) {
  uint64_t count = 0;
  for (const run_log::Process* process : processes) {
    for (const auto& [id, step] : process->steps) {
      const auto found = step.status_counts.find(static_cast<int>(hip::Status::kErrorOutOfMemory));
      if (found != step.status_counts.end()) count += found->second;
    }
  }
  return {static_cast<double>(count)};
}

}  // namespace

Measurement Measure(const RunIndex& run, const MetricQuery& query) {
  for (const std::optional<Instant>& time : {query.at, query.from, query.to}) {
    if (time > run.observed_until())
      return MakeUndefined("the run was stopped at " + Format(run.observed_until()));
  }
  if (std::optional<std::string> reason = FindLifetimeError(run, query)) {
    return MakeUndefined(std::move(*reason));
  }
  if (std::optional<std::string> reason = FindMissingData(run, query))
    return {{}, std::move(*reason), true};
  switch (query.metric) {
    case Metric::kPhase:
    case Metric::kNode:
    case Metric::kReasons:
    case Metric::kPendingTime:
      return MeasurePod(run, query);
    case Metric::kDevices:
    case Metric::kMemoryMib:
    case Metric::kCus:
    case Metric::kCuList:
      return MeasureAllocations(run, query);
    case Metric::kRunDuration:
      return MeasureRuntime(run, query.subject);
    case Metric::kExitCode:
      return MeasureExitCode(run.GetProcesses(query.subject));
    case Metric::kOutput:
    case Metric::kInterposerLoaded:
      return MeasureProcesses(query.metric, run.GetProcesses(query.subject));
    case Metric::kOutOfMemory:
      return CountOutOfMemoryErrors(run.GetProcesses(query.subject));
    case Metric::kKernels:
    case Metric::kGpuTime:
    case Metric::kShare:
      return MeasureGpuUsage(run, query);
    case Metric::kMemoryPeak:
      return MeasureMemoryPeak(run, query);
    case Metric::kMemoryUsed:
      return MeasureMemoryUsed(run, query);
    case Metric::kRequests:
    case Metric::kThroughput:
      return MeasureRequests(run, query);
    case Metric::kCusUsed:
      return MeasureCusUsed(run, query);
    case Metric::kSharedCus:
      return MeasureSharedCus(run, query);
    case Metric::kDelivered:
      return MeasureDelivered(run, query);
    case Metric::kHealthy:
      return MeasureHealth(run, query);
    case Metric::kLatencyP50:
      return MeasureLatency(run, query, 50);
    case Metric::kLatencyP90:
      return MeasureLatency(run, query, 90);
    case Metric::kLatencyP99:
      return MeasureLatency(run, query, 99);
    case Metric::kLatencyMax:
      return MeasureLatency(run, query, 100);
  }
  throw std::logic_error("Measure has no case for metric " +
                         std::to_string(static_cast<int>(query.metric)));
}

}  // namespace quotarig::results
