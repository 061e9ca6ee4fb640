#pragma once

#include <optional>
#include <span>
#include <vector>

#include "fakes/channel/telemetry.h"
#include "harness/backend/sim/driver/driver.h"
#include "harness/backend/sim/driver/gpu_device.h"

namespace quotarig::driver {

// The GPU state that one container can read through SMI or sysfs, without opening /dev/kfd.
class Telemetry {
 public:
  // `driver` and `gpu_devices` must outlive this object.
  Telemetry(Driver& driver, channel::NodeDescription node, std::vector<GpuDevice*> gpu_devices,
            SmiAccess access);

  const channel::NodeDescription& node() const { return node_; }
  std::span<GpuDevice* const> gpu_devices() const { return gpu_devices_; }  // in PCI order

  // Bit i is set unless device i is lost. A device in reset stays on the bus.
  uint64_t GetOnBusMask() const;
  channel::GpuMetrics ReadDevice(GpuDevice& gpu_device) const;

  // `query` is untrusted. `process` is nullopt for a container's PID 1.
  channel::Reply HandleQuery(std::optional<run_log::ProcessId> process,
                             const channel::Query& query);

 private:
  void ListProcesses(const GpuDevice& gpu_device, uint32_t first, channel::Reply& reply) const;

  Driver& driver_;
  const channel::NodeDescription node_;
  std::vector<GpuDevice*> gpu_devices_;
  const SmiAccess access_;
};

}  // namespace quotarig::driver
