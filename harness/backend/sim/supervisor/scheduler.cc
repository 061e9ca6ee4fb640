#include "harness/backend/sim/supervisor/scheduler.h"

#include <algorithm>

namespace quotarig::supervisor {
namespace {

constexpr int kMinTimeslice = 20;
constexpr int kTimesliceRange = 200;

// Linux delivers a process-directed signal to the main thread if it can, which Python relies on.
// Under ptrace it goes to the first thread that is resumed.
bool HasSignalPriority(const Thread* thread) {
  return thread->may_have_signal() && thread->tracee.tid() == thread->process->pid &&
         thread->process.use_count() > 1;
}

}  // namespace

void Scheduler::MakeReady(Thread& thread, Thread::NextAction next) {
  Dequeue(thread);
  thread.MarkReady(next);
  ready_.insert(std::ranges::upper_bound(ready_, thread.serial, {}, &Thread::serial), &thread);
}

void Scheduler::Park(Thread& thread, Instant time, Thread::NextAction next) {
  if (time <= engine_.now()) return MakeReady(thread, next);
  Dequeue(thread);
  thread.MarkParked(time, next);
}

void Scheduler::Preempt(Thread& thread, uint64_t dispatch_count, Instant time,
                        Thread::NextAction next) {
  thread.MarkPreempted(time, next);
  preempted_.push_back({&thread, dispatch_count_ + dispatch_count});
  current_serial_.reset();
}

bool Scheduler::ReleasePreempted(const std::function<bool(const Thread&)>& predicate) {
  for (const PreemptedThread& entry : std::vector(preempted_)) {
    if (predicate(*entry.thread)) MakeReady(*entry.thread, Thread::NextAction::kResume);
  }
  return has_ready();
}

void Scheduler::Remove(Thread& thread) {
  Dequeue(thread);
  thread.MarkTransient();
}

void Scheduler::Dequeue(const Thread& thread) {
  if (thread.state() == Thread::State::kReady) std::erase(ready_, &thread);
  if (thread.state() == Thread::State::kPreempted) {
    std::erase_if(preempted_,
                  [&](const PreemptedThread& entry) { return entry.thread == &thread; });
  }
}

Thread* Scheduler::PickNextThread() {
  if (ready_.empty()) {
    // Release a preempted thread only when all others have blocked, so that a spinner does not
    // delay them.
    const auto released = std::ranges::find_if(preempted_, [this](const PreemptedThread& entry) {
      return entry.until_dispatch <= dispatch_count_;
    });
    if (released == preempted_.end()) return nullptr;
    MakeReady(*released->thread, released->thread->next_action());
  }
  auto chosen = std::ranges::find_if(ready_, HasSignalPriority);
  if (chosen == ready_.end() && timeslice_remaining_ > 0) {
    chosen = std::ranges::find(ready_, current_serial_, &Thread::serial);
  }
  if (chosen == ready_.end()) {
    chosen = ready_.begin() + static_cast<int64_t>(random_.NextBelow(ready_.size()));
    current_serial_ = (*chosen)->serial;
    timeslice_remaining_ = kMinTimeslice + static_cast<int64_t>(random_.NextBelow(kTimesliceRange));
  }
  Thread* thread = *chosen;
  if (thread->next_action() != Thread::NextAction::kProbe) CountDispatch();
  Remove(*thread);
  return thread;
}

}  // namespace quotarig::supervisor
