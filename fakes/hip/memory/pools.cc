#include "fakes/hip/memory/pools.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace quotarig::fake_hip {
namespace {

using hip::PoolAttribute;

// Lets synchronizations skip the lock in programs that use no pool.
constinit std::atomic<bool> has_any_pool = false;

template <typename Action>
void ForEachPool(const Device& device, Action action) {
  if (!has_any_pool) return;
  const PoolLock lock;
  std::vector<PoolPtr>& all = GetDevicePools(device).all;
  for (const PoolPtr& pool : all) action(*pool);
  std::erase_if(all, [](const PoolPtr& pool) { return pool->destroyed && pool->empty(); });
}

bool IsReuseRule(PoolAttribute attribute) {
  return attribute >= PoolAttribute::kReuseFollowEventDependencies &&
         attribute <= PoolAttribute::kReuseAllowInternalDependencies;
}

}  // namespace

uintptr_t MemoryPool::Allocate(size_t size, const Stream& stream) {
  const bool opportunistic = reuse_rules_[1] != 0;
  auto found = idle_.lower_bound(size);
  for (; found != idle_.end(); ++found) {
    const IdleBlock& idle = found->second;
    if (idle.free_marker == nullptr || std::ranges::count(idle.safe_streams, stream.id) != 0) break;
    // Reuse another stream's block only if that wastes at most 1/8 of `size`.
    if (opportunistic && found->first - size <= size / 8 && idle.free_marker->Poll()) break;
  }
  uintptr_t block_handle = 0;
  if (found != idle_.end()) {
    size = found->first;
    block_handle = found->second.block_handle;
    idle_bytes_ -= size;
    idle_.erase(found);
  } else {
    // ROCm compares maxSize with the peak reserved size, not the current one.
    if (properties_.maxSize != 0 && reserved_peak_ + size > properties_.maxSize) return 0;
    block_handle = AllocateFromHsa(size);
    if (block_handle == 0) return 0;
  }
  busy_[block_handle] = {size, {stream.id}};
  busy_bytes_ += size;
  busy_peak_ = std::max(busy_peak_, busy_bytes_);
  reserved_peak_ = std::max(reserved_peak_, busy_bytes_ + idle_bytes_);
  return block_handle;
}

Status MemoryPool::Free(uintptr_t block_handle, const StreamPtr& stream) {
  IdleBlock idle{block_handle};
  if (stream != nullptr) {
    HIP_TRY(EnqueueMarker(stream, idle.free_marker));
    idle.safe_streams = {stream->id};
  }
  const BusyBlock busy = std::move(busy_.extract(block_handle).mapped());
  idle.safe_streams.insert(idle.safe_streams.end(), busy.safe_streams.begin(),
                           busy.safe_streams.end());
  busy_bytes_ -= busy.size;
  idle_bytes_ += busy.size;
  idle_.emplace(busy.size, std::move(idle));
  if (destroyed && busy_.empty()) Trim(0, true);
  return kSuccess;
}

void MemoryPool::Trim(size_t min_bytes_to_keep, bool wait) {
  for (auto entry = idle_.begin(); entry != idle_.end() && idle_bytes_ > min_bytes_to_keep;) {
    const CompletionPtr& free_marker = entry->second.free_marker;
    if (free_marker != nullptr && wait) free_marker->Wait();
    if (free_marker != nullptr && !free_marker->IsKnownComplete() && !free_marker->Poll()) {
      ++entry;
      continue;
    }
    ReleaseToHsa(entry->second.block_handle);
    idle_bytes_ -= entry->first;
    entry = idle_.erase(entry);
  }
}

void MemoryPool::ReleaseIdleBlocks() {
  if (idle_bytes_ <= busy_bytes_) return;
  Trim(0);
  const auto free = GetAgentInfo<uint64_t>(device_->agent, hsa::AgentInfo::kMemoryAvail);
  if (free < device_->total_memory / 8) Trim(idle_bytes_ / 2, true);
}

void MemoryPool::Clear() {
  Trim(0, true);
  for (const auto& [block_handle, busy] : busy_) ReleaseToHsa(block_handle);
  busy_.clear();
  busy_bytes_ = 0;
}

void MemoryPool::AddStreamDependency(const Stream& stream, const Stream& waiter) {
  if (reuse_rules_[0] == 0) return;
  for (auto& [size, idle] : idle_) {
    std::vector<uint64_t>& safe = idle.safe_streams;
    if (std::ranges::count(safe, stream.id) != 0 && std::ranges::count(safe, waiter.id) == 0) {
      safe.push_back(waiter.id);
    }
  }
}

