#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/backend/host/hosted_backend.h"
#include "harness/backend/sim/simulated_gpus.h"
#include "harness/support/os/signals.h"

namespace quotarig::backend {

// Runs real processes on simulated GPUs. A subclass synchronizes the processes with the GPU model:
// see virtual_time.h and real_time.h.
class SimBackend : public HostedBackend, public FaultInjector {
 public:
  std::vector<Device> ListDevices(int node) final;
  Instant Now() final { return gpus_.engine().now(); }
  FaultInjector* fault_injector() final { return this; }
  void CollectResults(run_log::RunLog& run_log) override;

  void SetGpuHealth(run_log::GpuId gpu, const GpuHealth& health) final;
  // Handles the events that the simulated driver injects: those without Event::needs_tracer().
  void ArmFault(size_t event_index, run_log::ProcessId process) override;

 protected:
  // The parameters are those of HostedBackend. A subclass's destructor must call DestroyContainers.
  SimBackend(const scenario::Scenario& scenario, const Settings& settings,
             const std::string& scratch_directory, std::optional<Duration> virtual_origin = {});

  SimulatedGpus& gpus() { return gpus_; }

  // Returns the address of `process` for a message. An unset `process` is a container's PID 1.
  std::string DescribeProcess(std::optional<run_log::ProcessId> process) const;

 private:
  static constexpr Duration kTickInterval = std::chrono::milliseconds(20);

  const os::IntervalTimer ticker_{kTickInterval};
  SimulatedGpus gpus_;
};

}  // namespace quotarig::backend
