#pragma once

#include <cstdint>

#include "harness/backend/sim/supervisor/thread.h"

namespace quotarig::supervisor {

// Emulates the thread's clock_gettime, gettimeofday or time at `now`, and returns its result.
int64_t EmulateClockRead(const Thread& thread, Instant now);

}  // namespace quotarig::supervisor
