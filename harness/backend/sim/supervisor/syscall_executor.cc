#include "harness/backend/sim/supervisor/syscall_executor.h"

#include <sys/syscall.h>

#include "harness/backend/sim/supervisor/file_operands.h"
#include "harness/backend/sim/supervisor/instruction_traps.h"
#include "harness/backend/sim/supervisor/paths.h"
#include "harness/backend/sim/supervisor/syscall_traits.h"

namespace quotarig::supervisor {

void SyscallExecutor::Resume(Thread& thread, Tracee::ResumeUntil until) {
  clock_.PublishTime(thread);
  thread.MarkSignalsDelivered();
  tracer_.Run(thread, until);
}

void SyscallExecutor::SkipSyscall(Thread& thread, int64_t result) {
  Registers registers = thread.syscall.entry_regs;
  registers.orig_rax = -1;  // makes the kernel skip the syscall
  registers.rax = result;
  thread.tracee.SetRegisters(registers);
  Resume(thread);
}

// True if a syscall that could block or wake a thread on a pipe or device does neither on this
// file. Program loading makes hundreds of these.
bool SyscallExecutor::IsNonBlockingFileOp(Thread& thread) {
  const Registers& regs = thread.syscall.entry_regs;
  TracedContainer& container = thread.container();
  files_are_watched_ |= WatchesFiles(regs);
  files_are_leased_ |= TakesFileLease(regs);
  container.may_hold_file_locks |= MayLockFile(regs);
  if (thread.syscall.opens_library) return true;
  return UsesRegularFile(thread) && !files_are_watched_ &&
         !(regs.number() == SYS_close && container.may_hold_file_locks);
}

void SyscallExecutor::EnterKernel(Thread& thread, const Registers& regs) {
  SyscallState& state = thread.syscall;
  if (state.is_modified) thread.tracee.SetRegisters(state.issued_regs = regs);
  const bool needs_result = file_times_.OnSyscallEntry(thread) || InstructionTraps::MapsCode(regs);
  state.wake_mask = GetWakeMask(state.entry_regs);
  state.wait_reason = GetWaitReason(thread);
  if (regs.number() == SYS_mmap || regs.number() == SYS_shmat) thread.process->futex_keys.clear();
  const bool is_non_blocking = IsNonBlockingFileOp(thread);
  if (is_non_blocking) state.wake_mask = kWakeNone;
  if (is_non_blocking || IsNonBlocking(regs)) {
    thread.RecordProgress();
    const bool needs_exit_stop = state.is_modified || needs_result || ReturnsPath(thread);
    return needs_exit_stop ? tracer_.Run(thread, Tracee::ResumeUntil::kSyscallExit)
                           : Resume(thread);
  }
  tracer_.ResumeBlockingSyscall(thread);
  if (state.timeout && !state.timeout->is_poll) thread.SetSyscallDeadline(state.timeout->deadline);
}

// With file leases, an open can also block on the lease holder.
bool SyscallExecutor::NeedsOnlyStorage(Thread& thread) const {
  return !files_are_leased_ && WaitsForStorage(thread);
}

}  // namespace quotarig::supervisor
