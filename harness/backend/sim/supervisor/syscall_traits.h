// Classifies syscalls by whether they can block, and by which threads they can wake.
#pragma once

#include <cstdint>
#include <optional>

#include "harness/backend/sim/supervisor/thread.h"

namespace quotarig::supervisor {

// True if the syscall neither blocks nor wakes a thread, or causes its own ptrace-stop.
bool IsNonBlocking(const Registers& regs);

// True if the syscall reads, writes or closes a regular file, and so cannot block on another
// thread. It wakes no thread either, unless files are watched or it releases a lock.
bool UsesRegularFile(Thread& thread);
bool WatchesFiles(const Registers& regs);
bool MayLockFile(const Registers& regs);
bool TakesFileLease(const Registers& regs);

// False for the syscalls of program loading. Their number depends on the host and on installation
// paths, which must not affect the thread schedule.
bool CountsTowardTimeslice(const Registers& regs);

bool ReadsClock(const Registers& regs);
// True if `result` means that nothing was ready: EAGAIN, or 0 from wait4.
bool IsEmptyPoll(const Registers& regs, int64_t result);

bool IsFutexSyscall(const Registers& regs);  // futex or futex_waitv
// FUTEX_WAIT or FUTEX_WAKE, with or without _BITSET: the operations that are emulated.
bool IsFutexWait(const Registers& regs);
bool IsFutexWake(const Registers& regs);
bool IsPrivateFutex(const Registers& regs);
// FUTEX_REQUEUE, FUTEX_CMP_REQUEUE or futex_waitv.
bool IsUnemulatedFutexOp(const Registers& regs);

// Returns the WakeMask bits of the threads that the syscall may wake.
unsigned GetWakeMask(const Registers& regs);
// Returns `state.wake_mask`, or kWakeNone if `result` shows that no thread was woken.
unsigned NarrowWakeMask(const SyscallState& state, int64_t result);
WakeMask GetWaitReason(const Thread& thread);

// Without a PID namespace, a pid argument could refer to a host process. Returns the result that
// the syscall would have in a namespace if it must be skipped, otherwise nullopt.
std::optional<int64_t> FilterExternalSignal(const Thread& thread);

}  // namespace quotarig::supervisor
