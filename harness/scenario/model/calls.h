// The runtime functions that a `call` step can invoke, with their operands and output values.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace quotarig::scenario {

// An output value of a call, which is a key of the step's `returns` table.
enum class ReturnKey : uint8_t { kTotal, kFree, kUsed, kCount, kDevice, kCus };

struct ReturnKeyInfo {
  std::string_view name;
  bool is_size;
};
inline constexpr std::array<ReturnKeyInfo, 6> kReturnKeys = {{{"total", true},
                                                              {"free", true},
                                                              {"used", true},
                                                              {"count", false},
                                                              {"device", false},
                                                              {"cus", false}}};

constexpr unsigned ToBit(ReturnKey value) { return 1U << static_cast<unsigned>(value); }

enum class Operand : uint8_t {
  kNone,
  kSize,           // requires `size`; `as` optionally names the allocated block
  kBlock,          // requires `of`, the name of a block
  kGpu,            // requires `gpu`
  kExportedBlock,  // requires `of`, a block that another process exported; the import gets that
                   // name
};

// X(enumerator, name, operand, keys of `returns`, note for the reference page)
// clang-format off
#define QUOTARIG_CALLS(X) \
  X(kInit, "hipInit", kNone, 0, "") \
  X(kGetDeviceCount, "hipGetDeviceCount", kNone, ToBit(kCount), "") \
  X(kSetDevice, "hipSetDevice", kGpu, 0, "") \
  X(kGetDevice, "hipGetDevice", kNone, ToBit(kDevice), "") \
  X(kDeviceSynchronize, "hipDeviceSynchronize", kNone, 0, "") \
  X(kDeviceReset, "hipDeviceReset", kNone, 0, "") \
  X(kGetLastError, "hipGetLastError", kNone, 0, "") \
  X(kPeekAtLastError, "hipPeekAtLastError", kNone, 0, "") \
  X(kStreamCreate, "hipStreamCreate", kNone, 0, "Creates an additional stream, which stays idle") \
  X(kStreamSynchronize, "hipStreamSynchronize", kNone, 0, "Waits for the thread's own stream") \
  X(kMemGetInfo, "hipMemGetInfo", kNone, ToBit(kTotal) | ToBit(kFree), "") \
  X(kDeviceTotalMem, "hipDeviceTotalMem", kNone, ToBit(kTotal), "") \
  X(kGetDeviceProperties, "hipGetDeviceProperties", kNone, ToBit(kTotal) | ToBit(kCus), \
    "Uses the newest struct layout that the library exports") \
  X(kGetDevicePropertiesR0000, "hipGetDevicePropertiesR0000", kNone, ToBit(kTotal) | ToBit(kCus), \
    "Uses the old struct layout, like a program built for ROCm 5") \
  X(kDeviceGetAttribute, "hipDeviceGetAttribute", kNone, ToBit(kTotal) | ToBit(kCus), \
    "HIP returns `total` as an `int`, so it is correct only below 2 GiB") \
  X(kMalloc, "hipMalloc", kSize, 0, "") \
  X(kExtMallocWithFlags, "hipExtMallocWithFlags", kSize, 0, "") \
  X(kMallocManaged, "hipMallocManaged", kSize, 0, "") \
  X(kMallocPitch, "hipMallocPitch", kSize, 0, "In whole MiB") \
  X(kMemAllocPitch, "hipMemAllocPitch", kSize, 0, "In whole MiB") \
  X(kMalloc3D, "hipMalloc3D", kSize, 0, "In whole MiB") \
  X(kFree, "hipFree", kBlock, 0, "") \
  X(kMemset, "hipMemset", kBlock, 0, "") \
  X(kHostMalloc, "hipHostMalloc", kSize, 0, "") \
  X(kHostFree, "hipHostFree", kBlock, 0, "") \
  X(kMallocArray, "hipMallocArray", kSize, 0, "In whole MiB, as are all arrays") \
  X(kMalloc3DArray, "hipMalloc3DArray", kSize, 0, "") \
  X(kFreeArray, "hipFreeArray", kBlock, 0, "") \
  X(kArrayCreate, "hipArrayCreate", kSize, 0, "") \
  X(kArray3DCreate, "hipArray3DCreate", kSize, 0, "") \
  X(kArrayDestroy, "hipArrayDestroy", kBlock, 0, "") \
  X(kMallocMipmappedArray, "hipMallocMipmappedArray", kSize, 0, "One mipmap level") \
  X(kFreeMipmappedArray, "hipFreeMipmappedArray", kBlock, 0, "") \
  X(kMipmappedArrayCreate, "hipMipmappedArrayCreate", kSize, 0, "One mipmap level") \
  X(kMipmappedArrayDestroy, "hipMipmappedArrayDestroy", kBlock, 0, "") \
  X(kMallocAsync, "hipMallocAsync", kSize, 0, \
    "On the thread's own stream. The GPU's pool releases freed blocks at the next wait") \
  X(kMallocFromPoolAsync, "hipMallocFromPoolAsync", kSize, 0, \
    "From the process's own pool, which keeps freed blocks until it is trimmed") \
  X(kFreeAsync, "hipFreeAsync", kBlock, 0, "On the thread's own stream") \
  X(kMemPoolTrimTo, "hipMemPoolTrimTo", kNone, 0, "Trims the process's own pool to 0 bytes") \
  X(kMemPoolDestroy, "hipMemPoolDestroy", kNone, 0, "Destroys the process's own pool") \
  X(kGraphAddMemAllocNode, "hipGraphAddMemAllocNode", kSize, 0, \
    "Creates a graph with only that node, launches it and waits") \
  X(kGraphAddMemFreeNode, "hipGraphAddMemFreeNode", kBlock, 0, \
    "Creates a graph with only that node, launches it and waits") \
  X(kDeviceGraphMemTrim, "hipDeviceGraphMemTrim", kNone, 0, "") \
  X(kMemCreate, "hipMemCreate", kSize, 0, "") \
  X(kMemMap, "hipMemMap", kBlock, 0, "Reserves addresses, maps the block and allows access") \
  X(kMemUnmap, "hipMemUnmap", kBlock, 0, "Also frees the addresses") \
  X(kMemRelease, "hipMemRelease", kBlock, 0, "") \
  X(kIpcGetMemHandle, "hipIpcGetMemHandle", kBlock, 0, \
    "Exports the block, under its name, to the scenario's other processes") \
  X(kIpcOpenMemHandle, "hipIpcOpenMemHandle", kExportedBlock, 0, \
    "Imports the block under the same name") \
  X(kIpcCloseMemHandle, "hipIpcCloseMemHandle", kBlock, 0, "") \
  X(kHsaPoolAllocate, "hsa_amd_memory_pool_allocate", kSize, 0, "") \
  X(kHsaPoolFree, "hsa_amd_memory_pool_free", kBlock, 0, "") \
  X(kHsaMemoryAllocate, "hsa_memory_allocate", kSize, 0, "") \
  X(kHsaMemoryFree, "hsa_memory_free", kBlock, 0, "") \
  X(kHsaHandleCreate, "hsa_amd_vmem_handle_create", kSize, 0, "") \
  X(kHsaHandleRelease, "hsa_amd_vmem_handle_release", kBlock, 0, "") \
  X(kHsaPoolGetInfo, "hsa_amd_memory_pool_get_info", kNone, ToBit(kTotal), "") \
  X(kHsaRegionGetInfo, "hsa_region_get_info", kNone, ToBit(kTotal), "") \
  X(kHsaAgentGetInfo, "hsa_agent_get_info", kNone, ToBit(kFree), "") \
  X(kRsmiTotal, "rsmi_dev_memory_total_get", kNone, ToBit(kTotal), "") \
  X(kRsmiUsage, "rsmi_dev_memory_usage_get", kNone, ToBit(kUsed), "") \
  X(kAmdsmiTotal, "amdsmi_get_gpu_memory_total", kNone, ToBit(kTotal), "") \
  X(kAmdsmiUsage, "amdsmi_get_gpu_memory_usage", kNone, ToBit(kUsed), "")
// clang-format on

enum class RuntimeFunction : uint8_t {
#define QUOTARIG_ENUMERATOR(enumerator, ...) enumerator,
  QUOTARIG_CALLS(QUOTARIG_ENUMERATOR)
#undef QUOTARIG_ENUMERATOR
};

struct CallInfo {
  std::string_view name;
  Operand operand = Operand::kNone;
  unsigned returns = 0;  // bit mask of ToBit(ReturnKey)
  std::string_view note;
};

// Indexed by RuntimeFunction.
inline constexpr auto kCalls = [] {
  using enum ReturnKey;
#define QUOTARIG_ROW(enumerator, name, operand, returns, note) \
  CallInfo{name, Operand::operand, returns, note},
  return std::array{QUOTARIG_CALLS(QUOTARIG_ROW)};
#undef QUOTARIG_ROW
}();

constexpr const CallInfo& GetInfo(RuntimeFunction call) {
  return kCalls[static_cast<size_t>(call)];
}
constexpr const ReturnKeyInfo& GetInfo(ReturnKey key) {
  return kReturnKeys[static_cast<size_t>(key)];
}

}  // namespace quotarig::scenario