Status MemoryPool::GetAttribute(PoolAttribute attribute, void* value) const {
  if (IsReuseRule(attribute)) {
    return WriteOutput(static_cast<int*>(value), reuse_rules_[static_cast<int>(attribute) - 1]);
  }
  auto* const bytes = static_cast<uint64_t*>(value);
  // clang-format off
  switch (attribute) {
    case PoolAttribute::kReleaseThreshold: return WriteOutput(bytes, release_threshold_);
    case PoolAttribute::kReservedMemCurrent: return WriteOutput(bytes, busy_bytes_ + idle_bytes_);
    case PoolAttribute::kReservedMemHigh: return WriteOutput(bytes, reserved_peak_);
    case PoolAttribute::kUsedMemCurrent: return WriteOutput(bytes, busy_bytes_);
    case PoolAttribute::kUsedMemHigh: return WriteOutput(bytes, busy_peak_);
    default: return kErrorInvalidValue;
  }
  // clang-format on
}

Status MemoryPool::SetAttribute(PoolAttribute attribute, const void* value) {
  if (value == nullptr) return kErrorInvalidValue;
  if (IsReuseRule(attribute)) {
    return WriteOutput(&reuse_rules_[static_cast<int>(attribute) - 1],
                       *static_cast<const int*>(value) & 1);
  }
  uint64_t bytes = 0;
  std::memcpy(&bytes, value, sizeof bytes);
  if (attribute == PoolAttribute::kReleaseThreshold) return WriteOutput(&release_threshold_, bytes);
  if (attribute == PoolAttribute::kReservedMemHigh && bytes == 0)
    return WriteOutput(&reserved_peak_, 0);
  if (attribute == PoolAttribute::kUsedMemHigh && bytes == 0) return WriteOutput(&busy_peak_, 0);
  return kErrorInvalidValue;
}

uintptr_t MemoryPool::AllocateFromHsa(size_t size) const {
  if (block_kind_ == BlockKind::kAddress) {
    void* base = nullptr;
    AllocateBlock(&base, {{nullptr, size}, MemoryKind::kDevice, Origin::kPool, device_});
    return ToAddress(base);
  }
  hsa::VmemHandle handle{};
  const bool created =
      size <= device_->total_memory &&
      IsOk(hsa_amd_vmem_handle_create(device_->coarse_pool, size, hsa::kPinnedMemory, 0, &handle));
  return created ? handle.handle : 0;
}

void MemoryPool::ReleaseToHsa(uintptr_t block_handle) const {
  if (block_kind_ == BlockKind::kPhysicalHandle) {
    hsa_amd_vmem_handle_release({block_handle});
  } else if (const std::optional<Block> block = FindBlock(reinterpret_cast<void*>(block_handle))) {
    ReleaseBlock(*block);
  }
}

DevicePools& GetDevicePools(const Device& device) {
  DevicePools& pools =
      fakes::GetForkInherited<std::array<DevicePools, kMaxDevices>>()[device.index];
  if (pools.all.empty()) {
    has_any_pool = true;
    pools.default_pool = std::make_shared<MemoryPool>(device, MemoryPool::BlockKind::kAddress);
    pools.graph_pool = std::make_shared<MemoryPool>(device, MemoryPool::BlockKind::kPhysicalHandle);
    pools.current = pools.default_pool;
    pools.all = {pools.default_pool, pools.graph_pool};
  }
  return pools;
}

void ReleaseFreedMemory(const Device& device) {
  ForEachPool(device, [](MemoryPool& pool) { pool.TrimToThreshold(); });
}

void ReleaseIdlePoolBlocks(const Device& device) {
  ForEachPool(device, [](MemoryPool& pool) { pool.ReleaseIdleBlocks(); });
}

void RecordStreamDependency(const Stream& stream, const Stream& waiter) {
  ForEachPool(*stream.device, [&](MemoryPool& pool) { pool.AddStreamDependency(stream, waiter); });
}

Status FreeToPool(const Block& block, const StreamPtr& stream) {
  Status status = kErrorInvalidValue;
  ForEachPool(*block.device, [&](MemoryPool& pool) {
    if (!pool.IsAllocated(ToAddress(block.base))) return;
    pool.ReleaseIdleBlocks();
    status = pool.Free(ToAddress(block.base), stream);
  });
  return status;
}

void DestroyPools(const Device& device) {
  ForEachPool(device, [](MemoryPool& pool) {
    pool.Clear();
    pool.destroyed = true;
  });
}

}  // namespace quotarig::fake_hip
