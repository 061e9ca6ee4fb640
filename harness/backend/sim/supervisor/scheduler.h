#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/random.h"
#include "harness/backend/sim/supervisor/thread.h"

namespace quotarig::supervisor {

// Picks the thread to run. A thread runs until it blocks or uses up its timeslice, a random number
// of syscalls; with a fixed number, some programs starve each other indefinitely. The choice
// depends on the seed and on the set of ready threads, but not on the order in which they became
// ready.
class Scheduler {
 public:
  Scheduler(sim::Engine& engine, Random random) : engine_(engine), random_(random) {}

  // `thread` must be in a ptrace-stop, or blocked in a syscall that has to be interrupted.
  void MakeReady(Thread& thread, Thread::NextAction next);
  // Keeps `thread` stopped until `time`, which may be now or kInfiniteTime, or until MakeReady.
  void Park(Thread& thread, Instant time, Thread::NextAction next);
  // Keeps the running `thread` stopped for `dispatch_count` dispatches of other threads, or until
  // `time`. Spin probes do not count as dispatches.
  void Preempt(Thread& thread, uint64_t dispatch_count, Instant time, Thread::NextAction next);
  // Makes the preempted threads that match `predicate` ready. Returns has_ready().
  bool ReleasePreempted(const std::function<bool(const Thread&)>& predicate);

  // Removes `thread` from all queues and makes it kTransient, with no wake time.
  void Remove(Thread& thread);

  void CountDispatch() { ++dispatch_count_; }
  void CountSyscall() { --timeslice_remaining_; }
  bool has_ready() const { return !ready_.empty(); }
  bool has_preempted() const { return !preempted_.empty(); }

  // Dequeues and returns the next thread, or nullptr if none is ready.
  Thread* PickNextThread();

 private:
  struct PreemptedThread {
    Thread* thread;
    uint64_t until_dispatch;
  };

  void Dequeue(const Thread& thread);

  sim::Engine& engine_;
  Random random_;
  std::vector<Thread*> ready_;  // sorted by serial
  std::vector<PreemptedThread> preempted_;
  std::optional<uint64_t> current_serial_;
  int64_t timeslice_remaining_ = 0;  // in syscalls
  uint64_t dispatch_count_ = 0;
};

}  // namespace quotarig::supervisor
