// Rewrites the siginfo_t that a tracee receives: clears the real CPU times of a SIGCHLD, and sets
// the overrun count of a POSIX timer's signal.
#pragma once

#include <cstdint>

#include "harness/backend/sim/supervisor/thread.h"

namespace quotarig::supervisor {

// Call at the signal-delivery-stop of `signal`.
void VirtualizeDeliveredSignal(const Thread& thread, int signal);

// Call at every syscall exit. Acts on the result of rt_sigtimedwait.
void VirtualizeAcceptedSignal(const Thread& thread, int64_t result);

}  // namespace quotarig::supervisor
