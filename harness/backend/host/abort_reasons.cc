#include "harness/backend/host/abort_reasons.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <vector>

#include "harness/backend/host/output_capture.h"

namespace quotarig::backend {
namespace {

using run_log::RunAbort;

std::string JoinTruncated(const std::vector<std::string>& items, const char* separator) {
  constexpr size_t kMaxListedItems = 8;
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), kMaxListedItems); ++i) {
    text += (i == 0 ? "" : separator) + items[i];
  }
  if (items.size() > kMaxListedItems)
    text += fmt::format(" and {} more", items.size() - kMaxListedItems);
  return text;
}

// Drops daemons, which block indefinitely by design, and orphans of processes that have ended.
std::vector<BlockedThread> FilterPodThreads(std::span<const BlockedThread> blocked_threads,
                                            const LiveProcesses& live_processes) {
  std::vector<BlockedThread> filtered;
  std::ranges::copy_if(blocked_threads, std::back_inserter(filtered),
                       [&](const BlockedThread& blocked_thread) {
                         return live_processes.contains(blocked_thread.process) &&
                                !live_processes.at(blocked_thread.process).is_daemon;
                       });
  return filtered;
}

}  // namespace

RunAbort MakeDeadlockAbort(std::span<const BlockedThread> blocked_threads,
                           const LiveProcesses& live_processes) {
  std::map<run_log::ProcessId, std::set<std::string>> calls;
  for (const BlockedThread& blocked_thread : FilterPodThreads(blocked_threads, live_processes))
    calls[blocked_thread.process].insert(blocked_thread.syscall_name);
  std::vector<std::string> clauses;
  clauses.reserve(calls.size());
  for (const auto& [process, names] : calls) {
    clauses.push_back(fmt::format("{} is blocked in {}", live_processes.at(process).address,
                                  JoinTruncated({names.begin(), names.end()}, " and ")));
  }
  RunAbort run_abort{RunAbort::Kind::kDeadlock};
  if (!calls.empty()) run_abort.process = calls.begin()->first;
  run_abort.message = fmt::format("deadlock: {}, and nothing is left that could wake {}",
                                  JoinTruncated(clauses, ", "), calls.size() == 1 ? "it" : "them");
  return run_abort;
}

std::optional<RunAbort> FindDeadlock(std::span<const BlockedThread> blocked_threads,
                                     const LiveProcesses& live_processes,
                                     std::span<const int> containers) {
  // A lock or barrier may be shared with another container that is still running.
  const bool all_blocked = std::ranges::all_of(blocked_threads, &BlockedThread::waits_for_thread);
  std::map<int, std::vector<BlockedThread>> by_container;
  for (const BlockedThread& blocked_thread : FilterPodThreads(blocked_threads, live_processes)) {
    by_container[live_processes.at(blocked_thread.process).container].push_back(blocked_thread);
  }
  for (const int container : containers) {
    const std::vector<BlockedThread>& container_threads = by_container[container];
    if (container_threads.empty()) continue;
    if (all_blocked ||
        std::ranges::all_of(container_threads, &BlockedThread::waits_within_container)) {
      return MakeDeadlockAbort(container_threads, live_processes);
    }
  }
  return std::nullopt;
}

RunAbort MakeSpinAbort(std::optional<run_log::ProcessId> process, const std::string& address,
                       Duration cpu_budget) {
  return {RunAbort::Kind::kSpin, process,
          fmt::format("{} spins: it has used {:g} s of CPU time without waiting for anything or "
                      "doing any input or output (raise --cpu-budget)",
                      address, ToSeconds(cpu_budget))};
}

RunAbort MakeProtocolErrorAbort(std::optional<run_log::ProcessId> process,
                                const std::string& address, const std::string& details) {
  return {RunAbort::Kind::kContainer, process,
          fmt::format("{} has corrupted its GPU channel: {}", address, details)};
}

RunAbort MakeOutputLimitAbort(std::optional<run_log::ProcessId> process,
                              const std::string& address) {
  return {RunAbort::Kind::kFlood, process,
          fmt::format("{} exceeds the output limit: it has written more than {} MiB or {} lines",
                      address, OutputCapture::kMaxBytes.whole_mib(), OutputCapture::kMaxLines)};
}

RunAbort MakeTimeoutAbort(std::span<const BlockedThread> blocked_threads,
                          const LiveProcesses& live_processes, Duration timeout, Instant now) {
  // If all pod threads wait for each other, only a daemon kept the clock advancing: a deadlock.
  const std::vector<BlockedThread> pod_threads = FilterPodThreads(blocked_threads, live_processes);
  if (!pod_threads.empty() && std::ranges::all_of(pod_threads, &BlockedThread::waits_for_thread))
    return MakeDeadlockAbort(blocked_threads, live_processes);

  RunAbort run_abort{RunAbort::Kind::kTimeout};
  std::vector<std::string> addresses;
  for (const auto& [id, process] : live_processes) {
    if (process.is_daemon) continue;
    if (!run_abort.process) run_abort.process = id;
    addresses.push_back(process.address);
  }
  run_abort.message = fmt::format(
      "timeout: after {:g} s of real time, at {:g} s in the scenario, {} had not ended "
      "(raise --timeout)",
      ToSeconds(timeout), ToSeconds(now),
      addresses.empty() ? "it" : JoinTruncated(addresses, ", "));
  return run_abort;
}

}  // namespace quotarig::backend
