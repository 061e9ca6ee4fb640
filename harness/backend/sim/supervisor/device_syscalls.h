#pragma once

#include "harness/backend/sim/supervisor/scheduler.h"
#include "harness/backend/sim/supervisor/thread.h"

namespace quotarig::supervisor {

// Handles GPU channel requests, which arrive as ioctl(-1, ...). All may throw
// driver::ProtocolError.

bool IsDeviceRequest(const Registers& regs);

// Handles the request. Returns true if the caller must resume `thread`, false if it was parked.
bool HandleDeviceRequest(Thread& thread, sim::Engine& engine, Scheduler& scheduler);

// Rechecks the wait of a parked thread and returns as HandleDeviceRequest does. The thread stays
// parked if a signal changed without satisfying the wait.
bool EndGpuWait(Thread& thread, sim::Engine& engine, Scheduler& scheduler);

// A query from an SMI library. It never blocks.
bool IsTelemetryQuery(const Registers& regs);
void HandleTelemetryQuery(const Thread& thread);

// Reports an ioctl on /dev/kfd or /dev/dri as unsupported: both are placeholder files.
void ReportDriverIoctl(const Thread& thread);

}  // namespace quotarig::supervisor
