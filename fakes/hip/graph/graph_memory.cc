#include "fakes/hip/graph/graph_memory.h"

#include "fakes/hip/memory/pools.h"
#include "fakes/hip/memory/virtual_memory.h"

namespace quotarig::fake_hip {

// A reserved address range. While it is mapped its Block holds a reference, so that the memory can
// outlive the graph.
class GraphAllocation : public fakes::Range {
 public:
  GraphAllocation(const fakes::Range& range, const Device& owner) : Range(range), device(&owner) {}
  GraphAllocation(const GraphAllocation&) = delete;
  GraphAllocation& operator=(const GraphAllocation&) = delete;
  ~GraphAllocation();

  const Device* device;
  uintptr_t block_handle = 0;  // guarded by the PoolLock
  std::atomic<bool> has_free_node = false;
};

namespace {

struct GraphAllocationEntry : fakes::Range {
  std::weak_ptr<GraphAllocation> allocation;
};

auto& GetGraphAllocationTable() {
  return fakes::GetForkInherited<fakes::RangeTable<GraphAllocationEntry>>();
}

Status AccessGraphPoolAttribute(const Device& device, hip::GraphMemAttribute attribute, void* value,
                                bool set) {
  using hip::PoolAttribute;
  constexpr PoolAttribute kPoolAttributes[] = {
      PoolAttribute::kUsedMemCurrent, PoolAttribute::kUsedMemHigh,
      PoolAttribute::kReservedMemCurrent, PoolAttribute::kReservedMemHigh};
  const auto index = static_cast<size_t>(attribute);
  if (index >= std::size(kPoolAttributes)) return kErrorInvalidValue;
  const PoolLock lock;
  MemoryPool& pool = *GetDevicePools(device).graph_pool;
  return set ? pool.SetAttribute(kPoolAttributes[index], value)
             : pool.GetAttribute(kPoolAttributes[index], value);
}

}  // namespace

GraphAllocation::~GraphAllocation() {
  GetGraphAllocationTable().Remove(base);
  hsa_amd_vmem_address_free(base, size);
}

StatusOr<MemAllocOperation> PrepareAllocation(const hip::MemAllocNodeParams& parameters) {
  const Device* device = FindDevice(parameters.poolProps.location);
  if (device == nullptr || parameters.bytesize == 0 ||
      parameters.poolProps.allocType != hip::kMemAllocationPinned) {
    return kErrorInvalidValue;
  }
  fakes::Range range{nullptr, RoundUp(parameters.bytesize, kMappingGranularity)};
  if (!IsOk(hsa_amd_vmem_address_reserve(&range.base, range.size, 0, 0))) return kErrorOutOfMemory;
  MemAllocOperation operation;
  operation.params = parameters;
  operation.params.dptr = range.base;
  operation.allocation = std::make_shared<GraphAllocation>(range, *device);
  GetGraphAllocationTable().Add({range, operation.allocation});
  return operation;
}

StatusOr<MemFreeOperation> PrepareFree(void* pointer) {
  const std::optional<GraphAllocationEntry> entry =
      GetGraphAllocationTable().FindContaining(pointer);
  MemFreeOperation operation;
  operation.pointer = pointer;
  if (entry && entry->base == pointer) operation.allocation = entry->allocation.lock();
  if (!operation.allocation || operation.allocation->has_free_node.exchange(true))
    return kErrorInvalidValue;
  return operation;
}

bool IsInGraphAllocation(const void* start, size_t size) {
  const std::optional<GraphAllocationEntry> entry = GetGraphAllocationTable().FindContaining(start);
  return entry && entry->Contains(start, size);
}

Status MemAllocOperation::Run(const StreamPtr& stream) const {
  const PoolLock lock;
  MemoryPool& pool = *GetDevicePools(*allocation->device).graph_pool;
  const uintptr_t block_handle = pool.Allocate(allocation->size, *stream);
  if (block_handle == 0) {
    quotarig_report_warning(
        "a graph memory node failed to allocate at launch; as in ROCm, hipGraphLaunch reports no "
        "error");
    return GetFaultStatus(*allocation->device);
  }
  if (!MapBlock(
          {*allocation, MemoryKind::kDevice, Origin::kGraph, allocation->device, 0, allocation},
          {block_handle})) {
    pool.Free(block_handle, nullptr);
    return kErrorInvalidValue;
  }
  allocation->block_handle = block_handle;
  for (const Device& device : GetPlatform().devices) {
    const hsa::MemoryAccess access{hsa::Permission::kReadWrite, device.agent};
    hsa_amd_vmem_set_access(allocation->base, allocation->size, &access, 1);
  }
  return kSuccess;
}

// The block is absent if the allocation failed at launch.
Status MemFreeOperation::Run(const StreamPtr& stream) const {
  return FindBlock(pointer) ? FreeGraphMemory(pointer, stream) : kSuccess;
}

Status FreeGraphMemory(void* pointer, const StreamPtr& stream) {
  if (stream != nullptr) HIP_TRY(Synchronize(*stream));
  const PoolLock lock;
  const std::optional<Block> block = FindBlock(pointer);
  if (!block || block->origin != Origin::kGraph) return kErrorInvalidValue;
  HIP_TRY(ReleaseBlock(*block));
  MemoryPool& pool = *GetDevicePools(*block->device).graph_pool;
  pool.ReleaseIdleBlocks();
  return pool.Free(static_cast<const GraphAllocation*>(block->backing.get())->block_handle,
                   nullptr);
}

extern "C" {

Status hipDeviceGetGraphMemAttribute(int index, hip::GraphMemAttribute attribute, void* value) {
  return RunDeviceApi(index, [&](const Device& device) {
    return AccessGraphPoolAttribute(device, attribute, value, false);
  });
}

Status hipDeviceSetGraphMemAttribute(int index, hip::GraphMemAttribute attribute, void* value) {
  return RunDeviceApi(index, [&](const Device& device) {
    return AccessGraphPoolAttribute(device, attribute, value, true);
  });
}

Status hipDeviceGraphMemTrim(int index) {
  return RunDeviceApi(index, [](const Device& device) {
    const PoolLock lock;
    GetDevicePools(device).graph_pool->Trim(0);
    return kSuccess;
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
