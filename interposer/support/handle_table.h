// Maps the handle or address of each live allocation of a process to a value.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "interposer/support/process_local.h"

namespace quotarig::support {

// A lock-free hash table with stable entry addresses, which is empty in a forked child. A key maps
// to one bucket in each level; when all of those are full, a level eight times as large as the last
// is added. With the default `kFirstLevelBits`, nearly every lookup ends in the first level for up
// to 100,000 entries. Only touched pages consume memory: at most 4 MiB of that level for 8-byte
// values.
//
// Thread-safe for concurrent operations on different keys. Its memory is never unmapped.
template <typename Value, int kFirstLevelBits = 15>
class HandleTable {
 public:
  // Returns false when out of memory. REQUIRES: `key` is not 0 and not in the table.
  bool Insert(uint64_t key, const Value& value) {
    for (int level = 0; level < kLevelCount; ++level) {
      if (levels_[level] == nullptr && !AddLevel(level)) return false;
      Bucket& bucket = GetBucket(key, level);
      for (int way = 0; way < kWayCount; ++way) {
        uint64_t empty_key = 0;
        if (bucket.keys[way] != 0 || !bucket.keys[way].compare_exchange_strong(empty_key, key)) {
          continue;
        }
        bucket.values[way] = value;
        return true;
      }
      bucket.overflowed = true;
    }
    return false;
  }

  // Returns null if `key` is absent. The pointer is valid until `key` is removed.
  Value* Find(uint64_t key) { return FindEntry(key).value; }

  // Removes `key` and returns its value, or nullopt if it is absent. If several threads remove the
  // same key concurrently, exactly one gets the value.
  std::optional<Value> Remove(uint64_t key) {
    const Entry entry = FindEntry(key);
    if (entry.value == nullptr) return std::nullopt;
    const Value value = *entry.value;
    if (!entry.key->compare_exchange_strong(key, 0)) return std::nullopt;
    return value;
  }

 private:
  static constexpr int kLevelCount = 4;
  static constexpr int kWayCount = 7;

  struct alignas(128) Bucket {
    std::atomic<uint64_t> keys[kWayCount];
    std::atomic<bool> overflowed;  // never reset; in the same cache line as `keys`
    alignas(64) Value values[kWayCount];
  };

  struct Entry {
    std::atomic<uint64_t>* key = nullptr;
    Value* value = nullptr;
  };

  static constexpr int GetIndexBitCount(int level) { return kFirstLevelBits + 3 * level; }

  // The top bits of this product depend on every bit of the key, however it is aligned.
  Bucket& GetBucket(uint64_t key, int level) {
    const uint64_t hash = (key ^ (key >> 21)) * 0x9e3779b97f4a7c15;
    return levels_[level].load()[hash >> (64 - GetIndexBitCount(level))];
  }

  Entry FindEntry(uint64_t key) {
    if (key == 0) return {};
    for (int level = 0; level < kLevelCount && levels_[level] != nullptr; ++level) {
      Bucket& bucket = GetBucket(key, level);
      __builtin_prefetch(bucket.values);  // overlaps the two cache misses
#pragma GCC unroll 7
      for (int way = 0; way < kWayCount; ++way) {
        if (bucket.keys[way] == key) return {&bucket.keys[way], &bucket.values[way]};
      }
      if (!bucket.overflowed) break;
    }
    return {};
  }

  bool AddLevel(int level) {
    const size_t count = size_t{1} << GetIndexBitCount(level);
    auto* buckets = MapProcessLocal<Bucket>(count);
    if (buckets == nullptr) return false;
    Bucket* expected = nullptr;
    if (!levels_[level].compare_exchange_strong(expected, buckets)) {
      munmap(buckets, count * sizeof(Bucket));
    }
    return true;
  }

  std::atomic<Bucket*> levels_[kLevelCount] = {};
};

}  // namespace quotarig::support
