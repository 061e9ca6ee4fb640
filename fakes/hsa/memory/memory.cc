#include "fakes/hsa/memory/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <utility>

#include "fakes/hsa/memory/sparse_memory.h"
#include "fakes/hsa/memory/transfers.h"

namespace quotarig::fake_hsa {
namespace {

using channel::RequestKind;

auto& GetBlocks() { return fakes::GetForkInherited<fakes::RangeTable<Block>>(); }

// Host ranges that the program has pinned, as address -> size. Ranges may overlap. Guarded by
// GetTableMutex().
auto& GetLockedRanges() { return fakes::GetForkInherited<std::multimap<uintptr_t, size_t>>(); }

std::optional<fakes::Range> FindLockedRange(const void* pointer) {
  const auto& locks = GetLockedRanges();
  const std::lock_guard lock(fakes::GetTableMutex());
  for (const auto& [base, size] : locks) {
    const fakes::Range range{reinterpret_cast<void*>(base), size};
    if (range.Contains(pointer, 1)) return range;
  }
  return std::nullopt;
}

// The user data of each block, by base address. Guarded by GetTableMutex().
auto& GetUserData() { return fakes::GetForkInherited<std::map<uintptr_t, void*>>(); }

Status AllocateBlock(const Pool& pool, size_t size, void** pointer) {
  if (size == 0 || pointer == nullptr) return Status::kInvalidArgument;
  const auto [status, pages, backing] = Allocate(pool, size);
  if (status != Status::kSuccess) return status;
  AddBlock({{pages, size}, Origin::kPool, &pool, backing});
  *pointer = pages;
  return Status::kSuccess;
}

Status FreeFromPool(void* pointer) {
  return pointer == nullptr || FreeBlock(pointer, Origin::kPool) ? Status::kSuccess
                                                                 : Status::kInvalidAllocation;
}

Status LockMemory(void* pointer, size_t size, const hsa::Agent* agents, int count,
                  void** agent_pointer) {
  if (pointer == nullptr || size == 0 || agent_pointer == nullptr ||
      (agents == nullptr) != (count == 0)) {
    return Status::kInvalidArgument;
  }
  auto& locks = GetLockedRanges();
  const std::lock_guard lock(fakes::GetTableMutex());
  locks.emplace(ToAddress(pointer), size);
  *agent_pointer = pointer;
  return Status::kSuccess;
}

hsa::PointerType GetPointerType(Origin origin) {
  if (origin == Origin::kInterop) return hsa::PointerType::kGraphics;
  return origin == Origin::kIpc ? hsa::PointerType::kIpc : hsa::PointerType::kHsa;
}

hsa::PointerInfo GetPointerInfo(const void* pointer) {
  if (const std::optional<Block> block = FindBlock(pointer)) {
    const auto& user_data = GetUserData();
    const std::lock_guard lock(fakes::GetTableMutex());
    const auto attached = user_data.find(ToAddress(block->base));
    return {.type = GetPointerType(block->origin),
            .agentBaseAddress = block->base,
            .hostBaseAddress = block->base,
            .sizeInBytes = block->size,
            .userData = attached == user_data.end() ? nullptr : attached->second,
            .agentOwner = block->pool->owner->handle(),
            .global_flags = block->pool->flags};
  }
  if (const std::optional<fakes::Range> range = FindLockedRange(pointer)) {
    return {.type = hsa::PointerType::kLocked,
            .agentBaseAddress = range->base,
            .hostBaseAddress = range->base,
            .sizeInBytes = range->size,
            .agentOwner = GetAgents().front().handle(),
            .global_flags = hsa::kCoarseGrainedFlag};
  }
  return {};
}

}  // namespace

Backing::~Backing() {
  // Inherited device memory stays charged to the parent, so a forked child does not free it.
  if (block_id && generation == fakes::GetForkGeneration())
    SendRequest({.kind = RequestKind::kFree, .value = *block_id});
}

Allocation Allocate(const Pool& pool, size_t size) {
  if (pool.segment != hsa::Segment::kGlobal || Bytes(size) > pool.size) {
    return {Status::kInvalidAllocation};
  }
  if (pool.owner->has_fault()) return {Status::kOutOfResources};
  ChargeHostCost(&channel::HostCosts::allocate);
  const auto backing = std::make_shared<Backing>(pool, size);
  const size_t rounded = RoundUpToGranule(size);
  void* pages = ReservePages(rounded);
  if (pages == nullptr) {
    ReportWarning(
        "mmap failed to reserve address space for an allocation: check ulimit -v, "
        "vm.overcommit_memory and vm.max_map_count");
    return {Status::kOutOfResources};
  }
  if (const std::optional<uint32_t> gpu = pool.owner->device_index()) {
    const channel::Response response =
        SendRequest({.kind = RequestKind::kAllocate, .gpu = *gpu, .size = Bytes(rounded)});
    if (response.status != channel::ResponseStatus::kOk) {
      munmap(pages, rounded);
      return {Status::kOutOfResources};
    }
    backing->block_id = response.value;
  }
  return {Status::kSuccess, pages, backing};
}

bool AddBlock(const Block& block) { return GetBlocks().Add(block); }

std::optional<Block> FindBlock(const void* pointer) { return GetBlocks().FindContaining(pointer); }

std::optional<fakes::Range> RemoveBlock(const void* base, Origin origin) {
  std::optional<Block> block = FindBlock(base);
  if (!block || block->origin != origin || !GetBlocks().Remove(base)) return std::nullopt;
  if (block->backing != nullptr) ChargeHostCost(&channel::HostCosts::free);
  block->backing.reset();
  DiscardTransfersInRange(block->pages());
  auto& user_data = GetUserData();
  const std::lock_guard lock(fakes::GetTableMutex());
  user_data.erase(ToAddress(base));
  return block->pages();
}

bool FreeBlock(const void* base, Origin origin) {
  const std::optional<fakes::Range> pages = RemoveBlock(base, origin);
  if (pages) munmap(pages->base, pages->size);
  return pages.has_value();
}

void FreeAllBlocks() {
  for (auto& [sequence, block] : GetBlocks().ListByInsertionOrder()) {
    if (std::exchange(block.backing, nullptr) != nullptr) FreeBlock(block.base, block.origin);
  }
}

extern "C" {

Status hsa_amd_memory_pool_allocate(hsa::Pool handle, size_t size, uint32_t /*flags*/,
                                    void** pointer) {
  QUOTARIG_ENTER();
  const Pool* pool = FindPool(handle.handle);
  return pool == nullptr ? Status::kInvalidMemoryPool : AllocateBlock(*pool, size, pointer);
}

Status hsa_memory_allocate(hsa::Region handle, size_t size, void** pointer) {
  QUOTARIG_ENTER();
  const Pool* pool = FindPool(handle.handle);
  return pool == nullptr ? Status::kInvalidRegion : AllocateBlock(*pool, size, pointer);
}

Status hsa_memory_free(void* pointer) {
  QUOTARIG_ENTER();
  return FreeFromPool(pointer);
}

Status hsa_amd_memory_pool_free(void* pointer) {
  QUOTARIG_ENTER();
  return FreeFromPool(pointer);
}

// These three are only hints, in ROCr too.
Status hsa_memory_register(void* pointer, size_t size) {
  QUOTARIG_ENTER();
  return pointer != nullptr && size == 0 ? Status::kInvalidArgument : Status::kSuccess;
}

Status hsa_memory_deregister(void* /*pointer*/, size_t /*size*/) {
  QUOTARIG_ENTER();
  return Status::kSuccess;
}

Status hsa_memory_assign_agent(void* pointer, hsa::Agent agent, hsa::Permission access) {
  QUOTARIG_ENTER();
  if (pointer == nullptr || access == hsa::Permission::kNone ||
      access > hsa::Permission::kReadWrite) {
    return Status::kInvalidArgument;
  }
  return FindAgent(agent.handle) == nullptr ? Status::kInvalidAgent : Status::kSuccess;
}

// Every agent can already access every block, so this only validates its arguments.
Status hsa_amd_agents_allow_access(uint32_t count, const hsa::Agent* agents, const uint32_t* flags,
                                   const void* pointer) {
  QUOTARIG_ENTER();
  if (count == 0 || agents == nullptr || flags != nullptr || pointer == nullptr) {
    return Status::kInvalidArgument;
  }
  for (uint32_t i = 0; i < count; ++i) {
    if (FindAgent(agents[i].handle) == nullptr) return Status::kInvalidAgent;
  }
  return FindBlock(pointer) ? Status::kSuccess : Status::kError;
}

Status hsa_amd_memory_lock(void* pointer, size_t size, hsa::Agent* agents, int count,
                           void** agent_pointer) {
  QUOTARIG_ENTER();
  return LockMemory(pointer, size, agents, count, agent_pointer);
}

Status hsa_amd_memory_lock_to_pool(void* pointer, size_t size, hsa::Agent* agents, int count,
                                   hsa::Pool handle, uint32_t /*flags*/, void** agent_pointer) {
  QUOTARIG_ENTER();
  const Pool* pool = FindPool(handle.handle);
  if (pool == nullptr || pool->owner->is_gpu()) return Status::kInvalidMemoryPool;
  return LockMemory(pointer, size, agents, count, agent_pointer);
}

Status hsa_amd_memory_unlock(void* pointer) {
  QUOTARIG_ENTER();
  ApplyCompletedTransfers();
  auto& locks = GetLockedRanges();
  const std::lock_guard lock(fakes::GetTableMutex());
  if (const auto found = locks.find(ToAddress(pointer)); found != locks.end()) locks.erase(found);
  return Status::kSuccess;
}

Status hsa_amd_pointer_info(const void* pointer, hsa::PointerInfo* info, hsa::Allocator allocate,
                            uint32_t* agent_count, hsa::Agent** agents) {
  QUOTARIG_ENTER();
  if (pointer == nullptr || info == nullptr || info->size < sizeof info->size) {
    return Status::kInvalidArgument;
  }
  hsa::PointerInfo found = GetPointerInfo(pointer);
  found.size = std::min<uint32_t>(info->size, sizeof found);
  std::memcpy(info, &found, found.size);
  if (allocate == nullptr || agent_count == nullptr || agents == nullptr) return Status::kSuccess;
  *agent_count = 0;
  if (found.type == hsa::PointerType::kUnknown) return Status::kSuccess;
  *agents = static_cast<hsa::Agent*>(allocate(GetAgents().size() * sizeof(hsa::Agent)));
  if (*agents == nullptr) return Status::kOutOfResources;
  for (const Agent& agent : GetAgents()) (*agents)[(*agent_count)++] = agent.handle();
  return Status::kSuccess;
}

Status hsa_amd_pointer_info_set_userdata(const void* pointer, void* data) {
  QUOTARIG_ENTER();
  const std::optional<Block> block = FindBlock(pointer);
  if (!block) return Status::kInvalidArgument;
  auto& user_data = GetUserData();
  const std::lock_guard lock(fakes::GetTableMutex());
  user_data[ToAddress(block->base)] = data;
  return Status::kSuccess;
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
