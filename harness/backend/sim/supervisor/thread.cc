#include "harness/backend/sim/supervisor/thread.h"

#include <utility>

#include "base/check.h"

namespace quotarig::supervisor {
namespace {

constexpr bool IsLegalTransition(Thread::State from, Thread::State to) {
  using enum Thread::State;
  if (from == kTransient) return true;
  switch (to) {
    case kTransient:
      return true;
    case kReady:
      return from != kStopped && from != kZombie;
    case kParked:
      return from == kRunning || from == kReady;
    case kRunning:
      return from == kRunning || from == kBlocked;
    case kPreempted:
    case kBlocked:
      return from == kRunning;
    default:
      return false;
  }
}

}  // namespace

Thread::Thread(sim::Engine& engine, pid_t tid, std::shared_ptr<ThreadGroup> thread_group,
               uint64_t creation_serial, const std::function<void(Thread&)>& on_wake_time)
    : tracee(tid),
      process(std::move(thread_group)),
      serial(creation_serial),
      timer_(engine, [this, on_wake_time] { on_wake_time(*this); }) {}

Thread::~Thread() {
  if (process->gpu) process->gpu->RemoveWatcher(*this);
}

bool Thread::IsHeldInPtraceStop() const {
  if (state_ == State::kReady) return next_action_ != NextAction::kTimeOut;
  return state_ == State::kParked || state_ == State::kPreempted;
}

void Thread::ChangeState(State state) {
  QR_CHECK(IsLegalTransition(state_, state));
  state_ = state;
}

void Thread::MarkTransient() {
  ChangeState(State::kTransient);
  timer_.Cancel();
}

void Thread::MarkReady(NextAction next) {
  ChangeState(State::kReady);
  next_action_ = next;
  timer_.Cancel();
}

void Thread::MarkParked(Instant wake_time, NextAction next) {
  ChangeState(State::kParked);
  next_action_ = next;
  timer_.Set(wake_time);
}

void Thread::MarkPreempted(Instant wake_time, NextAction next) {
  ChangeState(State::kPreempted);
  next_action_ = next;
  timer_.Set(wake_time);
}

void Thread::MarkRunning(bool is_in_user_mode) {
  ChangeState(State::kRunning);
  is_in_user_mode_ = is_in_user_mode;
}

void Thread::MarkBlocked() { ChangeState(State::kBlocked); }

void Thread::MarkStopped() { ChangeState(State::kStopped); }

void Thread::MarkZombie() {
  ChangeState(State::kZombie);
  syscall.wait_reason = kByChild;
  futex.EndWait();
  if (process->gpu) process->gpu->RemoveWatcher(*this);
}

void Thread::SetSyscallDeadline(Instant deadline) {
  QR_CHECK(state_ == State::kBlocked);
  timer_.Set(deadline);
}

}  // namespace quotarig::supervisor
