// The container's GPUs in the runtime's order, and the GPU of each agent, pool and region handle.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "abi/hsa.h"
#include "base/cu_mask.h"
#include "interposer/hooks/hsa_functions.h"
#include "interposer/hooks/quota.h"
#include "interposer/settings/visible_gpus.h"
#include "interposer/support/gpus.h"

namespace quotarig::hooks {

struct Gpu {
  hsa::Agent agent{};
  uint64_t pci_address = 0;
  int cu_count = 0;
  int xcd_count = 0;
  bool has_cu_pairs = false;  // RDNA

  // The container's settings for this GPU.
  DeviceLimit device_limit;
  std::optional<CuMask> cu_mask;
};

// GPU indices equal those in the container's ROCR_VISIBLE_DEVICES, which the runtime is given.
class Topology {
 public:
  // Discards the previous contents and queries `runtime`. Returns false if a query fails, or if
  // there are more GPUs or pools than the fixed capacity. REQUIRES: hsa_init succeeded.
  bool Discover(const HsaFunctions& runtime);

  std::span<Gpu> gpus() { return {gpus_.data(), gpu_count_}; }
  std::span<const settings::Uuid> uuids() const { return {uuids_.data(), gpu_count_}; }

  // Each returns null for the host, for memory other than VRAM, and for an invalid handle.
  const Gpu* FindGpu(hsa::Agent agent) const;
  const Gpu* FindGpu(hsa::Pool pool) const { return pools_.FindGpu(pool.handle); }
  const Gpu* FindGpu(hsa::Region region) const { return regions_.FindGpu(region.handle); }

 private:
  class HandleToGpuMap {
   public:
    void Clear() { count_ = 0; }
    bool Add(uint64_t handle, const Gpu* gpu);
    void Remove(uint64_t handle);
    const Gpu* FindGpu(uint64_t handle) const {
      for (size_t i = 0; i < count_; ++i) {
        if (entries_[i].handle == handle) return entries_[i].gpu;
      }
      return nullptr;
    }

   private:
    struct Entry {
      uint64_t handle;
      const Gpu* gpu;
    };

    size_t count_ = 0;
    std::array<Entry, 1024> entries_{};
  };

  bool AddGpu(const HsaFunctions& runtime, hsa::Agent agent);
  bool RemoveHostRegions(const HsaFunctions& runtime, hsa::Agent host);

  size_t gpu_count_ = 0;
  std::array<Gpu, support::kMaxGpus> gpus_{};
  std::array<settings::Uuid, support::kMaxGpus> uuids_{};
  HandleToGpuMap pools_;
  HandleToGpuMap regions_;
};

}  // namespace quotarig::hooks
