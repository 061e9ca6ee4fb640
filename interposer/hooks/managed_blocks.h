// Tracks the managed memory that HIP allocates with mmap, as it does wherever the driver supports
// shared virtual memory. HSA sees neither the allocation nor the free.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "interposer/hooks/quota.h"
#include "interposer/support/process_local.h"

namespace quotarig::hooks {

// Thread-safe. All zero bytes are an empty set. Store it in memory from MapProcessLocal.
class ManagedBlocks {
 public:
  struct Block {
    uintptr_t start;
    Charge charge;
  };

  bool empty() const { return count_ == 0; }

  // If the host has no memory left to record it, the block stays charged until the process ends.
  void Add(const Block& block);

  // Removes and returns the block that contains `address`: HIP 6 frees a block by any pointer into
  // it.
  std::optional<Block> Remove(const void* address);

  // Removes and uncharges the blocks that are no longer mapped.
  void UnchargeUnmapped(MemoryQuota& memory_quota);

 private:
  Block* FindFirstAfter(uintptr_t address) const;

  support::Mutex mutex_;
  Block* blocks_;  // in order of address
  size_t capacity_;
  std::atomic<size_t> count_;
};

}  // namespace quotarig::hooks
