// Hooks for what HSA cannot observe: whether an allocation is the program's or internal to HIP, and
// managed memory. HIP still produces every status, so hipGetLastError needs no hook.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "abi/hip.h"
#include "interposer/hooks/hooks.h"
#include "interposer/hooks/managed_blocks.h"
#include "interposer/hooks/state.h"
#include "interposer/support/gpus.h"
#include "interposer/support/message.h"
#include "interposer/support/text.h"

namespace quotarig::hooks {
namespace {

// clang-format off
// X(name) for the functions in which every block is the program's.
#define QUOTARIG_HIP_ALLOCATORS(X) \
  X(hipMalloc) X(hipExtMallocWithFlags) X(hipMallocPitch) X(hipMemAllocPitch) X(hipMalloc3D) \
  X(hipMallocArray) X(hipMalloc3DArray) X(hipArrayCreate) X(hipArray3DCreate) \
  X(hipMallocMipmappedArray) X(hipMipmappedArrayCreate)

// For those that may also create the stream that they are given. The size is their second argument.
#define QUOTARIG_HIP_STREAM_ALLOCATORS(X) X(hipMallocAsync) X(hipMallocFromPoolAsync)

// For those that can free managed memory, which is their first argument.
#define QUOTARIG_HIP_FREES(X) X(hipFree) X(hipFreeAsync) X(hipHostFree) X(hipFreeHost)

#define QUOTARIG_HIP_USED(X) \
  QUOTARIG_HIP_ALLOCATORS(X) QUOTARIG_HIP_STREAM_ALLOCATORS(X) QUOTARIG_HIP_FREES(X) \
  X(hipMallocManaged) X(hipDeviceReset) X(hipGetDevice) X(hipMemGetInfo) X(hipDeviceGetPCIBusId)
// clang-format on

// One instance's original functions. Null where this version lacks one.
struct HipFunctions {
#define QUOTARIG_POINTER(name) hip::fn::name* name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  QUOTARIG_HIP_USED(QUOTARIG_POINTER)
#undef QUOTARIG_POINTER
};

struct ManagedMemory {
  ManagedBlocks blocks;
  // Cached by HIP instance and device ordinal.
  std::array<std::array<std::atomic<const Gpu*>, support::kMaxGpus>, kMaxHipInstances> gpus;
};

constinit std::array<HipFunctions, kMaxHipInstances> original_hip_functions;
constinit ManagedMemory* managed_memory = nullptr;  // process-local

// Some versions of HIP call their own exports. Only the outermost call sets the context.
template <typename Call>
hip::Status CallWithContext(HipCallContext& call_context, Call call) {
  if (current_hip_call != nullptr) return call();
  current_hip_call = &call_context;
  const hip::Status status = call();
  current_hip_call = nullptr;
  return status;
}

// A fallback for HIP 5.2, which does not query HSA for available memory. "0000:05:00.0" cannot
// distinguish partitions, but no GPU that it supports has any.
const Gpu* FindGpuByPciAddress(const HipFunctions& original_hip, int device) {
  char characters[32] = {};
  if (original_hip.hipDeviceGetPCIBusId(characters, sizeof(characters) - 1, device) !=
      hip::Status::kSuccess) {
    return nullptr;
  }
  const std::optional<uint64_t> bdf_id = support::ParsePciBusId(characters);
  if (!bdf_id) return nullptr;
  const uint64_t address = MakePciAddress(*bdf_id >> 32, static_cast<uint32_t>(*bdf_id));
  for (const Gpu& gpu : topology.gpus()) {
    if (gpu.pci_address >> 3 == address >> 3) return &gpu;
  }
  return nullptr;
}

// HIP has its own device ordinals, so this observes which agent hipMemGetInfo queries.
const Gpu* FindGpuForDevice(size_t instance_index, int device) {
  const HipFunctions& original_hip = original_hip_functions[instance_index];
  std::atomic<const Gpu*>& cached_gpu =
      managed_memory->gpus[instance_index][static_cast<size_t>(device) % support::kMaxGpus];
  if (cached_gpu != nullptr) return cached_gpu;
  HipCallContext call_context;
  size_t free = 0;
  size_t total = 0;
  CallWithContext(call_context, [&] { return original_hip.hipMemGetInfo(&free, &total); });
  return cached_gpu = call_context.queried_gpu != nullptr
                          ? call_context.queried_gpu
                          : FindGpuByPciAddress(original_hip, device);
}

// Makes HIP itself fail, with a size that exceeds any address space. It then validates the
// arguments in its own order, and records the last error as its version does.
hip::Status RejectManagedAllocation(const HipFunctions& original_hip, void** pointer,
                                    unsigned flags) {
  const hip::Status status = original_hip.hipMallocManaged(pointer, size_t{1} << 60, flags);
  if (status == hip::Status::kErrorOutOfMemory) *pointer = nullptr;
  return status;
}

template <size_t kInstance>
hip::Status MallocManaged(void** pointer, size_t size, unsigned flags) {
  const HipFunctions& original_hip = original_hip_functions[kInstance];
  const auto allocate = [&] { return original_hip.hipMallocManaged(pointer, size, flags); };
  int device = 0;
  if (current_hip_call != nullptr || pointer == nullptr || size == 0 ||
      original_hip.hipGetDevice(&device) != hip::Status::kSuccess ||
      std::ranges::none_of(topology.gpus(), &DeviceLimit::is_limited, &Gpu::device_limit)) {
    return allocate();
  }
  const Gpu* gpu = FindGpuForDevice(kInstance, device);
  if (gpu == nullptr) {
    support::PrintError({support::FixedString("hipMallocManaged fails: no GPU matches HIP device ",
                                              static_cast<uint64_t>(device))
                             .c_str()});
    return RejectManagedAllocation(original_hip, pointer, flags);
  }
  HipCallContext call_context{.size = size};
  if (gpu->device_limit.is_limited &&
      quota.TryCharge(gpu->device_limit, Bytes(size), call_context.precharge.emplace()) !=
          hsa::Status::kSuccess) {
    return RejectManagedAllocation(original_hip, pointer, flags);
  }
  const hip::Status status = CallWithContext(call_context, allocate);
  if (!call_context.precharge) return status;
  if (status == hip::Status::kSuccess) {
    managed_memory->blocks.Add({reinterpret_cast<uintptr_t>(*pointer), *call_context.precharge});
  } else {
    quota.Uncharge(*call_context.precharge);
  }
  return status;
}

// Whether a reset frees managed memory depends on the version and on the number of GPUs.
template <size_t kInstance>
hip::Status ResetDevice() {
  const hip::Status status = original_hip_functions[kInstance].hipDeviceReset();
  managed_memory->blocks.UnchargeUnmapped(quota);
  return status;
}

// Generic hooks. `Arguments` is deduced from the signature of the hooked function.
template <size_t kInstance, auto kFunction, typename... Arguments>
hip::Status InterceptAllocation(Arguments... arguments) {
  HipCallContext call_context;
  return CallWithContext(
      call_context, [&] { return (original_hip_functions[kInstance].*kFunction)(arguments...); });
}

template <size_t kInstance, auto kFunction, typename... Arguments>
hip::Status InterceptStreamAllocation(void** pointer, size_t size, Arguments... arguments) {
  HipCallContext call_context{.size = size};
  return CallWithContext(call_context, [&] {
    return (original_hip_functions[kInstance].*kFunction)(pointer, size, arguments...);
  });
}

template <size_t kInstance, auto kFunction, typename... Arguments>
hip::Status InterceptFree(void* pointer, Arguments... arguments) {
  if (managed_memory->blocks.empty())
    return (original_hip_functions[kInstance].*kFunction)(pointer, arguments...);
  // Removed first: after the free, another thread may be given the same address.
  const std::optional<ManagedBlocks::Block> block = managed_memory->blocks.Remove(pointer);
  const hip::Status status = (original_hip_functions[kInstance].*kFunction)(pointer, arguments...);
  if (block && status == hip::Status::kSuccess) quota.Uncharge(block->charge);
  if (block && status != hip::Status::kSuccess) managed_memory->blocks.Add(*block);
  return status;
}

template <size_t kInstance>
bool InstallHipHooks(const SymbolTable& library) {
  HipFunctions& original_hip = original_hip_functions[kInstance];
  bool hooked = true;

#define QUOTARIG_FIND_HIP(name) library.Find(#name, original_hip.name);
#define QUOTARIG_REDIRECT_HIP(name, ...) \
  hooked &= library.Redirect<hip::fn::name>(#name, __VA_ARGS__);
#define QUOTARIG_ALLOCATOR(name) \
  QUOTARIG_REDIRECT_HIP(name, InterceptAllocation<kInstance, &HipFunctions::name>)
#define QUOTARIG_STREAM_ALLOCATOR(name) \
  QUOTARIG_REDIRECT_HIP(name, InterceptStreamAllocation<kInstance, &HipFunctions::name>)
#define QUOTARIG_FREE(name) \
  QUOTARIG_REDIRECT_HIP(name, InterceptFree<kInstance, &HipFunctions::name>)
  QUOTARIG_HIP_USED(QUOTARIG_FIND_HIP)
  QUOTARIG_HIP_ALLOCATORS(QUOTARIG_ALLOCATOR)
  QUOTARIG_HIP_STREAM_ALLOCATORS(QUOTARIG_STREAM_ALLOCATOR)
  QUOTARIG_HIP_FREES(QUOTARIG_FREE)
  QUOTARIG_REDIRECT_HIP(hipMallocManaged, MallocManaged<kInstance>)
  QUOTARIG_REDIRECT_HIP(hipDeviceReset, ResetDevice<kInstance>)
  return hooked;
}

}  // namespace

bool HookHip(const SymbolTable& library, size_t instance_index) {
  if (managed_memory == nullptr) managed_memory = support::MapProcessLocal<ManagedMemory>();
  if (managed_memory == nullptr) return false;
  for (std::atomic<const Gpu*>& gpu : managed_memory->gpus[instance_index]) gpu = nullptr;
  constexpr std::array<bool (*)(const SymbolTable&), kMaxHipInstances> kInstallers = {
      InstallHipHooks<0>, InstallHipHooks<1>, InstallHipHooks<2>, InstallHipHooks<3>};
  return kInstallers[instance_index](library);
}

}  // namespace quotarig::hooks
