// Scratch space on a tracee's stack for syscall arguments that the supervisor substitutes.
#pragma once

#include <cstdint>
#include <string>

#include "harness/backend/sim/supervisor/thread.h"

namespace quotarig::supervisor {

// Writes `bytes`, zero-padded, below the red zone and below any earlier scratch data of the current
// syscall. Returns their address, or 0 on failure.
uint64_t WriteStackScratch(Thread& thread, std::string bytes);

// Restores the overwritten bytes, which may belong to another goroutine's stack.
// REQUIRES: no other thread has run since WriteStackScratch.
void RestoreStackScratch(Thread& thread);

}  // namespace quotarig::supervisor
