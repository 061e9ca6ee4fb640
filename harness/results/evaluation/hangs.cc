#include "harness/results/evaluation/hangs.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "harness/results/evaluation/limit_variables.h"
#include "harness/results/evaluation/steps.h"
#include "harness/results/evaluation/units.h"
#include "harness/results/run_log/backend_capabilities.h"
#include "harness/scenario/model/for_each_step.h"
#include "sim/device_profile.h"

namespace quotarig::results {
namespace {

using run_log::GetWaitScope;
using run_log::PendingCall;
using run_log::WaitScope;
using std::chrono::milliseconds;

// In virtual time, the timeout is half of the process's lifetime, clamped to this range.
struct TimeoutRange {
  Duration min;
  Duration max;
};
constexpr TimeoutRange kHangTimeout{milliseconds(40), milliseconds(100)};
// A limiter may have a long refill period, and may schedule every other process on the GPU first.
constexpr TimeoutRange kThrottledHangTimeout{milliseconds(200), milliseconds(500)};
constexpr Duration kTimeoutPerPeer = milliseconds(100);
constexpr Duration kMaxThrottledHangTimeout = std::chrono::seconds(1);
// An unfair limiter may serve the container's other threads first for this long.
constexpr Duration kMaxStarvationTime = std::chrono::seconds(1);
// An interposer may need this long to detect that the holder of a lock has died.
constexpr Duration kLockRecoveryTime = std::chrono::seconds(1);
// A busy host, or a real driver, may stall any call.
constexpr Duration kRealTimeHangTimeout = std::chrono::seconds(5);

Subject GetContainer(const run_log::Process& process) {
  return {.pod = scenario::PodAddress{*process.pod, process.container}};
}

// Saturates at a time that is longer than any run, and short enough to be added to others.
Duration ScaleDuration(Duration time, double factor) {
  constexpr double kMaxSeconds = 1e8;
  return std::chrono::duration_cast<Duration>(
      std::chrono::duration<double>(std::min(ToSeconds(time) * factor, kMaxSeconds)));
}

// Returns the container's GPU time limit in percent: 100 if its limiter only yields to other
// containers, and nullopt if it is not throttled.
std::optional<int> GetTimeLimit(const RunIndex& run, const run_log::Process& process) {
  if (!process.pod || process.interposer_loaded != true) return std::nullopt;
  const scenario::Pod& pod = run.scenario().pods[*process.pod];
  const scenario::Container& container = pod.containers[process.container];
  std::optional<int> percent;
  if (pod.compute == scenario::ComputeMode::kTime) {
    percent = container.limits.cores;
    // Derived from the allocated CUs if `gpucores` is a CU count or is absent, as in a bound pod.
    for (const PodAllocation& entry : run.GetAllocations(GetContainer(process))) {
      if (entry.allocation->cus == 0) continue;
      const int allocated_percent =
          entry.allocation->cus * 100 / std::max(run.GetSpec(entry.allocation->gpu).cus, 1);
      if (!percent || run.scenario().cluster.counts_cus) percent = std::max(allocated_percent, 1);
    }
  }
  for (const scenario::StringMap* env : {&run.GetSpec(process).env, &container.env}) {
    const auto found = env->find(kTimeLimitVariable);
    if (found == env->end()) continue;
    const std::optional<int> own = ParseTimeLimit(found->second);
    if (own > 0) percent = std::min(*own, percent.value_or(100));
  }
  if (percent > 0 && percent < 100) return percent;
  const bool has_shared_directory = std::ranges::any_of(container.env, [](const auto& variable) {
    return variable.first.starts_with(kSharedDirectoryVariable);
  });
  if (pod.compute == scenario::ComputeMode::kTime || has_shared_directory) return 100;
  return std::nullopt;
}

// Returns only `process` if it is a daemon.
std::vector<const run_log::Process*> GetContainerProcesses(const RunIndex& run,
                                                           const run_log::Process& process) {
  return process.pod ? run.GetProcesses(GetContainer(process)) : std::vector{&process};
}

// The maxima over the GPUs and processes that have been added.
struct ActivitySummary {
  void Add(const run_log::GpuActivity& activity) {
    busy_end = std::max(busy_end, activity.busy_end());
    max_queue_time = std::max(max_queue_time, activity.max_queue_time());
    max_command_time = std::max(max_command_time, activity.max_command_time());
    max_idle_time = std::max(max_idle_time, activity.max_idle_time());
  }
  void Add(const run_log::Process& process) {
    for (const auto& [gpu, trace] : process.device_traces) Add(trace.activity);
  }

