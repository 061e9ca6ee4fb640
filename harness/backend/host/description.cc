#include "harness/backend/host/description.h"

#include <algorithm>
#include <bit>

#include "base/random.h"

namespace quotarig::backend {
namespace {

template <size_t kSize>
void CopyText(const std::string& text, char (&field)[kSize]) {
  text.copy(field, kSize - 1);
}

uint32_t ToUint32(auto number) { return static_cast<uint32_t>(number); }

uint32_t GetHipRank(const scenario::Node& node, int gpu_index) {
  const auto key = [&](int gpu) { return std::pair(node.gpus[gpu].hip_rank, gpu); };
  uint32_t rank = 0;
  for (int other = 0; other < std::ssize(node.gpus); ++other) {
    if (key(other) < key(gpu_index)) ++rank;
  }
  return rank;
}

// Returns 0 unless the GPU has xGMI peers outside its package. The id derives from the first
// member.
uint64_t GetHiveId(const scenario::Node& node, scenario::GpuId id) {
  const scenario::Gpu& gpu = node.gpus[id.gpu];
  if (std::popcount(gpu.xgmi_peers) < gpu.profile->partition_count) return 0;
  const int first = std::min(id.gpu, std::countr_zero(gpu.xgmi_peers));
  return Random(GetUniqueId({id.node, first})).Next();
}

}  // namespace

uint64_t GetUniqueId(scenario::GpuId id) { return Random(id.node, id.gpu).Next(); }

channel::NodeDescription MakeDescription(const scenario::Node& node) {
  constexpr int kMaxNumaNodes = 16;
  int max_numa_node = 0;
  for (const scenario::Gpu& gpu : node.gpus) max_numa_node = std::max(max_numa_node, gpu.numa);
  return {node.rocm, ToUint32(std::min(max_numa_node, kMaxNumaNodes - 1) + 1)};
}

channel::GpuDescription MakeDescription(const scenario::Node& node, scenario::GpuId id) {
  constexpr uint32_t kFirstGpuId = 1'000;
  constexpr uint32_t kGpuIdStride = 1'000;
  const scenario::Gpu& gpu = node.gpus[id.gpu];
  const sim::DeviceProfile& profile = *gpu.profile;
  const uint32_t numa_nodes = MakeDescription(node).numa_node_count;
  channel::GpuDescription description{
      .unique_id = GetUniqueId(id),
      .node_index = ToUint32(id.gpu),
      .drm_card_index = ToUint32(gpu.index),
      .kfd_node = numa_nodes + GetHipRank(node, id.gpu),
      .kfd_gpu_id = ToUint32(kFirstGpuId + kGpuIdStride * id.gpu + GetUniqueId(id) % kGpuIdStride),
      .numa_node = std::min(ToUint32(std::max(gpu.numa, 0)), numa_nodes - 1),
      .pci = gpu.pci,
      .pci_device_id = ToUint32(profile.pci_device_id),
      .pci_revision = ToUint32(profile.pci_revision),
      .pcie_lanes = ToUint32(profile.pcie_lanes),
      .pcie_megatransfers = ToUint32(profile.pcie_megatransfers),
      .hive_id = GetHiveId(node, id),
      .xgmi_peer_mask = gpu.xgmi_peers,
      .xgmi_megabytes_per_s = ToUint32(profile.peak_peer_link_bytes_per_s / 1e6),
      .partition_count = ToUint32(profile.partition_count),
      .cu_count = ToUint32(profile.cu_count),
      .cus_per_wgp = ToUint32(profile.cus_per_wgp),
      .xcd_count = ToUint32(profile.xcd_count),
      .shader_engine_count = ToUint32(profile.xcd_count * profile.engines_per_xcd),
      .arrays_per_engine = ToUint32(profile.arrays_per_engine),
      .simds_per_cu = ToUint32(profile.simds_per_cu),
      .waves_per_cu = ToUint32(profile.waves_per_cu),
      .wave_size = ToUint32(profile.wave_size),
      .hardware_queues = ToUint32(profile.hardware_queues),
      .copy_engines = ToUint32(profile.copy_engines),
      .clock_mhz = ToUint32(profile.clock_mhz),
      .power_cap_watts = ToUint32(profile.power_cap_watts),
      .vram = profile.vram,
      .l1_cache = profile.l1_cache,
      .l2_cache = profile.l2_cache,
      .l3_cache = profile.l3_cache,
      .memory_clock_mhz = ToUint32(profile.memory_clock_mhz),
      .memory_bus_bits = ToUint32(profile.memory_bus_bits),
      .memory_gigabytes_per_s = ToUint32(profile.peak_memory_bytes_per_s / 1e9),
      .has_ecc = ToUint32(profile.has_ecc),
      .is_apu = ToUint32(profile.is_apu),
  };
  CopyText(profile.product, description.product);
  CopyText(profile.gfx, description.gfx);
  CopyText("amdgcn-amd-amdhsa--" + profile.gfx + profile.isa_features, description.isa);
  CopyText(profile.compute_partition, description.compute_partition);
  CopyText(profile.memory_partition, description.memory_partition);
  return description;
}

channel::HostCosts GetHostCosts(const sim::DeviceProfile& profile) {
  return {
      .init = profile.init_cost,
      .create_queue = profile.create_queue_cost,
      .allocate = profile.allocate_cost,
      .free = profile.free_cost,
      .submit = profile.launch_cost,
      .submit_barrier = profile.barrier_cost,
      .poll = profile.poll_cost,
  };
}

}  // namespace quotarig::backend
