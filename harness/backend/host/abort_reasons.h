// Builds the run_log::RunAbort, with its message, for each reason to abort a run.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "harness/backend/host/blocked_thread.h"
#include "harness/results/run_log/run_log.h"

namespace quotarig::backend {

struct LiveProcess {
  std::string address;
  int container = 0;
  bool is_daemon = false;
};
using LiveProcesses = std::map<run_log::ProcessId, LiveProcess>;

// For a run in which every thread is blocked and no event is pending.
run_log::RunAbort MakeDeadlockAbort(std::span<const BlockedThread> blocked_threads,
                                    const LiveProcesses& live_processes);

// Returns an abort if one of `containers` is deadlocked, even though other containers can run.
std::optional<run_log::RunAbort> FindDeadlock(std::span<const BlockedThread> blocked_threads,
                                              const LiveProcesses& live_processes,
                                              std::span<const int> containers);

run_log::RunAbort MakeSpinAbort(std::optional<run_log::ProcessId> process,
                                const std::string& address, Duration cpu_budget);
run_log::RunAbort MakeProtocolErrorAbort(std::optional<run_log::ProcessId> process,
                                         const std::string& address, const std::string& details);
run_log::RunAbort MakeOutputLimitAbort(std::optional<run_log::ProcessId> process,
                                       const std::string& address);
run_log::RunAbort MakeTimeoutAbort(std::span<const BlockedThread> blocked_threads,
                                   const LiveProcesses& live_processes, Duration timeout,
                                   Instant now);

}  // namespace quotarig::backend
