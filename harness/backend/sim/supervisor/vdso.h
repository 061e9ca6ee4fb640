// A replacement for the kernel's vDSO, through which tracees would read the real clock.
//
// It exports only clock_gettime. In a process attached to its GPUs, that reads
// channel::SharedState, at the same virtual cost as the syscall, unless an event or command is
// pending. Otherwise it makes the syscall.
#pragma once

#include <cstdint>

#include "harness/backend/sim/supervisor/tracee.h"

namespace quotarig::supervisor {

// Overwrites the start of the vDSO at `address`, before the program's first instruction. Returns
// false if the host denies the write.
bool ReplaceVdso(const Tracee& tracee, uint64_t address);

// Stores the address of the process's channel::SharedState in the replaced vDSO at `address`.
// Requires a ptrace-stop.
void SetVdsoSharedState(const Tracee& tracee, uint64_t address, uint64_t shared_state);

}  // namespace quotarig::supervisor
