// Thread-safe tables of the objects that a fake has returned to the program, so that a stale or
// invalid handle yields an error instead of a crash.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "fakes/common/process.h"

namespace quotarig::fakes {

inline uintptr_t ToAddress(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Objects whose handle is their address.
template <typename T>
class HandleTable {
 public:
  T* Add(std::shared_ptr<T> object) {
    const std::lock_guard lock(GetTableMutex());
    T* const address = object.get();
    objects_.emplace(ToAddress(address), Entry{std::move(object), ++insert_count_});
    return address;
  }

  // Find and Remove return null for an unknown handle.
  std::shared_ptr<T> Find(uintptr_t handle) const {
    const std::lock_guard lock(GetTableMutex());
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : found->second.object;
  }
  std::shared_ptr<T> Remove(uintptr_t handle) {
    const std::lock_guard lock(GetTableMutex());
    if (CacheEntry& cache_entry = GetCacheEntry(handle); cache_entry.handle == handle)
      cache_entry.handle = 0;
    auto node = objects_.extract(handle);
    return node ? std::move(node.mapped().object) : nullptr;
  }

  // Like Find, for the launch path: on a cache hit it takes no lock and does not change the
  // reference count. The result is valid until `handle` is removed.
  const std::shared_ptr<T>& FindUnlocked(uintptr_t handle) const {
    if (handle == 0) return null_object_;
    const CacheEntry& cache_entry = GetCacheEntry(handle);
    return cache_entry.handle == handle ? *cache_entry.object : FindAndCache(handle);
  }

  // Keyed by insertion order, because address order can differ between runs.
  std::map<uint64_t, std::shared_ptr<T>> ListByInsertionOrder() const {
    const std::lock_guard lock(GetTableMutex());
    std::map<uint64_t, std::shared_ptr<T>> all;
    for (const auto& [handle, entry] : objects_) all.emplace(entry.serial, entry.object);
    return all;
  }

 private:
  struct Entry {
    std::shared_ptr<T> object;
    uint64_t serial;
  };
  // A direct-mapped cache without eviction: a handle keeps its entry until it is removed.
  struct CacheEntry {
    std::atomic<uintptr_t> handle = 0;
    const std::shared_ptr<T>* object = nullptr;
  };

  CacheEntry& GetCacheEntry(uintptr_t handle) const {
    return cache_[handle * 0x9e3779b97f4a7c15 >> 56];
  }

  [[gnu::noinline]] const std::shared_ptr<T>& FindAndCache(uintptr_t handle) const {
    const std::lock_guard lock(GetTableMutex());
    const auto found = objects_.find(handle);
    if (found == objects_.end()) return null_object_;
    if (CacheEntry& cache_entry = GetCacheEntry(handle); cache_entry.handle == 0) {
      cache_entry.object = &found->second.object;
      cache_entry.handle = handle;
    }
    return found->second.object;
  }

  std::unordered_map<uintptr_t, Entry> objects_;
  mutable std::array<CacheEntry, 256> cache_;
  const std::shared_ptr<T> null_object_;
  uint64_t insert_count_ = 0;
};

struct Range {
  void* base = nullptr;
  size_t size = 0;

  // True if [start, start + length) lies within this range.
  bool Contains(const void* start, size_t length) const {
    const uintptr_t offset = ToAddress(start) - ToAddress(base);
    return offset < size && length <= size - offset;
  }
};

// Non-overlapping memory blocks, searchable by address. T derives from Range.
template <typename T>
class RangeTable {
 public:
  // Returns false if `block` overlaps an existing block. REQUIRES: block.size > 0.
  bool Add(const T& block) {
    const std::lock_guard lock(GetTableMutex());
    const auto next = blocks_.upper_bound(ToAddress(block.base));
    if (next != blocks_.end() && block.Contains(next->second.block.base, 1)) return false;
    if (next != blocks_.begin() && std::prev(next)->second.block.Contains(block.base, 1))
      return false;
    blocks_.emplace_hint(next, ToAddress(block.base), Entry{block, ++insert_count_});
    return true;
  }

  std::optional<T> FindContaining(const void* pointer) const {
    const std::lock_guard lock(GetTableMutex());
    const auto next = blocks_.upper_bound(ToAddress(pointer));
    if (next == blocks_.begin()) return std::nullopt;
    const T& block = std::prev(next)->second.block;
    return block.Contains(pointer, 1) ? std::optional(block) : std::nullopt;
  }

  std::optional<T> Remove(const void* base) {
    const std::lock_guard lock(GetTableMutex());
    const auto node = blocks_.extract(ToAddress(base));
    return node ? std::optional(node.mapped().block) : std::nullopt;
  }

  // Keyed by insertion order, because address order can differ between runs.
  std::map<uint64_t, T> ListByInsertionOrder() const {
    const std::lock_guard lock(GetTableMutex());
    std::map<uint64_t, T> all;
    for (const auto& [base, entry] : blocks_) all.emplace(entry.serial, entry.block);
    return all;
  }

 private:
  struct Entry {
    T block;
    uint64_t serial;
  };
  std::map<uintptr_t, Entry> blocks_;
  uint64_t insert_count_ = 0;
};

}  // namespace quotarig::fakes
