// Graph memory nodes. The virtual address is reserved when the node is created; each launch
// allocates physical memory from the device's graph pool and maps it there.
#pragma once

#include "fakes/hip/stream/operation.h"

namespace quotarig::fake_hip {

class GraphAllocation;

struct MemAllocOperation final : TypedOperation<hip::NodeType::kMemAlloc> {
  Status Run(const StreamPtr& stream) const override;

  hip::MemAllocNodeParams params{};
  std::shared_ptr<GraphAllocation> allocation;
};

struct MemFreeOperation final : TypedOperation<hip::NodeType::kMemFree> {
  Status Run(const StreamPtr& stream) const override;

  void* pointer = nullptr;
  std::shared_ptr<GraphAllocation> allocation;
};

StatusOr<MemAllocOperation> PrepareAllocation(const hip::MemAllocNodeParams& parameters);
// Fails unless `pointer` is the start of a graph allocation that has no free node yet.
StatusOr<MemFreeOperation> PrepareFree(void* pointer);

// Returns true if the `size` bytes at `start` are within one graph allocation, mapped or not.
bool IsInGraphAllocation(const void* start, size_t size);

// Synchronizes `stream` unless it is null, then unmaps `pointer` and returns its memory to the
// pool.
Status FreeGraphMemory(void* pointer, const StreamPtr& stream);

}  // namespace quotarig::fake_hip
