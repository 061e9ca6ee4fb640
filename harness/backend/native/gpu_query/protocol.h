// The queries and responses of quotarig-survey. It loads ROCm so that quotarig does not have to,
// and runs one query per process, since the two SMI libraries cannot share a process.
//
//   argument            standard input                      response
//   amd_smi, rocm_smi                                       SmiResponse
//   hip                                                     HipResponse
//   compile GFX                                             the code object of kernels.hip
//   examine             MeasurementRequest, code            GpuMeasurements
//   size                MeasurementRequest, shapes, code    a KernelCalibration per shape
//
// The last two require exactly one visible GPU. The response is written to kResponseFd as raw
// structs, since both programs come from one build. With exit status 1, it is an error message.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/bytes.h"
#include "base/gpu_types.h"
#include "harness/workload/protocol/real_kernels.h"

namespace quotarig::gpu_query {

inline constexpr int kResponseFd = 3;
inline constexpr uint32_t kMaxGpus = 128;

using Path = char[4096];

// A number is negative, and a string empty, if the library did not report it.
struct SmiGpu {
  PciAddress pci;
  int64_t used_bytes = -1;
  int busy_percent = -1;
  int pci_device_id = -1;
  int power_cap_watts = -1;
  char compute_partition[16] = {};
  char memory_partition[16] = {};
};

struct SmiResponse {
  Path library;
  uint32_t count;
  SmiGpu gpus[kMaxGpus];
};

struct HipGpu {
  char product[256];
  char gfx[32];
  PciAddress pci;
  uint64_t unique_id;
  int multiprocessor_count;  // CUs, or WGPs on RDNA
  Bytes memory;
  int clock_mhz;
  int memory_clock_mhz;
  int memory_bus_bits;
};

struct HipResponse {
  Path library;
  Path compiler;        // hipRTC's library
  Path compiler_error;  // set if hipRTC cannot be loaded
  int version;          // as returned by hipRuntimeGetVersion
  uint32_t count;
  HipGpu gpus[kMaxGpus];
};

struct MeasurementRequest {
  workload::GridPolicy grid;
  uint32_t mask_bit_count = 0;  // of a stream's CU mask
  Bytes buffer_size;
  uint64_t shape_count = 0;
};

struct GpuMeasurements {
  bool executes_kernels;  // false if it only simulates their timing
  bool has_cu_ids;
  uint16_t cu_ids[workload::kCuIdCount];  // hardware CU id for each mask bit
  // Measured with the grid size of a 2 ms kernel.
  workload::KernelCalibration compute;
  workload::KernelCalibration memory;
};

// Both return the object representation of their argument.
template <typename Item>
std::string SerializeArray(std::span<const Item> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

template <typename Item>
std::string SerializeStruct(const Item& item) {
  return SerializeArray(std::span(&item, 1));
}

}  // namespace quotarig::gpu_query
