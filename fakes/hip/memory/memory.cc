#include "fakes/hip/memory/memory.h"

#include "fakes/hip/device/device_limits.h"
#include "fakes/hip/graph/capture.h"
#include "fakes/hip/graph/graph_memory.h"
#include "fakes/hip/memory/pools.h"

namespace quotarig::fake_hip {
namespace {

constexpr unsigned kHostAllocFlags = 0x7;
constexpr unsigned kHostRegisterFlags = 0xf;

constinit std::atomic<uint64_t> allocating_device_mask = 0;

Status AllocateOnCurrentDevice(void** pointer, size_t size, MemoryKind kind, unsigned flags = 0) {
  if (size == 0) return WriteOutput(pointer, nullptr);
  return AllocateBlock(pointer,
                       {{nullptr, size}, kind, Origin::kAllocated, &GetCurrentDevice(), flags});
}

Status AllocatePitched(void** pointer, size_t* pitch, const hip::Extent& extent) {
  HIP_TRY(RejectUnsafeCallDuringCapture());
  if (pointer == nullptr || pitch == nullptr) return kErrorInvalidValue;
  if (extent.width == 0 || extent.height == 0 || extent.depth == 0)
    return WriteOutput(pointer, nullptr);
  if (extent.width > SIZE_MAX - kPitchAlignment) return kErrorInvalidValue;
  *pitch = RoundUp(extent.width, kPitchAlignment);
  size_t size = 0;
  if (__builtin_mul_overflow(*pitch, extent.height, &size) ||
      __builtin_mul_overflow(size, extent.depth, &size)) {
    return kErrorOutOfMemory;
  }
  return AllocateOnCurrentDevice(pointer, size, MemoryKind::kDevice);
}

Status AllocateHost(void** pointer, size_t size, unsigned flags) {
  constexpr unsigned kCoherenceFlags = hip::kHostMallocCoherent | hip::kHostMallocNonCoherent;
  HIP_TRY(RejectUnsafeCallDuringCapture());
  HIP_TRY(WriteOutput(pointer, nullptr));
  HIP_TRY(CheckArgument(size == 0 || (flags & kCoherenceFlags) != kCoherenceFlags));
  return AllocateOnCurrentDevice(pointer, size, MemoryKind::kHost, flags);
}

Status SynchronizeForBlock(const Block& block) {
  if (block.on_device()) return Synchronize(*block.device);
  for (const Device& device : GetPlatform().devices) {
    if (GetFaultStatus(device) == kSuccess) HIP_TRY(Synchronize(device));
  }
  return kSuccess;
}

Status FreeOutsideCapture(void* pointer) {
  HIP_TRY(RejectUnsafeCallDuringCapture());
  return FreePointer(pointer);
}

}  // namespace

fakes::RangeTable<Block>& GetBlockTable() {
  return fakes::GetForkInherited<fakes::RangeTable<Block>>();
}

Status AllocateBlock(void** pointer, Block block) {
  if (pointer == nullptr) return kErrorInvalidValue;
  allocating_device_mask |= uint64_t{1} << block.device->index;
  const Device& owner = block.on_device() ? *block.device : GetPlatform().host;
  if (block.size > owner.total_memory) return kErrorOutOfMemory;
  const bool fine = block.on_device() ? block.flags == hip::kDeviceMallocFinegrained ||
                                            block.flags == hip::kDeviceMallocUncached
                                      : (block.flags & hip::kHostMallocNonCoherent) == 0;
  *pointer = nullptr;
  if (!IsOk(hsa_amd_memory_pool_allocate(fine ? owner.fine_pool : owner.coarse_pool, block.size, 0,
                                         &block.base))) {
    HIP_TRY(GetFaultStatus(*block.device));
    return kErrorOutOfMemory;
  }
  if (GetBlockTable().Add(block)) return WriteOutput(pointer, block.base);
  // The program unmapped memory that was still registered, and the address has been reused.
  hsa_amd_memory_pool_free(block.base);
  quotarig_report_warning("memory was released without hipHostUnregister");
  return kErrorOutOfMemory;
}

Status ReleaseBlock(const Block& block) {
  if (!GetBlockTable().Remove(block.base)) return kErrorInvalidValue;
  switch (block.origin) {
    case Origin::kAllocated:
    case Origin::kPool:
    case Origin::kArray:
      hsa_amd_memory_pool_free(block.base);
      break;
    case Origin::kRegistered:
      hsa_amd_memory_unlock(block.base);
      break;
    case Origin::kMapped:
    case Origin::kGraph:
      hsa_amd_vmem_unmap(block.base, block.size);
      break;
    case Origin::kImported:
    case Origin::kVariable:
      break;
  }
  return kSuccess;
}

// As in ROCm 6.3, any pointer into a block frees it, through hipFree or hipHostFree alike.
Status FreePointer(void* pointer) {
  if (pointer == nullptr) return kSuccess;
  const std::optional<Block> block = FindBlock(pointer);
  if (!block) return kErrorInvalidValue;
  if (block->origin == Origin::kPool && IsRocmAtLeast(7)) return FreeToPool(*block, nullptr);
  HIP_TRY(SynchronizeForBlock(*block));
  switch (block->origin) {
    case Origin::kAllocated:
    case Origin::kImported:
      ReleaseIdlePoolBlocks(*block->device);
      return ReleaseBlock(*block);
    case Origin::kPool:
      return FreeToPool(*block, nullptr);
    case Origin::kGraph:
      return FreeGraphMemory(block->base, nullptr);
    default:
      return kErrorInvalidValue;
  }
}

bool HasAllocated(const Device& device) {
  return (allocating_device_mask >> device.index & 1) != 0;
}

// As in ROCm, arrays are kept, as is host memory if there are several devices.
void FreeBlocks(const Device& device) {
  for (const auto& [sequence, block] : GetBlockTable().ListByInsertionOrder()) {
    if (block.device != &device || block.origin == Origin::kArray ||
        block.origin == Origin::kVariable) {
      continue;
    }
    if (block.on_device() || GetPlatform().devices.size() == 1) ReleaseBlock(block);
  }
}

extern "C" {

Status hipMalloc(void** pointer, size_t size) {
  return RunApi([&] {
    HIP_TRY(RejectUnsafeCallDuringCapture());
    return AllocateOnCurrentDevice(pointer, size, MemoryKind::kDevice);
  });
}

Status hipExtMallocWithFlags(void** pointer, size_t size, unsigned flags) {
  return RunApi([&] {
    const bool signal = flags == hip::kMallocSignalMemory;
    HIP_TRY(CheckArgument(flags <= hip::kDeviceMallocContiguous &&
                          (!signal || size == sizeof(int64_t))));
    return AllocateOnCurrentDevice(pointer, size, signal ? MemoryKind::kHost : MemoryKind::kDevice,
                                   flags);
  });
}

Status hipMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return RunApi([&] { return AllocatePitched(pointer, pitch, {width, height, 1}); });
}

Status hipMemAllocPitch(void** pointer, size_t* pitch, size_t width, size_t height,
                        unsigned element_size) {
  return RunApi([&] {
    HIP_TRY(CheckArgument(width != 0 && height != 0 &&
                          (element_size == 4 || element_size == 8 || element_size == 16)));
    return AllocatePitched(pointer, pitch, {width, height, 1});
  });
}

Status hipMalloc3D(hip::PitchedPointer* out, hip::Extent extent) {
  return RunApi([&] {
    if (out == nullptr) return kErrorInvalidValue;
    size_t pitch = 0;
    HIP_TRY(AllocatePitched(&out->ptr, &pitch, extent));
    return WriteOutput(out, {out->ptr, pitch, extent.width, extent.height});
  });
}

// Without shared virtual memory, managed memory is pinned host memory and never migrates.
Status hipMallocManaged(void** pointer, size_t size, unsigned flags) {
  return RunApi([&] {
    HIP_TRY(RejectUnsafeCallDuringCapture());
    HIP_TRY(CheckArgument(size != 0 &&
                          (flags == hip::kMemAttachGlobal || flags == hip::kMemAttachHost)));
    HIP_TRY(WriteOutput(pointer, nullptr));
    return AllocateOnCurrentDevice(pointer, size, MemoryKind::kManaged);
  });
}

Status hipHostMalloc(void** pointer, size_t size, unsigned flags) {
  return RunApi([&] { return AllocateHost(pointer, size, flags); });
}

Status hipHostAlloc(void** pointer, size_t size, unsigned flags) {
  return RunApi([&] {
    return flags > kHostAllocFlags ? kErrorInvalidValue : AllocateHost(pointer, size, flags);
  });
}

Status hipMallocHost(void** pointer, size_t size) {
  return RunApi([&] { return AllocateHost(pointer, size, 0); });
}

Status hipMemAllocHost(void** pointer, size_t size) {
  return RunApi([&] { return AllocateHost(pointer, size, 0); });
}

Status hipFree(void* pointer) {
  return RunApi([&] { return FreeOutsideCapture(pointer); });
}

Status hipHostFree(void* pointer) {
  return RunApi([&] { return FreeOutsideCapture(pointer); });
}

Status hipFreeHost(void* pointer) {
  return RunApi([&] { return FreeOutsideCapture(pointer); });
}

Status hipHostRegister(void* pointer, size_t size, unsigned flags) {
  return RunApi([&] {
    HIP_TRY(RejectUnsafeCallDuringCapture());
    HIP_TRY(CheckArgument(pointer != nullptr && size != 0 && flags <= kHostRegisterFlags));
    if (!GetBlockTable().Add({{pointer, size},
                              MemoryKind::kHost,
                              Origin::kRegistered,
                              &GetCurrentDevice(),
                              flags})) {
      return IsRocmAtLeast(7) ? kErrorHostMemoryAlreadyRegistered : kSuccess;
    }
    void* device_pointer = nullptr;
    if (IsOk(hsa_amd_memory_lock_to_pool(pointer, size, nullptr, 0, GetPlatform().host.fine_pool, 0,
                                         &device_pointer))) {
      return kSuccess;
    }
    GetBlockTable().Remove(pointer);
    return kErrorInvalidValue;
  });
}

Status hipHostUnregister(void* pointer) {
  return RunApi([&] {
    HIP_TRY(RejectUnsafeCallDuringCapture());
    if (pointer == nullptr) return kErrorInvalidValue;
    const std::optional<Block> block = FindBlock(pointer);
    if (!block || block->origin != Origin::kRegistered) return kErrorHostMemoryNotRegistered;
    HIP_TRY(SynchronizeForBlock(*block));
    return ReleaseBlock(*block);
  });
}

Status hipMemGetInfo(size_t* free, size_t* total) {
  return RunApi([&] {
    const Device& device = GetCurrentDevice();
    if (free != nullptr) *free = GetAgentInfo<uint64_t>(device.agent, hsa::AgentInfo::kMemoryAvail);
    WriteOptionalOutput(total, device.total_memory);
    return GetFaultStatus(device);
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
