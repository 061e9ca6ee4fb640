#include "harness/backend/sim/supervisor/futex_handler.h"

#include <linux/futex.h>

#include <algorithm>
#include <cerrno>

#include "harness/backend/sim/supervisor/syscall_traits.h"

namespace quotarig::supervisor {
namespace {

// Values of FutexKey::device that no file has.
constexpr uint64_t kPrivateByFlag = UINT64_MAX;
constexpr uint64_t kPrivateByMapping = UINT64_MAX - 1;

FutexKey GetFutexKey(const Thread& thread) {
  constexpr size_t kMaxCachedKeys = 4096;
  ThreadGroup& process = *thread.process;
  const uint64_t address = thread.syscall.entry_regs.arg(0);
  const auto pid = static_cast<uint64_t>(process.pid);
  if (IsPrivateFutex(thread.syscall.entry_regs)) return {kPrivateByFlag, pid, address};

  if (process.futex_keys.size() == kMaxCachedKeys) process.futex_keys.clear();
  const auto [cached, is_new] =
      process.futex_keys.try_emplace(address, FutexKey{kPrivateByMapping, pid, address});
  if (!is_new) return cached->second;
  if (const auto location = thread.tracee.FindInSharedMemory(address)) {
    cached->second = {location->device, location->inode, location->offset};
  }
  return cached->second;
}

uint32_t GetFutexBitset(const Registers& regs) {
  const int command = regs.int_arg(1) & FUTEX_CMD_MASK;
  return command == FUTEX_WAIT || command == FUTEX_WAKE ? FUTEX_BITSET_MATCH_ANY : regs.int_arg(5);
}

// False if the kernel would reject the FUTEX_WAIT in `regs`, whatever its timeout and futex word.
bool IsValidFutexWait(const Registers& regs) {
  const bool has_invalid_clock = (regs.int_arg(1) & FUTEX_CMD_MASK) == FUTEX_WAIT &&
                                 (regs.int_arg(1) & FUTEX_CLOCK_REALTIME) != 0;
  return regs.arg(0) % sizeof(uint32_t) == 0 && GetFutexBitset(regs) != 0 && !has_invalid_clock;
}

bool IsEmulatedFutexWaiter(const Thread* thread) { return thread->futex.is_emulated(); }

}  // namespace

// After a requeue, a waiter's original address no longer identifies its futex.
bool FutexHandler::CanTrackWaiters(const Thread& thread) const {
  return !(IsPrivateFutex(thread.syscall.entry_regs) ? thread.process->has_unemulated_futex_ops
                                                     : has_unemulated_shared_ops_);
}

std::vector<Thread*> FutexHandler::FindWaiters(const Thread& waker) const {
  if (tracer_.futexes().empty()) return {};  // GetFutexKey may have to read /proc/PID/maps
  return tracer_.futexes().FindWaiters(GetFutexKey(waker),
                                       GetFutexBitset(waker.syscall.entry_regs));
}

bool FutexHandler::HandleSyscall(Thread& thread) {
  const Registers& regs = thread.syscall.entry_regs;
  if (IsUnemulatedFutexOp(regs)) {
    thread.process->has_unemulated_futex_ops = true;
    has_unemulated_shared_ops_ |= regs.number() == kFutexWaitv || !IsPrivateFutex(regs);
  }
  if (IsFutexWait(regs)) return CanTrackWaiters(thread) && BeginWait(thread);
  if (IsFutexWake(regs) && CanTrackWaiters(thread)) return WakeWaiters(thread);
  return MoveWaiterToKernel(tracer_.futexes().ListAllWaiters(), thread);
}

bool FutexHandler::WakeWaiters(Thread& waker) {
  std::vector<Thread*> waiters = FindWaiters(waker);
  if (!std::ranges::all_of(waiters, IsEmulatedFutexWaiter))
    return MoveWaiterToKernel(waiters, waker);
  waker.RecordProgress();
  if (waiters.empty()) {
    executor_.Resume(waker);  // the kernel returns 0 too, or rejects the arguments
    return true;
  }
  // Linux wakes one waiter even if the count is 0 or negative.
  waiters.resize(
      std::min<size_t>(waiters.size(), std::max(waker.syscall.entry_regs.int_arg(2), 1)));
  for (Thread* waiter : waiters) {
    waiter->futex.MarkWoken();
    scheduler_.MakeReady(*waiter, Thread::NextAction::kEndFutexWait);
  }
  executor_.SkipSyscall(waker, std::ssize(waiters));
  return true;
}

bool FutexHandler::MarkWokenWaiters(const Thread& waker) {
  if (!IsFutexWake(waker.syscall.entry_regs) || !CanTrackWaiters(waker)) return false;
  for (const Thread* waiter : FindWaiters(waker)) tracer_.MarkMaybeWoken(*waiter);
  return true;
}

// Moves the first emulated waiter into the kernel and makes `thread` retry its syscall. One waiter
// at a time, so that the kernel queues them in the same order. Returns false if there is none.
bool FutexHandler::MoveWaiterToKernel(const std::vector<Thread*>& waiters, Thread& thread) {
  const auto first = std::ranges::find_if(waiters, IsEmulatedFutexWaiter);
  if (first == waiters.end()) return false;
  scheduler_.Remove(**first);
  WaitInKernel(**first);
  scheduler_.MakeReady(thread, Thread::NextAction::kExecuteSyscall);
  return true;
}

bool FutexHandler::BeginWait(Thread& thread) {
  SyscallState& state = thread.syscall;
  const Registers& regs = state.entry_regs;
  const bool can_emulate =
      state.timeout && state.timeout->deadline > engine_.now() && IsValidFutexWait(regs);
  const auto word = can_emulate ? thread.tracee.Read<int>(regs.arg(0)) : std::nullopt;
  thread.futex.BeginWait(tracer_.futexes(), GetFutexKey(thread), GetFutexBitset(regs),
                         word.has_value());
  if (!word) return false;
  thread.RecordProgress();
  if (*word != regs.int_arg(2)) {
    CompleteWait(thread, -EAGAIN);
  } else {
    state.wait_reason = GetWaitReason(thread);
    EndWait(thread);
  }
  return true;
}

void FutexHandler::EndWait(Thread& thread) {
  const FutexWaiter::State state = thread.futex.state();
  if (state == FutexWaiter::State::kWoken) return CompleteWait(thread, 0);
  if (state == FutexWaiter::State::kMaybeWoken || thread.may_have_signal())
    return WaitInKernel(thread);
  const Instant deadline = thread.syscall.timeout->deadline;
  if (deadline <= engine_.now()) return CompleteWait(thread, -ETIMEDOUT);
  scheduler_.Park(thread, deadline, Thread::NextAction::kEndFutexWait);
}

void FutexHandler::WaitInKernel(Thread& thread) {
  thread.futex.MarkInKernel();
  SyscallState& state = thread.syscall;
  Registers regs = state.entry_regs;
  state.is_modified = state.timeout->deadline != kInfiniteTime;
  if (state.is_modified) RemoveTimeout(regs);
  executor_.EnterKernel(thread, regs);
}

void FutexHandler::CompleteWait(Thread& thread, int64_t result) {
  thread.futex.EndWait();
  executor_.SkipSyscall(thread, result);
}

}  // namespace quotarig::supervisor
