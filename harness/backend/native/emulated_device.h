#pragma once

#include <map>
#include <string>

#include "harness/results/run_log/run_log.h"

namespace quotarig::backend {

// The harness's handle to a GPU that is emulated inside the pods' processes, such as CpuDevice.
class EmulatedDevice {
 public:
  virtual ~EmulatedDevice() = default;

  // Adds to a container's `environment` the variables through which its processes find the device.
  virtual void AddToEnvironment(std::map<std::string, std::string>& environment) const = 0;

  // Throws UnsupportedScenario if a process has attempted an operation that the device lacks.
  virtual void ThrowIfUnsupported() const = 0;

  // Adds to `run_log` the warnings and unsupported calls that the processes have reported. Calls
  // ThrowIfUnsupported first.
  virtual void CollectResults(run_log::RunLog& run_log) const = 0;
};

}  // namespace quotarig::backend
