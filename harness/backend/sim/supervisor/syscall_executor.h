#pragma once

#include <cstdint>

#include "harness/backend/sim/supervisor/file_times.h"
#include "harness/backend/sim/supervisor/thread_clock.h"
#include "harness/backend/sim/supervisor/tracer.h"

namespace quotarig::supervisor {

// The three ways for a thread to leave a ptrace-stop: return to user mode, skip its syscall, or
// execute it in the kernel. Each requires a stopped thread that is in no queue of the Scheduler.
class SyscallExecutor {
 public:
  SyscallExecutor(Tracer& tracer, const ThreadClock& clock, FileTimes& file_times)
      : tracer_(tracer), clock_(clock), file_times_(file_times) {}

  // Publishes the virtual time and resumes `thread`. From a seccomp stop, the kernel executes the
  // syscall without an exit stop, so it must not block.
  void Resume(Thread& thread, Tracee::ResumeUntil until = Tracee::ResumeUntil::kNextTrap);

  // Resumes `thread` from its seccomp stop as if the syscall had returned `result`.
  void SkipSyscall(Thread& thread, int64_t result);

  // Lets the kernel execute the syscall: `regs` if `thread.syscall.is_modified`, else the original.
  // If it may block, it is interrupted at the deadline of `thread.syscall.timeout`.
  void EnterKernel(Thread& thread, const Registers& regs);

  // True if a syscall that is blocked in the kernel waits only for the host's storage.
  bool NeedsOnlyStorage(Thread& thread) const;

 private:
  bool IsNonBlockingFileOp(Thread& thread);

  Tracer& tracer_;
  const ThreadClock& clock_;
  FileTimes& file_times_;
  bool files_are_watched_ = false;
  bool files_are_leased_ = false;
};

}  // namespace quotarig::supervisor
