#include "interposer/hooks/virtual_memory.h"

#include <optional>

namespace quotarig::hooks {

void VirtualMemoryTracker::RecordCreate(hsa::VmemHandle handle,
                                        const SharedBlockReference& reference) {
  // A reused handle means that the previous one was freed without a hook, as by hsa_shut_down.
  if (const auto stale = allocations_.Remove(handle.handle)) quota_.ReleaseReference(stale->memory);
  allocations_.Insert(handle.handle,
                      {.memory = reference, .reference_count = 1, .mapping_count = 0});
}

void VirtualMemoryTracker::RecordImport(hsa::VmemHandle handle,
                                        const SharedBlockReference& reference) {
  Allocation* allocation = allocations_.Find(handle.handle);
  // A known handle can also come with an unknown key: from a dma-buf that was exported again.
  const bool is_known =
      allocation != nullptr && (allocation->memory == reference || !reference.charge);
  if (!is_known) return RecordCreate(handle, reference);
  ++allocation->reference_count;
  quota_.ReleaseReference(reference);
}

void VirtualMemoryTracker::RecordRetain(hsa::VmemHandle handle) {
  if (Allocation* allocation = allocations_.Find(handle.handle)) ++allocation->reference_count;
}

void VirtualMemoryTracker::RecordRelease(hsa::VmemHandle handle) {
  Allocation* allocation = allocations_.Find(handle.handle);
  if (allocation == nullptr || allocation->reference_count == 0) return;
  --allocation->reference_count;
  UnchargeIfUnused(handle, *allocation);
}

void VirtualMemoryTracker::RecordMap(const void* address, size_t size, hsa::VmemHandle handle) {
  Allocation* allocation = allocations_.Find(handle.handle);
  if (allocation == nullptr) return;
  ++allocation->mapping_count;
  mappings_.Insert(reinterpret_cast<uint64_t>(address), {.handle = handle, .size = size});
}

// One call may unmap several contiguous mappings.
void VirtualMemoryTracker::RecordUnmap(const void* address, size_t size) {
  const auto start = reinterpret_cast<uint64_t>(address);
  for (size_t offset = 0; offset < size;) {
    const std::optional<Mapping> mapping = mappings_.Remove(start + offset);
    if (!mapping) return;
    offset += mapping->size;
    if (Allocation* allocation = allocations_.Find(mapping->handle.handle)) {
      --allocation->mapping_count;
      UnchargeIfUnused(mapping->handle, *allocation);
    }
  }
}

Charge* VirtualMemoryTracker::FindCharge(hsa::VmemHandle handle) {
  Allocation* allocation = allocations_.Find(handle.handle);
  return allocation != nullptr && allocation->memory.charge ? &*allocation->memory.charge : nullptr;
}

Charge* VirtualMemoryTracker::FindChargeAt(const void* address) {
  const Mapping* mapping = mappings_.Find(reinterpret_cast<uint64_t>(address));
  return mapping != nullptr ? FindCharge(mapping->handle) : nullptr;
}

void VirtualMemoryTracker::UnchargeIfUnused(hsa::VmemHandle handle, const Allocation& allocation) {
  if (allocation.reference_count != 0 || allocation.mapping_count != 0) return;
  quota_.ReleaseReference(allocation.memory);
  allocations_.Remove(handle.handle);
}

}  // namespace quotarig::hooks
