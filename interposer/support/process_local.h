// State that a forked child must not inherit. An audit library cannot use pthread_atfork: it has a
// libc of its own, whose handlers the program's fork never runs.
#pragma once

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace quotarig::support {

// Maps `count` zero-initialized objects with MADV_WIPEONFORK, so that a forked child sees them
// zeroed again. Returns null on failure.
template <typename T>
T* MapProcessLocal(size_t count = 1) {
  const size_t size = count * sizeof(T);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  if (madvise(memory, size, MADV_WIPEONFORK) == 0) return static_cast<T*>(memory);
  munmap(memory, size);
  return nullptr;
}

// A futex-based mutex that is unlocked when zeroed. Store it in memory from MapProcessLocal, since
// the owning thread does not exist in a forked child. pthread_mutex_lock is no alternative: before
// glibc 2.34 it is a no-op in a linker namespace without libpthread.
class Mutex {
  friend class Lock;
  enum State : uint32_t { kUnlocked, kLocked, kContended };
  std::atomic<State> state_;
};

class Lock {
 public:
  explicit Lock(Mutex& mutex) : state_(mutex.state_) {
    Mutex::State expected = Mutex::kUnlocked;
    if (state_.compare_exchange_strong(expected, Mutex::kLocked)) return;
    while (state_.exchange(Mutex::kContended) != Mutex::kUnlocked) {
      syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, Mutex::kContended, nullptr);
    }
  }
  ~Lock() {
    if (state_.exchange(Mutex::kUnlocked) == Mutex::kContended) {
      syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
    }
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  std::atomic<Mutex::State>& state_;
};

}  // namespace quotarig::support
