// Tracks the waiters of each futex.
//
// A sleep in the kernel costs several times as much as a ptrace-stop. So a thread in FUTEX_WAIT is
// held in its seccomp stop, and FUTEX_WAKE releases it. Anything else that could end the wait (a
// signal, a thread exit, another futex operation) first forwards the wait to the kernel, as if it
// were issued late.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <vector>

namespace quotarig::supervisor {

class Thread;

// Identifies a futex as the kernel does: an offset in a file, or an address in a process.
struct FutexKey {
  uint64_t device = 0;
  uint64_t object = 0;  // inode or pid
  uint64_t offset = 0;
  auto operator<=>(const FutexKey&) const = default;  // NOLINT(modernize-use-nullptr)
};

class FutexWaiter;

// Must outlive the waiters that are in it.
class FutexTable {
 public:
  bool empty() const { return waiters_.empty(); }
  // Returns the threads that wait on `key` with any bit of `bitset`, oldest first.
  std::vector<Thread*> FindWaiters(const FutexKey& key, uint32_t bitset) const;
  std::vector<Thread*> ListAllWaiters() const;  // oldest first

 private:
  friend class FutexWaiter;
  using Waiters = std::multimap<FutexKey, const FutexWaiter*>;

  Waiters waiters_;
  uint64_t next_sequence_ = 0;
};

// The state of one thread's FUTEX_WAIT. A method aborts in a state that is not listed for it.
class FutexWaiter {
 public:
  // The thread is in a FutexTable in kInKernel, kHeld and kMaybeWoken.
  enum class State {
    kNotWaiting,
    kInKernel,
    kHeld,        // in its seccomp stop
    kMaybeWoken,  // held, and about to be forwarded to the kernel
    kWoken,       // held, and about to return 0
  };

  explicit FutexWaiter(Thread& thread) : thread_(thread) {}
  FutexWaiter(const FutexWaiter&) = delete;
  FutexWaiter& operator=(const FutexWaiter&) = delete;
  ~FutexWaiter() { EndWait(); }

  State state() const { return state_; }
  bool is_emulated() const { return state_ == State::kHeld || state_ == State::kMaybeWoken; }

  // kNotWaiting -> kHeld if `is_held`, else kInKernel.
  void BeginWait(FutexTable& table, const FutexKey& key, uint32_t bitset, bool is_held);
  void MarkMaybeWoken();  // kHeld -> kMaybeWoken
  void MarkInKernel();    // kHeld or kMaybeWoken -> kInKernel
  void MarkWoken();       // kHeld or kMaybeWoken -> kWoken
  void EndWait();         // any -> kNotWaiting

 private:
  friend class FutexTable;

  Thread& thread_;
  State state_ = State::kNotWaiting;
  FutexTable* table_ = nullptr;  // null if the thread is in none
  FutexTable::Waiters::iterator entry_;
  uint64_t sequence_ = 0;
  uint32_t bitset_ = 0;
};

}  // namespace quotarig::supervisor
