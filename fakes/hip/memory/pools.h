// Stream-ordered memory pools, with ROCm's rules for reusing and releasing freed blocks. A block is
// one HSA allocation and keeps the size of the request that created it.
#pragma once

#include <map>
#include <memory>

#include "fakes/hip/memory/memory.h"
#include "fakes/hip/stream/streams.h"

namespace quotarig::fake_hip {

// Every method REQUIRES a PoolLock.
class MemoryPool {
 public:
  enum class BlockKind {
    kAddress,         // a block handle is the address of a registered Block
    kPhysicalHandle,  // a block handle is an HSA virtual memory handle, which a graph maps
  };

  MemoryPool(const Device& device, BlockKind block_kind, const hip::MemPoolProps& properties = {})
      : device_(&device), block_kind_(block_kind), properties_(properties) {}

  const Device& device() const { return *device_; }
  const hip::MemPoolProps& properties() const { return properties_; }
  bool IsAllocated(uintptr_t block_handle) const { return busy_.contains(block_handle); }
  bool empty() const { return busy_.empty() && idle_.empty(); }

  // Returns the handle of a block of at least `size` bytes, or 0 if out of memory.
  uintptr_t Allocate(size_t size, const Stream& stream);
  // Frees the block in the order of `stream`, or immediately if `stream` is null. REQUIRES:
  // IsAllocated(block_handle).
  Status Free(uintptr_t block_handle, const StreamPtr& stream);

  // Releases idle blocks to HSA, smallest first, until at most `min_bytes_to_keep` bytes are idle.
  // As in ROCm, allocated blocks do not count towards that amount.
  // Blocks that pending work still uses are skipped, or waited for if `wait` is true.
  void Trim(size_t min_bytes_to_keep, bool wait = false);
  void TrimToThreshold() { Trim(release_threshold_); }
  // If more than half of the pool is idle, releases idle blocks regardless of the release
  // threshold. ROCm does this on every free.
  void ReleaseIdleBlocks();
  // Releases all blocks, including allocated ones. REQUIRES: the device is idle.
  void Clear();

  // Lets `waiter`, which now waits for `stream`, reuse the blocks that `stream` may reuse.
  void AddStreamDependency(const Stream& stream, const Stream& waiter);

  Status GetAttribute(hip::PoolAttribute attribute, void* value) const;
  Status SetAttribute(hip::PoolAttribute attribute, const void* value);

  std::map<int, int> access;  // flags by device index; stored only for reading back
  bool destroyed = false;     // the pool persists until all its blocks are freed

 private:
  struct IdleBlock {
    uintptr_t block_handle;
    CompletionPtr free_marker;           // null if no work was using it
    std::vector<uint64_t> safe_streams;  // ids of streams that need not wait for `free_marker`
  };
  struct BusyBlock {
    size_t size;
    std::vector<uint64_t> safe_streams;
  };

  uintptr_t AllocateFromHsa(size_t size) const;
  void ReleaseToHsa(uintptr_t block_handle) const;

  const Device* device_;
  BlockKind block_kind_;
  hip::MemPoolProps properties_;
  std::multimap<size_t, IdleBlock> idle_;  // by size, then age
  std::map<uintptr_t, BusyBlock> busy_;
  size_t idle_bytes_ = 0;
  size_t busy_bytes_ = 0;
  size_t busy_peak_ = 0;
  size_t reserved_peak_ = 0;
  size_t release_threshold_ = 0;
  int reuse_rules_[3] = {1, 1, 1};  // in the order of their attributes
};

using PoolPtr = std::shared_ptr<MemoryPool>;
using PoolLock = SubsystemLock<MemoryPool>;

struct DevicePools {
  PoolPtr default_pool, current, graph_pool;
  std::vector<PoolPtr> all;  // oldest first
};

// REQUIRES: a PoolLock.
DevicePools& GetDevicePools(const Device& device);

// The functions below acquire the PoolLock themselves.

// Trims each pool of `device` to its release threshold, as a synchronization does.
void ReleaseFreedMemory(const Device& device);
void ReleaseIdlePoolBlocks(const Device& device);
void RecordStreamDependency(const Stream& stream, const Stream& waiter);

// Fails if `block` is not allocated from any pool.
Status FreeToPool(const Block& block, const StreamPtr& stream);

// REQUIRES: the device is idle.
void DestroyPools(const Device& device);

}  // namespace quotarig::fake_hip
