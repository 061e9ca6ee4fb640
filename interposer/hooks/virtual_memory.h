// Uncharges the memory of a vmem handle once every reference to the handle is released and every
// mapping is unmapped. Programs often release the handle immediately after mapping it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "abi/hsa.h"
#include "interposer/hooks/quota.h"
#include "interposer/support/handle_table.h"

namespace quotarig::hooks {

// Each Record method is called after the corresponding runtime call has succeeded. Unknown handles
// are ignored. Not thread-safe.
class VirtualMemoryTracker {
 public:
  constexpr explicit VirtualMemoryTracker(MemoryQuota& memory_quota) : quota_(memory_quota) {}

  void RecordCreate(hsa::VmemHandle handle, const SharedBlockReference& reference);
  // Takes ownership of `reference`. The runtime may return a handle that the process already has.
  void RecordImport(hsa::VmemHandle handle, const SharedBlockReference& reference);
  void RecordRetain(hsa::VmemHandle handle);
  void RecordRelease(hsa::VmemHandle handle);
  void RecordMap(const void* address, size_t size, hsa::VmemHandle handle);
  void RecordUnmap(const void* address, size_t size);

  // Null if the memory is not charged to this container. `address` is the start of a mapping.
  Charge* FindCharge(hsa::VmemHandle handle);
  Charge* FindChargeAt(const void* address);

 private:
  struct Allocation {
    SharedBlockReference memory;
    uint32_t reference_count;
    uint32_t mapping_count;
  };
  struct Mapping {
    hsa::VmemHandle handle;
    size_t size;
  };

  void UnchargeIfUnused(hsa::VmemHandle handle, const Allocation& allocation);

  MemoryQuota& quota_;
  // If an insertion fails for lack of host memory, the memory stays charged until the process ends.
  support::HandleTable<Allocation> allocations_;
  support::HandleTable<Mapping> mappings_;
};

}  // namespace quotarig::hooks
