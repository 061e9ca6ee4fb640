// Describes a HIP runtime that executes kernels (ROCm or HIP-CPU) and its GPUs. MakeNativeBackend
// runs scenarios on it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/gpu_types.h"
#include "base/time.h"

namespace quotarig::backend {

// Properties of a GPU that are measured by running kernels on it.
struct GpuCharacteristics {
  bool executes_kernels = false;  // false for a simulated GPU, which only models their timing

  // These four keep their defaults if the probe kernel cannot distinguish CUs.
  std::map<uint64_t, int> first_cu_by_id;  // hardware CU id -> HSA_CU_MASK index
  int xcds = 0;
  int engines_per_xcd = 0;
  bool larger_engines_come_first = false;  // as in scheduler::Geometry

  // Throughput of one large kernel with exclusive use of the GPU.
  double multiply_adds_per_s = 0;
  double memory_bytes_per_s = 0;
};

// A GPU, or one partition of it.
struct PhysicalGpu {
  std::string product;
  std::string gfx;
  PciAddress pci;
  uint64_t unique_id = 0;  // 0 if absent or shared with another GPU
  std::string selector;    // its entry in ROCR_VISIBLE_DEVICES
  int cus = 0;
  int cus_per_wgp = 1;
  Bytes memory;
  int clock_mhz = 0;
  int memory_clock_mhz = 0;
  int memory_bus_bits = 0;
  std::optional<int> pci_device_id;
  std::optional<int> power_cap_watts;
  std::string compute_partition;  // both modes are empty if unsupported or not reported
  std::string memory_partition;
  std::string busy_reason;  // evidence of use by other processes; empty if idle

  // Set by PrepareNativeRuntime, which keeps a `code` that discovery has provided.
  std::string code;  // code object of the workload kernels
  GpuCharacteristics measured;
};

struct NativeRuntime {
  std::string library_dir;                         // prepended to LD_LIBRARY_PATH unless empty
  std::string discovery_source;                    // for messages, such as "ROCM_PATH"
  int hip_version = 0;                             // as returned by hipRuntimeGetVersion
  std::map<std::string, std::string> environment;  // extra variables for its processes
  std::vector<PhysicalGpu> gpus;                   // sorted by PCI address
  int busy_gpu_count = 0;  // GPUs omitted from `gpus` because they are in use

  Bytes buffer_size = GiB(1);  // read by memory-bound kernels; a power of two above any cache size
  Duration min_workgroup_time = std::chrono::microseconds(4);

  RocmVersion rocm_version() const;
  bool ExecutesKernels() const;  // true if every GPU was measured to execute kernel code
};

}  // namespace quotarig::backend
