// The memory that HIP has allocated, mapped or pinned for the program.
#pragma once

#include <optional>

#include "fakes/hip/core/api.h"

namespace quotarig::fake_hip {

enum class MemoryKind { kDevice, kHost, kManaged };

// How a block was created, which determines how it may be freed.
enum class Origin { kAllocated, kRegistered, kPool, kArray, kImported, kMapped, kGraph, kVariable };

struct Advice : fakes::Range {
  hip::RangeAttribute attribute;
  int device;  // the accessing device, for kAccessedBy
  int value;
};

// Attributes that the program sets after allocation. Guarded by the handle table mutex.
struct MemoryAttributes {
  bool synchronous = false;
  std::vector<Advice> advice;  // oldest first
};

struct Block : fakes::Range {
  MemoryKind kind = MemoryKind::kDevice;
  Origin origin = Origin::kAllocated;
  const Device* device = nullptr;  // for host memory, the current device at allocation
  unsigned flags = 0;
  std::shared_ptr<void> backing;  // releases the memory when the last copy is destroyed
  uint64_t id = GenerateId();
  std::shared_ptr<MemoryAttributes> attributes = std::make_shared<MemoryAttributes>();

  bool on_device() const { return kind == MemoryKind::kDevice; }
};

fakes::RangeTable<Block>& GetBlockTable();

// Returns the block that contains `pointer`, or nullopt for pageable host memory.
inline std::optional<Block> FindBlock(const void* pointer) {
  return GetBlockTable().FindContaining(pointer);
}

// Allocates `block.size` bytes from HSA and registers the block. Leaves `*pointer` unchanged if the
// size exceeds the total memory.
Status AllocateBlock(void** pointer, Block block);

// Unregisters and releases `block`. Fails if another thread has already released it.
Status ReleaseBlock(const Block& block);

// Implements hipFree.
Status FreePointer(void* pointer);

bool HasAllocated(const Device& device);

// Frees the blocks that hipDeviceReset frees. REQUIRES: `device` is idle.
void FreeBlocks(const Device& device);

inline size_t RoundUp(size_t size, size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

inline std::byte* AddOffset(const void* pointer, size_t bytes) {
  return reinterpret_cast<std::byte*>(ToAddress(pointer) + bytes);
}

}  // namespace quotarig::fake_hip
