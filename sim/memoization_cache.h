#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace quotarig::sim {

// Combines `word` into `hash`. The high bits of the result are the best distributed.
constexpr uint64_t HashCombine(uint64_t hash, uint64_t word) {
  return (std::rotl(hash, 26) ^ word) * 0x9e3779b97f4a7c15;
}

// Caches the results of an expensive function by `hash`. Cleared when it holds `max_entry_count_`
// entries. Uses open addressing, because std::unordered_map needs a division and two pointer
// dereferences per lookup.
template <typename Value>
class MemoizationCache {
 public:
  // Returns the cached value for which `matches` is true, or else caches and returns `compute()`.
  // The reference is valid until the next call. REQUIRES: `hash` comes from HashCombine and is
  // equal for equal keys.
  template <typename Predicate, typename Function>
  const Value& GetOrCompute(uint64_t hash, Predicate matches, Function compute) {
    hash |= 1;
    for (size_t i = GetInitialIndex(hash); slots_[i].hash != 0; i = GetNextIndex(i)) {
      if (slots_[i].hash == hash && matches(slots_[i].value)) return slots_[i].value;
    }
    return ComputeAndInsert(hash, compute);
  }

  // Raises the entry limit by kInitialMaxEntryCount.
  void IncreaseCapacity() { max_entry_count_ += kInitialMaxEntryCount; }

 private:
  struct Slot {
    uint64_t hash = 0;  // odd if the slot is occupied
    Value value{};
  };
  static constexpr size_t kInitialMaxEntryCount = 8192;

  size_t GetInitialIndex(uint64_t hash) const { return hash >> std::countl_zero(index_mask_); }
  size_t GetNextIndex(size_t index) const { return (index + 1) & index_mask_; }

  template <typename Function>
  [[gnu::noinline]] const Value& ComputeAndInsert(uint64_t hash, Function compute) {
    if (entry_count_ == max_entry_count_) {
      std::ranges::fill(slots_, Slot());
      entry_count_ = 0;
    }
    if (2 * ++entry_count_ > slots_.size()) Grow();
    return InsertSlot({hash, compute()});
  }

  const Value& InsertSlot(Slot slot) {
    size_t index = GetInitialIndex(slot.hash);
    while (slots_[index].hash != 0) index = GetNextIndex(index);
    slots_[index] = std::move(slot);
    return slots_[index].value;
  }

  void Grow() {
    index_mask_ = 2 * index_mask_ + 1;
    for (Slot& slot : std::exchange(slots_, std::vector<Slot>(index_mask_ + 1))) {
      if (slot.hash != 0) InsertSlot(std::move(slot));
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(4);  // power-of-two size, load factor <= 0.5
  size_t index_mask_ = 3;
  size_t entry_count_ = 0;
  size_t max_entry_count_ = kInitialMaxEntryCount;
};

}  // namespace quotarig::sim
