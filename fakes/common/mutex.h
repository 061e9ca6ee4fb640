// A mutex and an atomic add for the kernel launch path, where lock-prefixed instructions would take
// a fifth of the time.
//
// Under the supervisor only one thread runs at a time, and it is preempted only between
// instructions, so a single instruction is atomic without the lock prefix.
#pragma once

#include <atomic>
#include <cstdint>

namespace quotarig::fakes {

// True if only one thread runs at a time. May be set at any point, but only under the supervisor.
// Each library has its own copy.
inline constinit std::atomic<bool> is_serialized = false;

template <typename T>
T FetchAdd(std::atomic<T>& word, T amount) {
  if (!is_serialized.load(std::memory_order_relaxed)) return word.fetch_add(amount);
  asm volatile("xadd %0, %1" : "+r"(amount), "+m"(word) : : "memory", "cc");
  return amount;
}

class Mutex {
 public:
  void lock() {
    if (FetchAdd(contender_count_, 1) != 0) WaitForHandoff();
  }
  void unlock() {
    if (FetchAdd(contender_count_, -1) != 1) WakeWaiter();
  }

 private:
  void WaitForHandoff();
  void WakeWaiter();

  std::atomic<int32_t> contender_count_ = 0;  // the owner plus the waiters
  std::atomic<uint32_t> handoff_ = 0;         // futex word: 1 from unlock until a waiter acquires
};

}  // namespace quotarig::fakes
