// The static description and the metrics of a GPU: the single data source for HSA, both SMI
// libraries and the emulated /sys files.
#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "base/gpu_types.h"

namespace quotarig::channel {

inline constexpr uint32_t kMaxGpus = 64;

struct NodeDescription {
  RocmVersion rocm;          // 0.0 if the scenario sets none: each library then follows its soname
  uint32_t numa_node_count;  // NUMA nodes precede the GPUs in KFD's topology
};

// A whole GPU, or one partition of it. The counts and sizes are the partition's own.
struct GpuDescription {
  char product[64];           // "AMD Instinct MI300X"
  char gfx[16];               // "gfx942"
  char isa[64];               // "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-"
  char compute_partition[8];  // "SPX"; both are empty for a GPU that has no partition modes
  char memory_partition[8];   // "NPS1"

  uint64_t unique_id;
  uint32_t node_index;      // index among the node's GPUs
  uint32_t drm_card_index;  // N in /dev/dri/cardN; the render minor is 128 + N
  uint32_t kfd_node;
  uint32_t kfd_gpu_id;
  uint32_t numa_node;

  PciAddress pci;  // SMI's sort key. Partitions of a package differ only in `function`
  uint32_t pci_device_id;
  uint32_t pci_revision;
  uint32_t pcie_lanes;
  uint32_t pcie_megatransfers;  // per second

  uint64_t hive_id;               // 0 without xGMI
  uint64_t xgmi_peer_mask;        // bit per node_index, including the package's other partitions
  uint32_t xgmi_megabytes_per_s;  // bandwidth of the link to one peer
  uint32_t partition_count;       // in the package

  uint32_t cu_count;
  uint32_t cus_per_wgp;  // 2 on RDNA, where a mask must enable both CUs or neither
  uint32_t xcd_count;
  uint32_t shader_engine_count;  // total over all XCDs
  uint32_t arrays_per_engine;
  uint32_t simds_per_cu;
  uint32_t waves_per_cu;
  uint32_t wave_size;
  uint32_t hardware_queues;
  uint32_t copy_engines;
  uint32_t clock_mhz;
  uint32_t power_cap_watts;  // of the package

  Bytes vram;
  Bytes l1_cache;  // of each CU
  Bytes l2_cache;  // of each XCD
  Bytes l3_cache;  // 0 if it has none
  uint32_t memory_clock_mhz;
  uint32_t memory_bus_bits;
  uint32_t memory_gigabytes_per_s;  // data sheet peak
  uint32_t has_ecc;
  uint32_t is_apu;
};

struct Link {
  bool is_xgmi;
  uint32_t hops;
  uint32_t weight;  // KFD topology link weight
};

// REQUIRES: `a` and `b` are distinct GPUs of the same node.
constexpr Link GetLink(const GpuDescription& a, const GpuDescription& b) {
  if (a.pci.IsSamePackage(b.pci)) return {true, 1, 13};
  if ((a.xgmi_peer_mask >> b.node_index & 1) != 0)
    return {true, 1, a.partition_count > 1 ? 41U : 15U};
  return a.numa_node == b.numa_node ? Link{false, 2, 40} : Link{false, 3, 72};
}
inline constexpr uint32_t kHostLinkWeight = 20;

struct GpuMetrics {
  GpuFault fault;  // the current fault; SharedState::faults latches the first one instead
  uint32_t busy_percent;
  uint32_t memory_busy_percent;
  uint32_t clock_mhz;
  uint64_t microwatts;   // of the package
  uint64_t microjoules;  // of the package
  Bytes vram_used;
  uint64_t correctable_errors;
  uint64_t uncorrectable_errors;
};

// A process that has the GPU open.
struct ProcessMetrics {
  uint32_t host_pid;  // synthetic, above the range of Linux PIDs
  uint32_t busy_cus;
  Bytes vram;
};

}  // namespace quotarig::channel
