#pragma once

#include <cstdint>
#include <optional>

#include "harness/backend/sim/supervisor/scheduler.h"
#include "harness/backend/sim/supervisor/syscall_executor.h"
#include "harness/backend/sim/supervisor/thread_clock.h"
#include "harness/backend/sim/supervisor/timeouts.h"

namespace quotarig::supervisor {

// Runs sleeps, and the timeouts of other syscalls, in virtual time.
class TimeoutHandler {
 public:
  TimeoutHandler(const sim::Engine& engine, Scheduler& scheduler, const ThreadClock& clock,
                 SyscallExecutor& executor, WakeupLatency wakeup_latency)
      : engine_(engine),
        scheduler_(scheduler),
        clock_(clock),
        executor_(executor),
        wakeup_latency_(wakeup_latency) {}

  // Returns DecodeTimeout's result plus the wakeup latency. A restarted syscall keeps its
  // `restart_deadline` instead.
  std::optional<Timeout> ComputeTimeout(const Tracee& tracee, const Registers& regs,
                                        std::optional<Instant> restart_deadline);

  // The rest require that `thread.syscall.timeout` is set.

  void BeginSleep(Thread& thread);
  // Performs NextAction::kEndSleep: completes the sleep, forwards it, or parks `thread` again.
  void EndSleep(Thread& thread);

  // Call at the syscall-exit-stop. Writes the remaining time, and returns what the tracee must get
  // instead of the kernel's `result`.
  int64_t FinishTimedSyscall(Thread& thread, int64_t result) const;

 private:
  const sim::Engine& engine_;
  Scheduler& scheduler_;
  const ThreadClock& clock_;
  SyscallExecutor& executor_;
  WakeupLatency wakeup_latency_;
};

}  // namespace quotarig::supervisor
