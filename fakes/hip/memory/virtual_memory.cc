#include "fakes/hip/memory/virtual_memory.h"

#include <atomic>
#include <bit>

#include "fakes/hip/stream/streams.h"

namespace quotarig::fake_hip {
namespace {

// HIP's size check is less strict than HSA's.
constexpr size_t kSizeGranularity = 256;
// Smaller values are file descriptors; larger values are addresses.
constexpr uintptr_t kMaxDescriptor = 1 << 20;

// As in ROCm, HSA's handle is released once: when the last reference and mapping have gone.
struct PhysicalAllocation {
  PhysicalAllocation(hsa::VmemHandle memory, const Device& owner,
                     const hip::MemAllocationProp& requested)
      : handle(memory), device(&owner), properties(requested) {}
  PhysicalAllocation(const PhysicalAllocation&) = delete;
  PhysicalAllocation& operator=(const PhysicalAllocation&) = delete;
  ~PhysicalAllocation() { hsa_amd_vmem_handle_release(handle); }

  hsa::VmemHandle handle;
  const Device* device;
  hip::MemAllocationProp properties;
  std::atomic<int> references = 1;  // held by the program; the handle is valid while nonzero
};

auto& GetPhysicalAllocationTable() {
  return fakes::GetForkInherited<fakes::HandleTable<PhysicalAllocation>>();
}
auto& GetReservationTable() { return fakes::GetForkInherited<fakes::RangeTable<fakes::Range>>(); }

// The layout changed between ROCm 5.2 and 5.7. The offset of a valid `type` identifies it.
std::atomic<bool> saw_newer_properties = false;

hip::MemAllocationProp ReadProperties(const hip::MemAllocationProp* properties) {
  if (properties == nullptr) return {};
  if (GetSonameMajor() >= 6) return *properties;
  const auto& old = *reinterpret_cast<const hip::MemAllocationProp5*>(properties);
  if (old.type != hip::kMemAllocationPinned && properties->type == hip::kMemAllocationPinned) {
    saw_newer_properties = true;
    return *properties;
  }
  return {old.type, old.requestedHandleType, old.location, old.win32HandleMetaData};
}

Status WriteProperties(hip::MemAllocationProp* out, const hip::MemAllocationProp& properties) {
  if (GetSonameMajor() >= 6 || saw_newer_properties) return WriteOutput(out, properties);
  return WriteOutput(reinterpret_cast<hip::MemAllocationProp5*>(out),
                     {0, properties.location, properties.requestedHandleType, properties.type});
}

const Device* FindAllocationDevice(const hip::MemAllocationProp& properties) {
  return properties.type == hip::kMemAllocationPinned ? FindDevice(properties.location) : nullptr;
}

template <typename Body>
Status RunPhysicalAllocationApi(hip::MemHandle handle, Body body,
                                const char* function = __builtin_FUNCTION()) {
  return RunApi(
      [&] {
        const std::shared_ptr<PhysicalAllocation> physical =
            GetPhysicalAllocationTable().Find(ToAddress(handle));
        return physical == nullptr ? kErrorInvalidValue : body(physical);
      },
      function);
}

std::optional<Block> FindMapping(const void* pointer) {
  std::optional<Block> block = FindBlock(pointer);
  return block && block->origin == Origin::kMapped ? block : std::nullopt;
}

}  // namespace

bool MapBlock(const Block& block, hsa::VmemHandle handle) {
  if (!IsOk(hsa_amd_vmem_map(block.base, block.size, 0, handle, 0))) return false;
  if (GetBlockTable().Add(block)) return true;
  hsa_amd_vmem_unmap(block.base, block.size);
  return false;
}

void ReleasePhysicalMemory(const Device& device) {
  for (const auto& [sequence, physical] : GetPhysicalAllocationTable().ListByInsertionOrder()) {
    if (physical->device == &device) GetPhysicalAllocationTable().Remove(ToAddress(physical.get()));
  }
}

extern "C" {

Status hipMemGetAllocationGranularity(size_t* granularity, const hip::MemAllocationProp* properties,
                                      int option) {
  return RunApi([&] {
    HIP_TRY(CheckArgument(FindAllocationDevice(ReadProperties(properties)) &&
                          (option == 0 || option == 1)));
    return WriteOutput(granularity, kMappingGranularity);
  });
}

Status hipMemAddressReserve(void** pointer, size_t size, size_t alignment, void* address_hint,
                            unsigned long long flags) {
  return RunApi([&] {
    if (pointer == nullptr || flags != 0) return kErrorInvalidValue;
    if (size == 0 || size % kMappingGranularity != 0 || std::popcount(alignment) > 1) {
      return kErrorOutOfMemory;
    }
    *pointer = nullptr;
    if (!IsOk(hsa_amd_vmem_address_reserve_align(pointer, size, ToAddress(address_hint), alignment,
                                                 0))) {
      return kErrorOutOfMemory;
    }
    GetReservationTable().Add({*pointer, size});
    return kSuccess;
  });
}

Status hipMemAddressFree(void* pointer, size_t size) {
  return RunApi([&] {
    const std::optional<fakes::Range> range = GetReservationTable().FindContaining(pointer);
    if (size == 0 || !range || range->base != pointer) return kErrorInvalidValue;
    if (!IsOk(hsa_amd_vmem_address_free(pointer, range->size))) return kErrorUnknown;
    GetReservationTable().Remove(pointer);
    return kSuccess;
  });
}

Status hipMemCreate(hip::MemHandle* handle, size_t size, const hip::MemAllocationProp* requested,
                    unsigned long long flags) {
  return RunApi([&] {
    const hip::MemAllocationProp properties = ReadProperties(requested);
    const Device* device = FindAllocationDevice(properties);
    if (handle == nullptr || size == 0 || flags != 0 || !device) return kErrorInvalidValue;
    if ((properties.requestedHandleType & ~hip::kMemHandlePosixFileDescriptor) != 0) {
      return kErrorNotSupported;
    }
    if (size > device->total_memory) return kErrorOutOfMemory;
    HIP_TRY(CheckArgument(size % kSizeGranularity == 0));
    hsa::VmemHandle memory{};
    if (!IsOk(hsa_amd_vmem_handle_create(device->coarse_pool, size, hsa::kPinnedMemory, 0,
                                         &memory))) {
      return kErrorOutOfMemory;
    }
    return WriteHandle(handle,
                       GetPhysicalAllocationTable().Add(
                           std::make_shared<PhysicalAllocation>(memory, *device, properties)));
  });
}

Status hipMemRelease(hip::MemHandle handle) {
  return RunPhysicalAllocationApi(handle, [&](const std::shared_ptr<PhysicalAllocation>& physical) {
    if (--physical->references == 0) GetPhysicalAllocationTable().Remove(ToAddress(handle));
    return kSuccess;
  });
}

Status hipMemRetainAllocationHandle(hip::MemHandle* handle, void* pointer) {
  return RunApi([&] {
    const std::optional<Block> block = FindMapping(pointer);
    if (handle == nullptr || !block) return kErrorInvalidValue;
    const auto physical = std::static_pointer_cast<PhysicalAllocation>(block->backing);
    if (physical->references++ == 0) GetPhysicalAllocationTable().Add(physical);
    return WriteHandle(handle, physical.get());
  });
}

Status hipMemGetAllocationPropertiesFromHandle(hip::MemAllocationProp* out, hip::MemHandle handle) {
  return RunPhysicalAllocationApi(handle, [&](const std::shared_ptr<PhysicalAllocation>& physical) {
    return WriteProperties(out, physical->properties);
  });
}

Status hipMemMap(void* pointer, size_t size, size_t offset, hip::MemHandle handle,
                 unsigned long long flags) {
  return RunPhysicalAllocationApi(handle, [&](const std::shared_ptr<PhysicalAllocation>& physical) {
    const Block block{{pointer, size}, MemoryKind::kDevice, Origin::kMapped, physical->device, 0,
                      physical};
    return CheckArgument(size != 0 && offset == 0 && flags == 0 &&
                         MapBlock(block, physical->handle));
  });
}

Status hipMemUnmap(void* pointer, size_t size) {
  return RunApi([&] {
    std::vector<Block> blocks;
    for (size_t offset = 0; offset < size; offset += blocks.back().size) {
      const std::optional<Block> block = FindMapping(AddOffset(pointer, offset));
      if (!block || block->base != AddOffset(pointer, offset) || block->size > size - offset) {
        return kErrorInvalidValue;
      }
      blocks.push_back(*block);
    }
    for (const Block& block : blocks) {
      HIP_TRY(Synchronize(*GetNullStream(*block.device)));
      HIP_TRY(ReleaseBlock(block));
    }
    return CheckArgument(size != 0);
  });
}

Status hipMemSetAccess(void* pointer, size_t size, const hip::MemAccessDesc* list, size_t count) {
  return RunApi([&] {
    if (pointer == nullptr || size == 0 || list == nullptr || count == 0) return kErrorInvalidValue;
    for (size_t i = 0; i < count; ++i) {
      const Device* device = FindDevice(list[i].location.id);
      if (device == nullptr) return kErrorInvalidValue;
      const hsa::MemoryAccess access{static_cast<hsa::Permission>(list[i].flags), device->agent};
      HIP_TRY(CheckArgument(IsOk(hsa_amd_vmem_set_access(pointer, size, &access, 1))));
    }
    return kSuccess;
  });
}

Status hipMemGetAccess(unsigned long long* flags, const hip::MemLocation* location, void* pointer) {
  return RunApi([&] {
    const Device* device = location == nullptr ? nullptr : FindDevice(*location);
    const std::optional<Block> block = FindMapping(pointer);
    hsa::Permission permission{};
    if (!device || !block ||
        !IsOk(hsa_amd_vmem_get_access(block->base, &permission, device->agent))) {
      return kErrorInvalidValue;
    }
    return WriteOutput(flags, static_cast<unsigned>(permission));
  });
}

Status hipMemExportToShareableHandle(void* out, hip::MemHandle handle, int type,
                                     unsigned long long flags) {
  return RunPhysicalAllocationApi(handle, [&](const std::shared_ptr<PhysicalAllocation>& physical) {
    return CheckArgument(
        out != nullptr && flags == 0 && type == physical->properties.requestedHandleType &&
        IsOk(hsa_amd_vmem_export_shareable_handle(static_cast<int*>(out), physical->handle, 0)));
  });
}

// ROCm 6 passes the descriptor's address in `shared`; later releases pass the descriptor's value.
Status hipMemImportFromShareableHandle(hip::MemHandle* handle, void* shared, int type) {
  return RunApi([&] {
    if (handle == nullptr || shared == nullptr) return kErrorInvalidValue;
    const int fd = ToAddress(shared) < kMaxDescriptor ? static_cast<int>(ToAddress(shared))
                                                      : *static_cast<const int*>(shared);
    hsa::VmemHandle memory{};
    HIP_TRY(CheckArgument(IsOk(hsa_amd_vmem_import_shareable_handle(fd, &memory))));
    const Device& device = GetCurrentDevice();
    const hip::MemAllocationProp properties{
        hip::kMemAllocationPinned, type, {hip::kMemLocationDevice, device.index}};
    return WriteHandle(handle,
                       GetPhysicalAllocationTable().Add(
                           std::make_shared<PhysicalAllocation>(memory, device, properties)));
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