  Instant busy_end;
  Duration max_queue_time{};
  Duration max_command_time{};
  Duration max_idle_time{};
};

// A device-wide wait handles streams sequentially, and each may receive more work meanwhile.
int GetMaxQueuesAwaited(const PendingCall& call) {
  return GetWaitScope(call.function) == WaitScope::kDevice ? 8 : 2;
}

// The last instant at which the GPU had work of this process that the call may have waited for.
Instant GetWorkEnd(const run_log::Process& process, const PendingCall& call) {
  ActivitySummary own;
  own.Add(process);
  if (call.latest_call_start <= call.start) return own.busy_end;
  // What other threads submit later does not explain a wait for earlier work.
  return std::min(
      own.busy_end,
      SaturatingAdd(call.start, ScaleDuration(own.max_queue_time, GetMaxQueuesAwaited(call))));
}

// The other processes that have used the container's GPUs.
struct PeerProcesses {
  int count = 0;
  ActivitySummary activity;
};

PeerProcesses GetPeerProcesses(const RunIndex& run, const run_log::Process& process) {
  PeerProcesses peers;
  for (const PodAllocation& entry : run.GetAllocations(GetContainer(process))) {
    for (const run_log::Process& other : run.log().processes) {
      const auto trace = other.device_traces.find(entry.allocation->gpu);
      if (trace == other.device_traces.end() || &other == &process) continue;
      ++peers.count;
      peers.activity.Add(trace->second.activity);
    }
  }
  return peers;
}

Duration GetThrottleTime(const run_log::Process& process, int limit_percent) {
  Duration throttle_time{};
  for (const auto& [gpu, trace] : process.device_traces) {
    throttle_time = std::max(throttle_time, trace.activity.ComputeThrottleTime(limit_percent));
  }
  return throttle_time;
}

// An upper bound on the kernels that the process's unfinished steps launched and have not awaited.
double CountMaxQueuedKernels(const RunIndex& run, const run_log::Process& process) {
  double total = 0;
  ForEachStep(run.scenario(), [&](const scenario::Step& step) {
    const auto outcome = process.steps.find(step.id);
    if (outcome == process.steps.end()) return;
    uint64_t unfinished_count = outcome->second.start_count;
    for (const auto& [status, count] : outcome->second.status_counts) unfinished_count -= count;
    uint64_t depth = 0;
    if (const auto* launch = std::get_if<scenario::Launch>(&step.action)) {
      depth = launch->repeat.duration ? launch->depth
                                      : std::min<uint64_t>(launch->depth, launch->repeat.count);
    } else if (const auto* launches = std::get_if<scenario::LaunchList>(&step.action)) {
      depth = launches->entries.size();
    }
    total += static_cast<double>(unfinished_count) * static_cast<double>(depth);
  });
  return total;
}

// The last instant until which a limiter may delay the work that `call` waits for.
Instant GetThrottleEnd(const RunIndex& run, const run_log::Process& process,
                       const PendingCall& call, int limit_percent) {
  ActivitySummary own;
  own.Add(process);
  ActivitySummary container;
  Duration throttle_time{};
  int member_count = 0;
  for (const run_log::Process* member : GetContainerProcesses(run, process)) {
    container.Add(*member);
    throttle_time =
        SaturatingAdd(kStartTime + throttle_time, GetThrottleTime(*member, limit_percent)) -
        kStartTime;
    if (member == &process || !member->device_traces.empty()) ++member_count;
  }
  // A limiter that grants exclusive access makes a container wait for another's running kernel.
  const Duration exclusive_wait = GetPeerProcesses(run, process).activity.max_command_time;

  // The process's queued kernels plus one per container process, at its share of the limit.
  const Duration work_ahead =
      ScaleDuration(own.max_command_time, CountMaxQueuedKernels(run, process)) +
      ScaleDuration(container.max_command_time, 1);
  const Duration max_wait =
      ScaleDuration(work_ahead, 100.0 / limit_percent * member_count * GetMaxQueuesAwaited(call)) +
      ScaleDuration(std::max({container.max_queue_time, container.max_idle_time, exclusive_wait}),
                    2) +
      kMaxStarvationTime;
  Instant deadline = SaturatingAdd(call.start, max_wait);
  // Unless other threads kept launching, all of the process's own work precedes the call.
  if (call.latest_call_start <= call.start || own.busy_end <= deadline) {
    deadline = std::max(
        deadline, SaturatingAdd(own.busy_end, ScaleDuration(GetThrottleTime(process, limit_percent),
                                                            member_count)));
  }
  // The limiter admitted other work long after `deadline`, so it is not what blocks the call.
  if (container.busy_end > SaturatingAdd(deadline, kMaxThrottledHangTimeout)) return deadline;
  return SaturatingAdd(std::max(SaturatingAdd(container.busy_end, throttle_time), call.start),
                       exclusive_wait);
}

// Returns when a `pause` or `delay` stops explaining a stall that began at `stall_start`.
Instant GetEventEffectEnd(const scenario::Event& event, const PendingCall& call,
                          Instant stall_start) {
  const Instant event_end =
      event.duration ? SaturatingAdd(event.at, *event.duration) : kInfiniteTime;
  const Instant effect_start = std::max(stall_start, event.at);
  if (event.kind == scenario::EventKind::kPause) {
    // A pause with an `instruction` begins at an unknown time within a call.
    return event.instruction == 0 || !event.duration ? event_end
                                                     : SaturatingAdd(effect_start, *event.duration);
  }
  if (event.kind != scenario::EventKind::kDelay) return stall_start;
  // An allocation that starts the runtime makes about 20 system calls, and a first launch on AMD's
  // HIP about 600. Each gets half of `max_delay` on average.
  const int factor = GetWaitScope(call.function) == WaitScope::kNone ? 100 : 500;
  return std::min(SaturatingAdd(effect_start, ScaleDuration(event.max_delay, factor)),
                  SaturatingAdd(event_end, event.max_delay));
}

// Postpones `stall_start` for each process of the container that dies or is paused or delayed,
// since it may hold a lock. An event that begins after the stall has timed out explains nothing.
Instant AddEventTime(const RunIndex& run, const run_log::Process& process, const PendingCall& call,
                     Instant stall_start, Duration timeout) {
  if (!process.pod) return stall_start;
  for (const run_log::Process* member : GetContainerProcesses(run, process)) {
    const bool has_died = member->termination_reason == run_log::TerminationReason::kKilled ||
                          member->termination_reason == run_log::TerminationReason::kCrashed;
    if (has_died && member->ended && *member->ended < *process.ended) {
      stall_start = std::max(stall_start, SaturatingAdd(*member->ended, kLockRecoveryTime));
    }
  }
  std::vector<const scenario::Event*> events;
  const auto is_in_container = [&](const scenario::PodAddress& target) {
    return target.pod == process.pod &&
           target.container.value_or(process.container) == process.container;
  };
  for (const scenario::Event& event : run.scenario().events) {
    if (std::ranges::any_of(event.processes, is_in_container)) events.push_back(&event);
  }
  std::ranges::stable_sort(events, {}, &scenario::Event::at);
  for (const scenario::Event* event : events) {
    if (event->at > std::min(*process.ended, SaturatingAdd(stall_start, timeout))) break;
    stall_start = std::max(stall_start, GetEventEffectEnd(*event, call, stall_start));
  }
  return stall_start;
}

// Whether an earlier call of the container may hold a lock while it waits for the GPU or a limiter.
// If that call hangs, it gets its own check.
bool MayWaitForLockHolder(const RunIndex& run, const run_log::Process& process,
                          const PendingCall& call) {
  const auto may_hold_lock = [&](const PendingCall& other) {
    const WaitScope scope = GetWaitScope(other.function);
    return other.start <= call.start && other.function != "hipDeviceSynchronize" &&
           (scope == WaitScope::kLaunch || scope == WaitScope::kDevice);
  };
  return std::ranges::any_of(
      GetContainerProcesses(run, process), [&](const run_log::Process* member) {
        return member->ended >= process.ended &&
               std::ranges::any_of(member->steps, [&](const auto& step) {
                 return std::ranges::any_of(step.second.pending_calls, may_hold_lock);
               });
      });
}

// The maximum host time that the GPU profiles charge for one call.
Duration GetMaxModelledCost(const RunIndex& run, const run_log::Process& process) {
  Duration cost{};
  if (!process.pod) return cost;
  for (const PodAllocation& entry : run.GetAllocations(GetContainer(process))) {
    const auto& profile = run.GetSpec(entry.allocation->gpu).profile;
    if (!profile) continue;
    cost += profile->init_cost + profile->create_queue_cost + profile->allocate_cost +
            profile->free_cost;
  }
  return cost;
}

Duration GetTimeout(const RunIndex& run, const run_log::Process& process, bool is_throttled) {
  if (!process.uses_virtual_clock) return kRealTimeHangTimeout;
  const TimeoutRange range = is_throttled ? kThrottledHangTimeout : kHangTimeout;
  // A kill can occur at any time, so the lifetime is no basis for the timeout.
  Duration timeout =
      process.termination_reason == run_log::TerminationReason::kKilled
          ? range.max
          : std::clamp((*process.ended - *process.started) / 2, range.min, range.max);
  if (is_throttled) {
    timeout = std::min(timeout + kTimeoutPerPeer * GetPeerProcesses(run, process).count,
                       kMaxThrottledHangTimeout);
  }
  return std::max(timeout, 2 * GetMaxModelledCost(run, process));
}

bool IsHung(const RunIndex& run, const run_log::Process& process, const PendingCall& call) {
  const Instant end = *process.ended;
  if (end - call.start <= kHangTimeout.min) return false;
  const WaitScope scope = GetWaitScope(call.function);
  const std::optional<int> limit =
      scope == WaitScope::kNone ? std::nullopt : GetTimeLimit(run, process);
  Duration timeout = GetTimeout(run, process, limit.has_value());
  // Earlier calls are a baseline for the interposer's overhead only if they did not wait for the
  // GPU.
  if (scope == WaitScope::kNone || scope == WaitScope::kLaunch) {
    timeout = std::max(timeout, 2 * call.max_completed_time);
  }
  if (end - call.start <= timeout) return false;

  Instant stall_start = call.start;
  if (scope == WaitScope::kNone) {
    if (MayWaitForLockHolder(run, process, call)) return false;
  } else {
    // The end of the wait depends on kernels that may still be running.
    if (!run_log::GetCapabilities(run.log().backend).observes_all_kernels) return false;
    stall_start = std::max(stall_start, limit ? GetThrottleEnd(run, process, call, *limit)
                                              : GetWorkEnd(process, call));
  }
  return end - AddEventTime(run, process, call, stall_start, timeout) > timeout;
}

Check MakeHangCheck(const RunIndex& run, const run_log::Process& process, std::string_view cause) {
  Check check = MakeProcessCheck(run, process, "does not hang");
  check.message = fmt::format(
      "{} when the process was {} at {}", cause,
      process.termination_reason == run_log::TerminationReason::kKilled ? "killed" : "stopped",
      Format(*process.ended));
  return check;
}

Check MakeCallCheck(const RunIndex& run, const run_log::Process& process, int step_id,
                    const PendingCall& call) {
  Check check = MakeHangCheck(
      run, process,
      fmt::format("{} was called at {} and had not returned", call.function, Format(call.start)));
  ForEachStep(run.scenario(), [&](const scenario::Step& step) {
    if (step.id == step_id) check.location = step.location;
  });
  return check;
}

}  // namespace

std::optional<Check> FindHang(const RunIndex& run, const run_log::Process& process) {
  const bool was_interrupted = process.termination_reason == run_log::TerminationReason::kStopped ||
                               process.termination_reason == run_log::TerminationReason::kKilled;
  if (!was_interrupted || !process.started || !process.ended) return std::nullopt;
  // The abort's own check lists the steps that it interrupted.
  if (run.log().abort && *process.ended >= run.log().end) return std::nullopt;
  for (const auto& [step_id, outcome] : process.steps) {
    for (const PendingCall& call : outcome.pending_calls) {
      if (IsHung(run, process, call)) return MakeCallCheck(run, process, step_id, call);
    }
  }
  // A library's constructor runs before the workload can log anything.
  const PendingCall startup{.function = "dlopen", .start = *process.started};
  if (process.steps.empty() && !run.GetSpec(process).steps.empty() &&
      IsHung(run, process, startup)) {
    return MakeHangCheck(run, process, "its first step had not begun");
  }
  return std::nullopt;
}

}  // namespace quotarig::results
