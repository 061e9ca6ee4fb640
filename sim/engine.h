// The discrete-event engine: timers with integer deadlines, fired in a deterministic total order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/time.h"

namespace quotarig::sim {

class Timer;

class Engine {
 public:
  Instant now() const { return now_; }

  // A timer's callback must not call next_deadline, Step or RunUntil.

  // The earliest deadline, or kInfiniteTime if no timer is set.
  Instant next_deadline() const { return heap_.empty() ? kInfiniteTime : heap_.front().deadline; }

  // Advances the clock to the earliest deadline and fires that timer. Timers with equal deadlines
  // fire in the order in which they were set. REQUIRES: next_deadline() != kInfiniteTime.
  void Step();

  // Fires every timer whose deadline is at or before `time`, then sets the clock to `time`.
  // REQUIRES: time >= now().
  void RunUntil(Instant time);

 private:
  friend class Timer;

  struct Entry {
    Instant deadline;
    uint64_t sequence;
    Timer* timer;

    bool Precedes(const Entry& other) const {
      // A single comparison avoids an unpredictable branch. Deadlines are never negative.
      return GetSortKey() < other.GetSortKey();
    }
    __uint128_t GetSortKey() const {
      return __uint128_t{static_cast<uint64_t>((deadline - kStartTime).count())} << 64 | sequence;
    }
  };

  void Set(Timer& timer, Instant deadline);
  void Cancel(Timer& timer);
  // Inserts an entry at heap index `hole` and sifts it up or down. Takes separate fields, because
  // an Entry would be passed through memory and cause a store-forwarding stall.
  void SiftEntry(size_t hole, Instant deadline, uint64_t sequence, Timer* timer);
  void StoreEntry(size_t index, const Entry& entry);

  Instant now_;
  uint64_t next_sequence_ = 0;
  // The timer whose callback is running. It stays at the top of the heap meanwhile, because most
  // callbacks set their timer again.
  Timer* firing_ = nullptr;
  // An indexed binary heap: most timers are rescheduled many times before they fire.
  std::vector<Entry> heap_;
};

// A one-shot timer. Must not outlive its engine or be destroyed by its own callback.
class Timer {
 public:
  Timer(Engine& engine, std::function<void()> callback)
      : engine_(engine), callback_(std::move(callback)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { Cancel(); }

  // Replaces any previous deadline. A past `deadline` means now; kInfiniteTime cancels the timer.
  void Set(Instant deadline) {
    deadline == kInfiniteTime ? Cancel() : engine_.Set(*this, deadline);
  }
  void Cancel() {
    if (index_ != kNotScheduled) engine_.Cancel(*this);
  }

  Instant deadline() const {
    return index_ == kNotScheduled || engine_.firing_ == this ? kInfiniteTime
                                                              : engine_.heap_[index_].deadline;
  }

 private:
  friend class Engine;
  static constexpr size_t kNotScheduled = SIZE_MAX;

  Engine& engine_;
  std::function<void()> callback_;
  size_t index_ = kNotScheduled;
};

}  // namespace quotarig::sim
