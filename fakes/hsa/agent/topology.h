// The agents, pools and caches that hsa_init discovers. They are immutable and never move,
// including in a forked child. Each handle is the object's address.
#pragma once

#include <vector>

#include "fakes/hsa/core/runtime.h"

namespace quotarig::fake_hsa {

inline constexpr size_t kGranule = 4096;
inline constexpr uint32_t kMinQueueSize = 64;
inline constexpr uint32_t kMaxQueueSize = 131072;

struct Agent;

struct Pool {
  const Agent* owner;
  hsa::Segment segment;
  uint32_t flags;
  Bytes size;

  hsa::Pool handle() const { return {ToAddress(this)}; }
};

struct Cache {
  uint8_t level;
  Bytes size;
};

struct Agent {
  hsa::DeviceType type = hsa::DeviceType::kCpu;
  uint32_t node = 0;  // ROCr's node ID, which counts only the container's GPUs
  uint32_t numa_node = 0;
  std::vector<Pool> pools;
  std::vector<Cache> caches;

  // The fields below are zero for a CPU.
  channel::GpuDescription gpu{};
  uint32_t gfx = 0;                   // 0x942
  uint32_t cooperative_cu_count = 0;  // the count that HIP reads
  std::optional<CuMask> allowed_cus;  // from HSA_CU_MASK
  bool masks_new_queues = false;

  bool is_gpu() const { return type == hsa::DeviceType::kGpu; }
  bool has_images() const { return is_gpu() && (gfx < 0x940 || gfx >= 0x1000); }
  hsa::Agent handle() const { return {ToAddress(this)}; }

  // The GPU's index in channel requests; nullopt for a CPU. A forked child gets a new GPU list
  // without the GPUs that have become unavailable, and treats those as lost.
  std::optional<uint32_t> device_index() const;
  GpuFault fault() const;
  bool has_fault() const { return fault() != GpuFault::kNone; }
};

// Rebuilds the agent list from `state` and ROCr's environment variables. Returns false if ROCr
// would fail to initialize. Not thread-safe.
bool DiscoverAgents(const channel::SharedState& state);

// Returns one CPU per NUMA node, then the visible GPUs. Empty before DiscoverAgents.
const std::vector<Agent>& GetAgents();

// These return null for an unknown handle.
const Agent* FindAgent(uint64_t handle);
const Agent* FindGpu(uint64_t handle);
const Pool* FindPool(uint64_t handle);

const Agent& GetNearestCpu(const Agent& agent);

}  // namespace quotarig::fake_hsa
