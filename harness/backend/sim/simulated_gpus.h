#pragma once

#include <map>
#include <span>

#include "harness/backend/sim/driver/client.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::backend {

// Owns the simulated driver and a lazily created device for each GPU of the scenario.
class SimulatedGpus {
 public:
  SimulatedGpus(const scenario::Scenario& scenario, Duration monotonic_origin, uint64_t seed,
                const run_log::RetentionPolicy& retention_policy);

  driver::Driver& driver() { return driver_; }
  sim::Engine& engine() { return driver_.engine; }
  UsageRecorder& usage() { return driver_.usage; }

  driver::GpuDevice& GetDevice(run_log::GpuId id);

  int AllocateContainerId() { return container_count_++; }
  // Returns the context for `process` in a container that has `gpus` of `node`.
  driver::ClientContext MakeClientContext(run_log::ProcessId process, int node,
                                          std::span<const int> gpus);

  void ArmFault(size_t event_index, run_log::ProcessId process);

  // Moves the usage data into the run log and marks the fault events that triggered.
  void MoveResultsInto(run_log::RunLog& run_log);

 private:
  const scenario::Scenario& scenario_;
  driver::Driver driver_;
  sim::RateCacheRegistry rate_caches_;
  std::map<run_log::GpuId, driver::GpuDevice> devices_;
  int container_count_ = 0;
};

}  // namespace quotarig::backend
