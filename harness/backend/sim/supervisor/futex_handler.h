#pragma once

#include <cstdint>
#include <vector>

#include "harness/backend/sim/supervisor/scheduler.h"
#include "harness/backend/sim/supervisor/syscall_executor.h"
#include "harness/backend/sim/supervisor/tracer.h"

namespace quotarig::supervisor {

// Emulates FUTEX_WAIT and FUTEX_WAKE. futex_table.h has the design.
class FutexHandler {
 public:
  FutexHandler(const sim::Engine& engine, Scheduler& scheduler, Tracer& tracer,
               SyscallExecutor& executor)
      : engine_(engine), scheduler_(scheduler), tracer_(tracer), executor_(executor) {}

  // Returns true if it has resumed `thread` or handed it to the scheduler, and false if the kernel
  // must execute its syscall. REQUIRES: IsFutexSyscall holds, and `thread.syscall.timeout` is set
  // if the syscall has one.
  bool HandleSyscall(Thread& thread);

  // Performs NextAction::kEndFutexWait: completes the wait, forwards it, or parks `thread` again.
  void EndWait(Thread& thread);

  // Call after the kernel has executed a syscall that may have woken threads. If it was a
  // FUTEX_WAKE whose waiters are known, passes them to Tracer::MarkMaybeWoken and returns true.
  bool MarkWokenWaiters(const Thread& waker);

 private:
  bool CanTrackWaiters(const Thread& thread) const;
  std::vector<Thread*> FindWaiters(const Thread& waker) const;
  bool BeginWait(Thread& thread);
  bool WakeWaiters(Thread& waker);
  bool MoveWaiterToKernel(const std::vector<Thread*>& waiters, Thread& thread);
  void WaitInKernel(Thread& thread);
  void CompleteWait(Thread& thread, int64_t result);

  const sim::Engine& engine_;
  Scheduler& scheduler_;
  Tracer& tracer_;
  SyscallExecutor& executor_;
  bool has_unemulated_shared_ops_ = false;
};

}  // namespace quotarig::supervisor
