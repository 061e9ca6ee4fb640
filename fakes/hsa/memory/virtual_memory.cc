#include "fakes/hsa/memory/virtual_memory.h"

#include <sys/mman.h>

#include <bit>
#include <map>
#include <utility>

#include "fakes/hsa/memory/sharing.h"
#include "fakes/hsa/memory/sparse_memory.h"
#include "fakes/hsa/memory/transfers.h"

namespace quotarig::fake_hsa {
namespace {

using fakes::Range;

// The object behind a VmemHandle. While it has at most one mapping, its pages are private, which
// keeps fills and copies cheap, and are moved between `primary_address` and that mapping. Once it
// is mapped twice or exported, the pages are shared and each mapping is an alias of
// `primary_address`.
struct PhysicalAllocation {
  std::shared_ptr<Backing> backing;
  void* primary_address = nullptr;
  uint32_t type = 0;
  uint64_t reference_count = 1;  // excludes mappings
  uint64_t mapping_count = 0;
  std::optional<Range> mapped_range;  // set while the private pages are mapped
  std::optional<int32_t> segment;     // once shared

  Range pages() const { return {primary_address, backing->size}; }
};

struct Mapping {
  size_t size;
  std::shared_ptr<PhysicalAllocation> physical;
  std::map<uint64_t, hsa::Permission> access;  // by agent; stored but not enforced
};

auto& GetReservations() { return fakes::GetForkInherited<fakes::RangeTable<Range>>(); }
auto& GetPhysicalAllocations() {
  return fakes::GetForkInherited<fakes::HandleTable<PhysicalAllocation>>();
}
auto& GetMappings() { return fakes::GetForkInherited<std::map<uintptr_t, Mapping>>(); }

// Guards GetMappings() and every PhysicalAllocation.
std::mutex& GetVirtualMemoryMutex() {
  struct VirtualMemoryLock {
    std::mutex mutex;
  };
  return fakes::GetPerProcess<VirtualMemoryLock>().mutex;
}

void* MapInaccessible(void* address, size_t size, int flags) {
  return mmap(address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

bool MapAlias(const PhysicalAllocation& physical, const Range& range) {
  return mremap(physical.primary_address, 0, range.size, MREMAP_MAYMOVE | MREMAP_FIXED,
                range.base) == range.base;
}

bool MakeShared(PhysicalAllocation& physical) {
  if (physical.segment) return true;
  const std::optional<Range> mapped_range = std::exchange(physical.mapped_range, std::nullopt);
  ApplyCompletedTransfers();
  if (mapped_range) MovePages(physical.primary_address, mapped_range->base, mapped_range->size);
  physical.segment = SharePages(physical.pages());
  if (!mapped_range) return physical.segment.has_value();
  if (physical.segment) return MapAlias(physical, *mapped_range);
  MovePages(mapped_range->base, physical.primary_address, mapped_range->size);
  physical.mapped_range = mapped_range;
  return false;
}

void FreeIfUnused(PhysicalAllocation& physical) {
  if (physical.reference_count != 0 || physical.mapping_count != 0) return;
  const Range pages = physical.pages();
  ChargeHostCost(&channel::HostCosts::free);
  physical.backing.reset();
  munmap(pages.base, pages.size);
  GetPhysicalAllocations().Remove(ToAddress(&physical));
}

void Unmap(void* address) {
  const auto node = GetMappings().extract(ToAddress(address));
  const size_t size = node.mapped().size;
  PhysicalAllocation& physical = *node.mapped().physical;
  channel::PollDevice();
  RemoveBlock(address, Origin::kMapping);
  if (physical.mapped_range && physical.reference_count != 0)
    MovePages(physical.primary_address, address, size);
  physical.mapped_range.reset();
  MapInaccessible(address, size, MAP_FIXED);
  --physical.mapping_count;
  FreeIfUnused(physical);
}

bool IsWithinReservation(const Range& range) {
  const std::optional<Range> reservation = GetReservations().FindContaining(range.base);
  return reservation && reservation->Contains(range.base, range.size);
}

// `address` is only a hint.
Status ReserveAddresses(void** result, size_t size, uint64_t address, uint64_t alignment) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (result == nullptr || size == 0) return Status::kInvalidArgument;
  if (size % kGranule != 0 || (alignment != 0 && !std::has_single_bit(alignment))) {
    return Status::kOutOfResources;
  }
  const auto add_reservation = [&](char* start) {
    GetReservations().Add({start, size});
    *result = start;
    return Status::kSuccess;
  };
  if (address != 0 && address % std::max(alignment, kGranule) == 0) {
    void* hinted = MapInaccessible(reinterpret_cast<void*>(address), size, 0);
    if (ToAddress(hinted) == address) return add_reservation(static_cast<char*>(hinted));
    if (hinted != MAP_FAILED) munmap(hinted, size);
  }
  alignment = std::max(alignment, size >= kHugePage ? kHugePage : kGranule);
  if (size > SIZE_MAX - alignment) return Status::kOutOfResources;
  auto* padded = static_cast<char*>(MapInaccessible(nullptr, size + alignment, 0));
  if (padded == MAP_FAILED) return Status::kOutOfResources;
  const size_t padding = -ToAddress(padded) % alignment;
  if (padding != 0) munmap(padded, padding);
  munmap(padded + padding + size, alignment - padding);
  return add_reservation(padded + padding);
}

hsa::VmemHandle AddPhysical(const Allocation& allocation, uint32_t type) {
  const auto physical = std::make_shared<PhysicalAllocation>();
  physical->backing = allocation.backing;
  physical->primary_address = allocation.pages;
  physical->type = type;
  if (allocation.backing->ipc_handle) physical->segment = allocation.backing->ipc_handle->segment;
  return {ToAddress(GetPhysicalAllocations().Add(physical))};
}

}  // namespace

bool IsReserved(const void* pointer) {
  return GetReservations().FindContaining(pointer).has_value();
}

void FreeAllVirtualMemory() {
  const std::lock_guard lock(GetVirtualMemoryMutex());
  for (const auto& [sequence, physical] : GetPhysicalAllocations().ListByInsertionOrder()) {
    physical->reference_count = 0;
    FreeIfUnused(*physical);
  }
  while (!GetMappings().empty()) Unmap(reinterpret_cast<void*>(GetMappings().begin()->first));
  for (const auto& [sequence, range] : GetReservations().ListByInsertionOrder()) {
    GetReservations().Remove(range.base);
    munmap(range.base, range.size);
  }
}

extern "C" {

Status hsa_amd_vmem_address_reserve(void** result, size_t size, uint64_t address,
                                    uint64_t /*flags*/) {
  QUOTARIG_ENTER();
  return ReserveAddresses(result, size, address, 0);
}

Status hsa_amd_vmem_address_reserve_align(void** result, size_t size, uint64_t address,
                                          uint64_t alignment, uint64_t /*flags*/) {
  QUOTARIG_ENTER();
  return ReserveAddresses(result, size, address, alignment);
}

Status hsa_amd_vmem_address_free(void* address, size_t size) {
  QUOTARIG_ENTER();
  if (address == nullptr || size == 0) return Status::kInvalidArgument;
  const std::lock_guard lock(GetVirtualMemoryMutex());
  const std::optional<Range> range = GetReservations().FindContaining(address);
  if (!range || range->base != address) return Status::kInvalidAllocation;
  if (range->size != size) return Status::kInvalidArgument;
  const auto mapped = GetMappings().lower_bound(ToAddress(address));
  if (mapped != GetMappings().end() && mapped->first - ToAddress(address) < size) {
    return Status::kResourceFree;
  }
  GetReservations().Remove(address);
  munmap(address, size);
  return Status::kSuccess;
}

Status hsa_amd_vmem_handle_create(hsa::Pool pool_handle, size_t size, uint32_t type,
                                  uint64_t /*flags*/, hsa::VmemHandle* handle) {
  QUOTARIG_ENTER();
  const Pool* pool = FindPool(pool_handle.handle);
  if (pool == nullptr || handle == nullptr || size == 0 || size % kGranule != 0 ||
      type > hsa::kPinnedMemory) {
    return Status::kInvalidArgument;
  }
  const Allocation allocation = Allocate(*pool, size);
  if (allocation.status == Status::kSuccess) *handle = AddPhysical(allocation, type);
  return allocation.status;
}

Status hsa_amd_vmem_handle_release(hsa::VmemHandle handle) {
  QUOTARIG_ENTER();
  const std::lock_guard lock(GetVirtualMemoryMutex());
  const auto physical = GetPhysicalAllocations().Find(handle.handle);
  if (physical == nullptr || physical->reference_count == 0) return Status::kInvalidAllocation;
  --physical->reference_count;
  FreeIfUnused(*physical);
  return Status::kSuccess;
}

Status hsa_amd_vmem_retain_alloc_handle(hsa::VmemHandle* handle, void* address) {
  QUOTARIG_ENTER();
  if (handle == nullptr || address == nullptr) return Status::kInvalidArgument;
  const std::lock_guard lock(GetVirtualMemoryMutex());
  const auto found = GetMappings().find(ToAddress(address));
  if (found == GetMappings().end()) return Status::kInvalidAllocation;
  ++found->second.physical->reference_count;
  *handle = {ToAddress(found->second.physical.get())};
  return Status::kSuccess;
}

Status hsa_amd_vmem_get_alloc_properties_from_handle(hsa::VmemHandle handle, hsa::Pool* pool,
                                                     uint32_t* type) {
  QUOTARIG_ENTER();
  if (pool == nullptr || type == nullptr) return Status::kInvalidArgument;
  const std::lock_guard lock(GetVirtualMemoryMutex());
  const auto physical = GetPhysicalAllocations().Find(handle.handle);
  if (physical == nullptr) return Status::kInvalidAllocation;
  *pool = physical->backing->pool->handle();
  *type = physical->type;
  return Status::kSuccess;
}

// ROCr ignores the offset too.
Status hsa_amd_vmem_map(void* address, size_t size, size_t /*offset*/, hsa::VmemHandle handle,
                        uint64_t /*flags*/) {
  QUOTARIG_ENTER();
  const Range range{address, size};
  const std::lock_guard lock(GetVirtualMemoryMutex());
  const auto physical = GetPhysicalAllocations().Find(handle.handle);
  if (physical == nullptr || size == 0 || (ToAddress(address) | size) % kGranule != 0 ||
      !IsWithinReservation(range)) {
    return Status::kInvalidArgument;
  }
  if (size > physical->backing->size) return Status::kOutOfResources;
  if (!AddBlock({range, Origin::kMapping, physical->backing->pool}))
    return Status::kInvalidArgument;
  if (!physical->segment && !physical->mapped_range) {
    MovePages(address, physical->primary_address, size);
    physical->mapped_range = range;
  } else if (!MakeShared(*physical) || !MapAlias(*physical, range)) {
    RemoveBlock(address, Origin::kMapping);
    return Status::kOutOfResources;
  }
  ++physical->mapping_count;
  GetMappings()[ToAddress(address)] = {size, physical};
  return Status::kSuccess;
}

// ROCm 7 accepts a range of several whole mappings; ROCm 6 accepts exactly one.
Status hsa_amd_vmem_unmap(void* address, size_t size) {
  QUOTARIG_ENTER();
  if (address == nullptr || size == 0) return Status::kInvalidArgument;
  const std::lock_guard lock(GetVirtualMemoryMutex());
  std::vector<void*> starts;
  for (size_t offset = 0; offset < size;) {
    starts.push_back(static_cast<char*>(address) + offset);
    const auto found = GetMappings().find(ToAddress(starts.back()));
    if (found == GetMappings().end() && offset == 0) return Status::kInvalidAllocation;
    if (found == GetMappings().end() || found->second.size > size - offset) {
      return Status::kInvalidArgument;
    }
    offset += found->second.size;
  }
  if (starts.size() > 1 && GetRocmVersion().major < 7) return Status::kInvalidArgument;
  for (void* start : starts) Unmap(start);
  return Status::kSuccess;
}

Status hsa_amd_vmem_set_access(void* address, size_t size, const hsa::MemoryAccess* descriptors,
                               size_t count) {
  QUOTARIG_ENTER();
  if (size == 0 || descriptors == nullptr || count == 0) return Status::kInvalidArgument;
  for (size_t i = 0; i < count; ++i) {
    if (FindAgent(descriptors[i].agent_handle.handle) == nullptr) return Status::kInvalidAgent;
  }
  const std::lock_guard lock(GetVirtualMemoryMutex());
  if (!IsWithinReservation({address, size})) return Status::kInvalidArgument;
  std::vector<Mapping*> covered;
  for (size_t offset = 0; offset < size; offset += covered.back()->size) {
    const auto found = GetMappings().find(ToAddress(address) + offset);
    if (found == GetMappings().end()) return Status::kInvalidAllocation;
    covered.push_back(&found->second);
  }
  for (Mapping* mapping : covered) {
    for (size_t i = 0; i < count; ++i) {
      mapping->access[descriptors[i].agent_handle.handle] = descriptors[i].permissions;
    }
  }
  return Status::kSuccess;
}

Status hsa_amd_vmem_get_access(void* address, hsa::Permission* permission, hsa::Agent agent) {
  QUOTARIG_ENTER();
  if (address == nullptr || permission == nullptr) return Status::kInvalidArgument;
  *permission = hsa::Permission::kNone;
  const std::lock_guard lock(GetVirtualMemoryMutex());
  const std::optional<Block> block = FindBlock(address);
  if (!block || block->origin != Origin::kMapping) return Status::kInvalidAllocation;
  if (FindGpu(agent.handle) == nullptr) return Status::kInvalidAgent;
  *permission = GetMappings()[ToAddress(block->base)].access[agent.handle];
  return Status::kSuccess;
}

Status hsa_amd_vmem_export_shareable_handle(int* descriptor, hsa::VmemHandle handle,
                                            uint64_t /*flags*/) {
  QUOTARIG_ENTER();
  if (descriptor == nullptr) return Status::kInvalidArgument;
  *descriptor = -1;
  const std::lock_guard lock(GetVirtualMemoryMutex());
  const auto physical = GetPhysicalAllocations().Find(handle.handle);
  if (physical == nullptr) return Status::kInvalidAllocation;
  if (!MakeShared(*physical)) return Status::kOutOfResources;
  const Status status = ExportBacking(*physical->backing, *physical->segment);
  if (status != Status::kSuccess) return status;
  return CreateDmaBuf(*physical->backing->ipc_handle, *descriptor);
}

Status hsa_amd_vmem_import_shareable_handle(int descriptor, hsa::VmemHandle* handle) {
  QUOTARIG_ENTER();
  if (handle == nullptr) return Status::kInvalidArgument;
  const Allocation allocation = ImportDmaBuf(descriptor);
  if (allocation.status != Status::kSuccess) return Status::kIncompatibleArguments;
  *handle = AddPhysical(allocation, hsa::kPinnedMemory);
  return Status::kSuccess;
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
