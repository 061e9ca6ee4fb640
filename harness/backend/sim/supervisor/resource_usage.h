// What getrusage, times, sysinfo and the wait calls report. CPU time is what the model has charged,
// all of it as user time. Counters that depend on the host, such as page faults, are 0.
#pragma once

#include <cstdint>
#include <optional>

#include "harness/backend/sim/supervisor/tracer.h"

namespace quotarig::supervisor {

// Converts to _SC_CLK_TCK units, as used by times() and /proc.
int64_t ToClockTicks(Duration time);

// Returns the result of getrusage, times or sysinfo. Unset for any other call.
std::optional<int64_t> EmulateUsageSyscall(const Thread& thread, Instant now);

// The CPU times of a process of the container, which may be a zombie.
CpuTimes GetCpuTimes(Tracer& tracer, const Task& task);

// Call at every syscall exit. After wait4 and waitid, rewrites the child's rusage and, if the child
// was reaped, adds it to the parent's.
void AccountForWaitedChild(Tracer& tracer, const Thread& thread, int64_t result);

}  // namespace quotarig::supervisor
