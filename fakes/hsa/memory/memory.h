// The memory that the runtime has allocated or mapped for this process.
#pragma once

#include <memory>
#include <optional>

#include "fakes/hsa/agent/topology.h"

namespace quotarig::fake_hsa {

constexpr size_t RoundUpToGranule(size_t size) {
  return (size + kGranule - 1) / kGranule * kGranule;
}

// What another process needs to import a Backing.
struct IpcHandle {
  uint64_t export_id;  // from kExportBlock
  uint64_t size;
  int32_t segment;
  uint32_t pool_flags;
  uint64_t checksum;
};

// An allocation from a pool, independent of where it is mapped. The device charges it until this
// object is destroyed.
struct Backing {
  const Pool* pool;
  size_t size;
  std::optional<uint64_t> block_id;     // set for device memory
  std::optional<IpcHandle> ipc_handle;  // set once exported or imported
  uint32_t generation = fakes::GetForkGeneration();

  Backing(const Pool& from, size_t bytes) : pool(&from), size(bytes) {}
  Backing(const Backing&) = delete;
  Backing& operator=(const Backing&) = delete;
  ~Backing();
};

// Zeroed pages and the Backing that accounts for them, both set only if `status` is kSuccess. The
// caller unmaps `pages`.
struct Allocation {
  Status status;
  void* pages = nullptr;
  std::shared_ptr<Backing> backing;
};
Allocation Allocate(const Pool& pool, size_t size);

enum class Origin : uint8_t { kPool, kIpc, kInterop, kMapping, kLoader };

// `size` is the requested size, before rounding to granules.
struct Block : fakes::Range {
  Origin origin;
  const Pool* pool;
  std::shared_ptr<Backing> backing;  // null for kMapping and kLoader

  fakes::Range pages() const { return {base, RoundUpToGranule(size)}; }
};

// Returns false if `block` overlaps an existing block.
bool AddBlock(const Block& block);
std::optional<Block> FindBlock(const void* pointer);

// Unregisters the block at `base`, releases its backing and discards pending transfers that use it.
// Returns its pages, still mapped, or nullopt if no block with `origin` starts at `base`.
std::optional<fakes::Range> RemoveBlock(const void* base, Origin origin);

// Like RemoveBlock, but also unmaps the pages. Returns false if there is no such block.
bool FreeBlock(const void* base, Origin origin);

// Frees all blocks that were allocated from pools or imported from other processes.
void FreeAllBlocks();

}  // namespace quotarig::fake_hsa
