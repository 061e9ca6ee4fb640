#include "harness/backend/sim/supervisor/timeout_handler.h"

#include <algorithm>
#include <cerrno>

namespace quotarig::supervisor {
namespace {

// The kernel's -ERESTARTNOHAND: the syscall restarts unless a signal handler runs, in which case it
// fails with EINTR. -512 to -516 are the kernel's restart codes.
constexpr int64_t kErrnoRestartNoHand = -514;
bool IsInterruptedResult(int64_t result) {
  return result == -EINTR || (result <= -512 && result >= -516);
}

}  // namespace

std::optional<Timeout> TimeoutHandler::ComputeTimeout(const Tracee& tracee, const Registers& regs,
                                                      std::optional<Instant> restart_deadline) {
  std::optional<Timeout> timeout = DecodeTimeout(tracee, regs, engine_.now());
  if (!timeout) return std::nullopt;
  if (restart_deadline) return Timeout{std::max(*restart_deadline, engine_.now())};
  timeout->deadline = wakeup_latency_.DelayDeadline(timeout->deadline, engine_.now());
  return timeout;
}

// Keeping the thread in its ptrace-stop is several times cheaper than a sleep in the kernel.
void TimeoutHandler::BeginSleep(Thread& thread) {
  Instant& deadline = thread.syscall.timeout->deadline;
  if (deadline > engine_.now()) {
    thread.RecordProgress();
  } else {
    deadline += clock_.ChargeEmptyPoll(thread);
  }
  EndSleep(thread);
}

void TimeoutHandler::EndSleep(Thread& thread) {
  const Instant deadline = thread.syscall.timeout->deadline;
  if (deadline <= engine_.now()) return executor_.SkipSyscall(thread, 0);
  if (!thread.may_have_signal())
    return scheduler_.Park(thread, deadline, Thread::NextAction::kEndSleep);
  // Only the kernel knows whether a signal should end the sleep.
  Registers regs = thread.syscall.entry_regs;
  RemoveTimeout(regs);
  thread.syscall.is_modified = true;
  thread.syscall.timeout->is_poll = false;
  executor_.EnterKernel(thread, regs);
}

int64_t TimeoutHandler::FinishTimedSyscall(Thread& thread, int64_t result) const {
  const Registers& regs = thread.syscall.entry_regs;
  const Instant deadline = thread.syscall.timeout->deadline;
  if (thread.syscall.timeout->is_poll) return result;
  if (deadline != kInfiniteTime) {
    WriteRemainingTime(thread.tracee, regs, std::max(deadline - engine_.now(), Duration(0)));
  }
  if (!IsInterruptedResult(result)) return result;
  if (thread.syscall.timed_out) return CompleteTimedOutSyscall(thread.tracee, regs);
  // Under ptrace even ignored signals interrupt syscalls, so restart transparently.
  if (deadline == kInfiniteTime && result != -EINTR) return result;
  thread.restart = {regs.rip, regs.number(), deadline};
  return kErrnoRestartNoHand;
}

}  // namespace quotarig::supervisor
