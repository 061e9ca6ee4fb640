// Uses only read-only SMI functions whose signatures are the same in ROCm 6 and 7.
#include <stdexcept>

#include "abi/amdsmi.h"
#include "abi/rsmi.h"
#include "harness/backend/native/gpu_query/queries.h"

namespace quotarig::gpu_query {
namespace {

using workload::Library;

constexpr uint64_t kMicrowattsPerWatt = 1'000'000;

// Returns the function's status, or -1 if this release lacks `function`.
template <typename Signature, typename... Arguments>
int64_t CallIfPresent(const Library& library, const char* function, Arguments... arguments) {
  if (library.FindSymbol(function) == nullptr) return -1;
  return static_cast<int64_t>(library.GetFunction<Signature>(function)(arguments...));
}

void RequireSuccess(const char* function, int64_t status) {
  if (status == 0) return;
  throw std::runtime_error(status < 0 ? std::string("the SMI library lacks ") + function
                                      : function + (" returned status " + std::to_string(status)));
}

#define QUOTARIG_TRY(function, ...) \
  (CallIfPresent<fn::function>(library, #function, __VA_ARGS__) == 0)
#define QUOTARIG_REQUIRE(function, ...) \
  RequireSuccess(#function, CallIfPresent<fn::function>(library, #function, __VA_ARGS__))

SmiGpu DescribeAmdSmiGpu(const Library& library, amdsmi::Processor processor) {
  namespace fn = amdsmi::fn;
  amdsmi::Bdf bdf{};
  QUOTARIG_REQUIRE(amdsmi_get_gpu_device_bdf, processor, &bdf);
  SmiGpu gpu{{static_cast<uint32_t>(bdf.domain), static_cast<uint32_t>(bdf.bus),
              static_cast<uint32_t>(bdf.device), static_cast<uint32_t>(bdf.function)}};
  if (uint64_t used = 0;
      QUOTARIG_TRY(amdsmi_get_gpu_memory_usage, processor, rsmi::MemoryType::kVram, &used)) {
    gpu.used_bytes = static_cast<int64_t>(used);
  }
  // amd_smi reports an unreadable value as all ones.
  if (amdsmi::EngineUsage usage{};
      QUOTARIG_TRY(amdsmi_get_gpu_activity, processor, &usage) && usage.graphics <= 100) {
    gpu.busy_percent = static_cast<int>(usage.graphics);
  }
  if (uint16_t id = 0; QUOTARIG_TRY(amdsmi_get_gpu_id, processor, &id)) gpu.pci_device_id = id;
  if (amdsmi::PowerCapInfo power{};
      QUOTARIG_TRY(amdsmi_get_power_cap_info, processor, 0U, &power) &&
      power.cap >= kMicrowattsPerWatt) {
    gpu.power_cap_watts = static_cast<int>(power.cap / kMicrowattsPerWatt);
  }
  constexpr uint32_t kBufferSize = sizeof gpu.compute_partition - 1;
  if (!QUOTARIG_TRY(amdsmi_get_gpu_compute_partition, processor, gpu.compute_partition,
                    kBufferSize)) {
    gpu.compute_partition[0] = '\0';
  }
  if (!QUOTARIG_TRY(amdsmi_get_gpu_memory_partition, processor, gpu.memory_partition,
                    kBufferSize)) {
    gpu.memory_partition[0] = '\0';
  }
  return gpu;
}

SmiGpu DescribeRocmSmiGpu(const Library& library, uint32_t index) {
  namespace fn = rsmi::fn;
  uint64_t id = 0;
  QUOTARIG_REQUIRE(rsmi_dev_pci_id_get, index, &id);
  const auto bits = [id](int first, uint64_t mask) {
    return static_cast<uint32_t>(id >> first & mask);
  };
  // Depending on the driver, the partition index is in the function bits or in bits 28 and up.
  SmiGpu gpu{{bits(32, UINT32_MAX), bits(8, 0xff), bits(3, 0x1f), bits(0, 7) | bits(28, 7)}};
  if (uint64_t used = 0;
      QUOTARIG_TRY(rsmi_dev_memory_usage_get, index, rsmi::MemoryType::kVram, &used)) {
    gpu.used_bytes = static_cast<int64_t>(used);
  }
  if (uint32_t busy = 0; QUOTARIG_TRY(rsmi_dev_busy_percent_get, index, &busy) && busy <= 100) {
    gpu.busy_percent = static_cast<int>(busy);
  }
  if (uint16_t device = 0; QUOTARIG_TRY(rsmi_dev_id_get, index, &device)) {
    gpu.pci_device_id = device;
  }
  if (uint64_t cap = 0;
      QUOTARIG_TRY(rsmi_dev_power_cap_get, index, 0U, &cap) && cap >= kMicrowattsPerWatt) {
    gpu.power_cap_watts = static_cast<int>(cap / kMicrowattsPerWatt);
  }
  constexpr uint32_t kBufferSize = sizeof gpu.compute_partition - 1;
  if (!QUOTARIG_TRY(rsmi_dev_compute_partition_get, index, gpu.compute_partition, kBufferSize)) {
    gpu.compute_partition[0] = '\0';
  }
  if (!QUOTARIG_TRY(rsmi_dev_memory_partition_get, index, gpu.memory_partition, kBufferSize)) {
    gpu.memory_partition[0] = '\0';
  }
  return gpu;
}

}  // namespace

void ListAmdSmiGpus(SmiResponse& response) {
  namespace fn = amdsmi::fn;
  const Library library("libamd_smi", {27, 26, 25, 24, 23});
  QUOTARIG_REQUIRE(amdsmi_init, amdsmi::kInitGpus);
  SetText(response.library, GetLibraryPath(library, "amdsmi_init"));
  amdsmi::Socket sockets[kMaxGpus];
  uint32_t socket_count = kMaxGpus;
  QUOTARIG_REQUIRE(amdsmi_get_socket_handles, &socket_count, sockets);
  for (amdsmi::Socket socket : std::span(sockets, std::min(socket_count, kMaxGpus))) {
    amdsmi::Processor processors[kMaxGpus];
    const uint32_t capacity = kMaxGpus - response.count;
    uint32_t count = capacity;
    QUOTARIG_REQUIRE(amdsmi_get_processor_handles, socket, &count, processors);
    for (amdsmi::Processor processor : std::span(processors, std::min(count, capacity))) {
      response.gpus[response.count++] = DescribeAmdSmiGpu(library, processor);
    }
  }
}

void ListRocmSmiGpus(SmiResponse& response) {
  namespace fn = rsmi::fn;
  const Library library("librocm_smi64", {1, 7, 6, 5});
  QUOTARIG_REQUIRE(rsmi_init, 0U);
  SetText(response.library, GetLibraryPath(library, "rsmi_init"));
  uint32_t count = 0;
  QUOTARIG_REQUIRE(rsmi_num_monitor_devices, &count);
  for (uint32_t index = 0; index < std::min(count, kMaxGpus); ++index) {
    response.gpus[response.count++] = DescribeRocmSmiGpu(library, index);
  }
}

#undef QUOTARIG_REQUIRE
#undef QUOTARIG_TRY

}  // namespace quotarig::gpu_query
