#pragma once

#include <cstdint>
#include <string_view>

#include "base/time.h"
#include "harness/workload/program/hip_api.h"

namespace quotarig::workload {

class GpuActivityLog;

// The operating system services that StepExecutor uses, replaceable in tests. Thread-safe.
class System {
 public:
  virtual ~System() = default;

  // Each of these three traps into the supervisor, which dominates the cost of a step.
  virtual Instant Now() = 0;
  virtual void Sleep(Duration duration) = 0;
  virtual void SleepUntil(Instant time) = 0;

  // Throws std::runtime_error if HIP cannot be loaded.
  virtual HipApi LoadHip() = 0;

  // Returns null if the GPUs are simulated.
  virtual const GpuActivityLog* activity_log() { return nullptr; }

  // Re-executes the program, which calls StepExecutor::ResumeAfterExec. Throws std::system_error.
  virtual void Exec(int slot, uint64_t seed) = 0;

  // Reports `reason` and exits the process with status 1. If an implementation returns instead, the
  // calling thread executes no more steps.
  virtual void Fail(std::string_view reason) = 0;
};

}  // namespace quotarig::workload
