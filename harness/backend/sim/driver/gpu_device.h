#pragma once

#include <cstdint>
#include <vector>

#include "fakes/channel/gpu.h"
#include "harness/results/run_log/run_log.h"
#include "sim/gpu.h"

namespace quotarig::driver {

class Client;

// The driver's state for one GPU or partition: the model, its fault condition and its open clients.
class GpuDevice {
 public:
  // `sibling` is an existing partition of the same package, or null.
  GpuDevice(sim::Engine& engine, run_log::GpuId id, const channel::GpuDescription& description,
            const sim::DeviceProfile& profile, const GpuDevice* sibling = nullptr,
            sim::RateCacheRegistry* rate_caches = nullptr)
      : id_(id),
        description_(description),
        gpu_(engine, profile, static_cast<int>(description.pci.function) % profile.partition_count,
             sibling != nullptr ? &sibling->gpu_ : nullptr, rate_caches) {}

  run_log::GpuId id() const { return id_; }
  const channel::GpuDescription& description() const { return description_; }
  sim::Gpu& gpu() { return gpu_; }

  GpuFault fault() const { return condition_.fault; }
  // True if a process that attaches now can enumerate it.
  bool is_present() const { return fault() != GpuFault::kLost && fault() != GpuFault::kReset; }
  // If `condition` has a fault, delivers it to every open client.
  void SetCondition(const GpuHealth& condition);

  void AddClient(Client& client) { clients_.push_back(&client); }
  void RemoveClient(Client& client) { std::erase(clients_, &client); }

  channel::GpuMetrics ReadTelemetry();
  // Returns the clients that have memory or a queue on this device, oldest first.
  std::vector<channel::ProcessMetrics> ReadProcesses() const;

 private:
  const run_log::GpuId id_;
  const channel::GpuDescription description_;
  sim::Gpu gpu_;
  GpuHealth condition_;
  std::vector<Client*> clients_;
};

}  // namespace quotarig::driver
