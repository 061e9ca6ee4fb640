// Decides which packets of the program's ring are completely written.
//
// A valid header does not show that. HIP 6.1 and 6.2 copy a graph's packet with its header already
// valid, and then store the header again. Nor does the highest doorbell value, since several
// threads write to one ring. So a packet is complete once the doorbell has been rung for it, or for
// a later packet that the same thread reserved.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>

#include "base/time.h"

namespace quotarig::limiter {

// Only RecordReservation is thread-safe.
class DoorbellTracker {
 public:
  // A program may ring once for the packets of several threads. They count as complete this long
  // after that.
  static constexpr Duration kProducerTimeout = std::chrono::milliseconds(50);

  using Producer = std::atomic<uintptr_t>;

  // REQUIRES: `producers` is zeroed and has the ring's size, a power of two.
  explicit DoorbellTracker(std::span<Producer> producers) : producers_(producers) {}

  // All packets before this index are complete.
  uint64_t complete_count() const { return complete_count_; }
  // Whether an incomplete packet precedes one that the doorbell has been rung for.
  bool has_gap() const { return complete_count_ < signaled_count_; }
  // When CheckTimeout is next due, as of its last call.
  Instant deadline() const { return has_gap() ? deadline_ : kInfiniteTime; }

  // `thread_id` is greater than 1.
  void RecordReservation(uint64_t first, uint64_t count, uintptr_t thread_id) {
    for (uint64_t offset = 0; offset < count && offset < producers_.size(); ++offset) {
      StoreProducer(first + offset, thread_id);
    }
  }

  // `end` is 1 more than the doorbell's value, and at most the write index.
  void RecordDoorbell(uint64_t end) {
    if (end <= complete_count_) return;
    end = std::min(end, complete_count_ + producers_.size());
    signaled_count_ = std::max(signaled_count_, end);
    const uintptr_t producer = LoadProducer(end - 1);
    for (uint64_t index = complete_count_; index < end; ++index) {
      if (LoadProducer(index) == producer) StoreProducer(index, kComplete);
    }
    AdvanceCompleteCount();
  }

  void CheckTimeout(Instant now) {
    if (now >= deadline_) {
      for (uint64_t index = complete_count_; index < timeout_end_; ++index)
        StoreProducer(index, kComplete);
      AdvanceCompleteCount();
    }
    if (!has_gap() || deadline_ != kInfiniteTime) return;
    deadline_ = now + kProducerTimeout;
    timeout_end_ = signaled_count_;
  }

 private:
  static constexpr uintptr_t kComplete = 1;

  uintptr_t LoadProducer(uint64_t index) const {
    return producers_[index & (producers_.size() - 1)].load(std::memory_order_relaxed);
  }
  void StoreProducer(uint64_t index, uintptr_t value) {
    producers_[index & (producers_.size() - 1)].store(value, std::memory_order_relaxed);
  }
  void AdvanceCompleteCount() {
    while (has_gap() && LoadProducer(complete_count_) == kComplete)
      StoreProducer(complete_count_++, 0);
    if (complete_count_ >= timeout_end_) deadline_ = kInfiniteTime;
  }

  std::span<Producer> producers_;  // by slot: 0, the thread that reserved it, or kComplete
  uint64_t complete_count_ = 0;
  uint64_t signaled_count_ = 0;
  Instant deadline_ = kInfiniteTime;
  uint64_t timeout_end_ = 0;  // signaled_count_ when deadline_ was set
};

}  // namespace quotarig::limiter
