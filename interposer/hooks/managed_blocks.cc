#include "interposer/hooks/managed_blocks.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

namespace quotarig::hooks {

void ManagedBlocks::Add(const Block& block) {
  const support::Lock lock(mutex_);
  if (count_ == capacity_) {
    const size_t capacity = std::max<size_t>(256, 2 * capacity_);
    auto* blocks = support::MapProcessLocal<Block>(capacity);
    if (blocks == nullptr) return;
    std::copy_n(blocks_, capacity_, blocks);
    if (blocks_ != nullptr) munmap(blocks_, capacity_ * sizeof(Block));
    blocks_ = blocks;
    capacity_ = capacity;
  }
  Block* insertion_point = FindFirstAfter(block.start);
  std::copy_backward(insertion_point, blocks_ + count_, blocks_ + count_ + 1);
  *insertion_point = block;
  ++count_;
}

std::optional<ManagedBlocks::Block> ManagedBlocks::Remove(const void* address) {
  const support::Lock lock(mutex_);
  Block* next = FindFirstAfter(reinterpret_cast<uintptr_t>(address));
  if (next == blocks_) return std::nullopt;
  const Block block = next[-1];
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - block.start;
  if (offset / ledger::kAllocationGranularity.count() >= block.charge.pages) return std::nullopt;
  std::copy(next, blocks_ + count_, next - 1);
  --count_;
  return block;
}

void ManagedBlocks::UnchargeUnmapped(MemoryQuota& memory_quota) {
  const support::Lock lock(mutex_);
  const auto uncharge_if_unmapped = [&](const Block& block) {
    unsigned char resident = 0;
    const bool is_unmapped =
        mincore(reinterpret_cast<void*>(block.start), 1, &resident) != 0 && errno == ENOMEM;
    if (is_unmapped) memory_quota.Uncharge(block.charge);
    return is_unmapped;
  };
  count_ = std::remove_if(blocks_, blocks_ + count_, uncharge_if_unmapped) - blocks_;
}

ManagedBlocks::Block* ManagedBlocks::FindFirstAfter(uintptr_t address) const {
  return std::ranges::upper_bound(blocks_, blocks_ + count_, address, {}, &Block::start);
}

}  // namespace quotarig::hooks
