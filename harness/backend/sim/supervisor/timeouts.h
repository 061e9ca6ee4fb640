// Syscalls with a timeout. The timeout is removed before the kernel sees it, and the supervisor
// interrupts the syscall at the virtual deadline.
#pragma once

#include <optional>

#include "base/random.h"
#include "base/time.h"
#include "harness/backend/sim/supervisor/tracee.h"

namespace quotarig::supervisor {

struct Timeout {
  Instant deadline;
  bool is_poll = false;  // a zero timeout, which is passed to the kernel unchanged
};

// Models Linux's timer slack and scheduling latency after a sleep.
struct WakeupLatency {
  Duration mean;
  Random random;

  // Returns `deadline` plus 0.5 to 1.5 times `mean`, or unchanged if it is not after `now`.
  Instant DelayDeadline(Instant deadline, Instant now) {
    if (mean == Duration(0) || deadline <= now) return deadline;
    return SaturatingAdd(deadline, mean / 2 + Duration(random.NextBelow(mean.count() + 1)));
  }
};

// Returns the syscall's timeout, with kInfiniteTime if it blocks indefinitely. Returns nullopt if
// the syscall takes no timeout or the kernel would reject the value.
std::optional<Timeout> DecodeTimeout(const Tracee& tracee, const Registers& regs, Instant now);

// Rewrites `regs` to block indefinitely. REQUIRES: DecodeTimeout returns a value for it.
void RemoveTimeout(Registers& regs);

// Writes `remaining` for the syscalls that report it. `regs` holds the tracee's original arguments.
void WriteRemainingTime(const Tracee& tracee, const Registers& regs, Duration remaining);

// Writes the syscall's other outputs on timeout (select's empty sets) and returns its result.
int64_t CompleteTimedOutSyscall(const Tracee& tracee, const Registers& regs);

bool IsSleep(const Registers& regs);

}  // namespace quotarig::supervisor
