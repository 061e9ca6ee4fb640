#include "harness/backend/sim/supervisor/syscall_handler.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <utility>

#include "base/check.h"
#include "harness/backend/sim/supervisor/clock_syscalls.h"
#include "harness/backend/sim/supervisor/device_syscalls.h"
#include "harness/backend/sim/supervisor/exec_setup.h"
#include "harness/backend/sim/supervisor/paths.h"
#include "harness/backend/sim/supervisor/resource_usage.h"
#include "harness/backend/sim/supervisor/signal_info.h"
#include "harness/backend/sim/supervisor/stack_scratch.h"
#include "harness/backend/sim/supervisor/syscall_traits.h"

namespace quotarig::supervisor {
namespace {

using Next = Thread::NextAction;

// Nagle's algorithm delays data until a real-time kernel timer fires, long after any virtual
// timeout. So setsockopt(TCP_NODELAY) is injected before connect and listen; accepted sockets
// inherit it.
bool InjectTcpNodelay(Thread& thread, Registers& regs) {
  if (regs.number() != SYS_connect && regs.number() != SYS_listen) return false;
  regs.orig_rax = SYS_setsockopt;
  regs.set_arg(1, IPPROTO_TCP);
  regs.set_arg(2, TCP_NODELAY);
  regs.set_arg(3, WriteStackScratch(thread, "\1"));
  regs.set_arg(4, sizeof(int));
  return true;
}

}  // namespace

void SyscallHandler::OnSeccompStop(Thread& thread) {
  thread.syscall = {.entry_regs = thread.tracee.registers()};
  thread.spin.RecordTrap();
  if (CountsTowardTimeslice(thread.syscall.entry_regs)) scheduler_.CountSyscall();
  const Instant thread_time = clock_.SyncTime(thread);
  scheduler_.Park(thread, SaturatingAdd(thread_time, clock_.ChargeSyscall(thread)),
                  Next::kExecuteSyscall);
}

void SyscallHandler::OnExec(Thread& thread) {
  thread.syscall = {};
  thread.process->futex_keys.clear();
  if (thread.process->timers) thread.process->timers->OnExec();
  const ExecInfo program = PrepareAfterExec(thread.tracee, random_);
  thread.process->vdso = program.vdso;
  instruction_traps_.PatchProgram(thread, program.entry_address);
  if (const auto owner = thread.process->owner) {
    thread.container().delegate.OnExec(*owner, program.has_loader);
  }
  scheduler_.MakeReady(thread, Next::kResume);
}

bool SyscallHandler::HandleBreakpoint(Thread& thread) {
  const std::optional<HostInstruction> instruction = InstructionTraps::FindTrapped(thread);
  if (!instruction) return false;
  thread.syscall = {};
  thread.spin.RecordTrap();
  const Instant thread_time = clock_.SyncTime(thread);
  const Instant end_time =
      SaturatingAdd(thread_time, clock_.ChargeInstruction(thread, *instruction));
  EmulateInstruction(thread.tracee, *instruction, end_time, random_);
  scheduler_.Park(thread, end_time, Next::kResume);
  return true;
}

void SyscallHandler::RunNextAction(Thread& thread) {
  switch (thread.next_action()) {
    case Next::kResume:
      return executor_.Resume(thread);
    case Next::kExecuteSyscall:
      return ExecuteSyscall(thread);
    case Next::kEndSleep:
      return timeout_handler_.EndSleep(thread);
    case Next::kEndGpuWait:
      if (EndGpuWait(thread, engine_, scheduler_)) executor_.Resume(thread);
      return;
    case Next::kEndFutexWait:
      return futex_handler_.EndWait(thread);
    case Next::kTimeOut:
      thread.syscall.timed_out = true;
      thread.tracee.Interrupt();
      return tracer_.WaitForSyscallExit(thread);
    case Next::kProbe:
      QR_CHECK(!"kProbe must be handled by SpinDetector");
  }
}

void SyscallHandler::ExecuteSyscall(Thread& thread) {
  const SyscallRestart restart = std::exchange(thread.restart, {});
  Registers regs = thread.syscall.entry_regs;
  if (IsDeviceRequest(regs)) {
    if (HandleDeviceRequest(thread, engine_, scheduler_)) executor_.Resume(thread);
    return;
  }
  if (IsTelemetryQuery(regs)) {
    HandleTelemetryQuery(thread);
    return executor_.Resume(thread);
  }
  ReportDriverIoctl(thread);
  log_.RecordSyscall(thread);
  if (const std::optional<int64_t> result = EmulateSyscall(thread))
    return executor_.SkipSyscall(thread, *result);
  if (EmulateVirtualRead(thread, regs)) return;
  if (VirtualTimers::IsTimerSyscall(regs)) {
    if (const std::optional<int64_t> result = HandleTimerSyscall(thread, regs))
      return executor_.SkipSyscall(thread, *result);
  }
  const bool is_restart = restart.address == regs.rip && restart.number == regs.number();
  if (!is_restart && InjectTcpNodelay(thread, regs)) {
    thread.syscall.is_modified = thread.syscall.is_injected = true;
    return executor_.EnterKernel(thread, regs);
  }

  std::optional<Timeout>& timeout = thread.syscall.timeout;
  timeout = timeout_handler_.ComputeTimeout(
      thread.tracee, regs, is_restart ? std::optional(restart.deadline) : std::nullopt);
  if (timeout && IsSleep(regs)) return timeout_handler_.BeginSleep(thread);
  if (IsFutexSyscall(regs) && futex_handler_.HandleSyscall(thread)) return;
  if (timeout && !timeout->is_poll && timeout->deadline != kInfiniteTime) {
    RemoveTimeout(regs);
    thread.syscall.is_modified = true;
  }
  if (RedirectPaths(thread, regs)) thread.syscall.is_modified = true;
  executor_.EnterKernel(thread, regs);
}

std::optional<int64_t> SyscallHandler::EmulateSyscall(Thread& thread) {
  switch (thread.syscall.entry_regs.number()) {
    case SYS_sched_yield:
    case SYS_sched_setaffinity:  // tracees stay on the supervisor's CPU
      return 0;
    case SYS_prctl:  // a non-dumpable tracee's memory cannot be read
      return thread.syscall.entry_regs.arg(0) == PR_SET_DUMPABLE ? std::optional(0) : std::nullopt;
    case SYS_clock_gettime:
    case SYS_gettimeofday:
    case SYS_time:
      return EmulateClockRead(thread, engine_.now());
    default:
      if (const auto result = EmulateUsageSyscall(thread, engine_.now())) return result;
      return FilterExternalSignal(thread);
  }
}

bool SyscallHandler::EmulateVirtualRead(Thread& thread, Registers& regs) {
  const std::optional<int64_t> result = virtual_reads_.EmulateRead(thread, regs);
  if (!result) return false;
  thread.RecordProgress();
  if (regs.number() == thread.syscall.entry_regs.number()) {
    executor_.SkipSyscall(thread, *result);
    return true;
  }
  thread.syscall.is_modified = true;
  thread.syscall.emulated_result = result;
  thread.tracee.SetRegisters(regs);
  tracer_.Run(thread, Tracee::ResumeUntil::kSyscallExit);
  return true;
}

std::optional<int64_t> SyscallHandler::HandleTimerSyscall(Thread& thread, Registers& regs) {
  ThreadGroup& process = *thread.process;
  if (!process.timers) {
    process.timers = std::make_unique<VirtualTimers>(
        engine_, process.pid, [this, &container = process.container](bool signalled) {
          tracer_.MarkMaybeWoken(container, signalled ? kWakeAll : kByInput);
        });
  }
  const std::optional<int64_t> result = process.timers->OnSyscallEntry(thread.tracee, regs);
  if (result == -ENOSYS)
    process.container.delegate.ReportUnsupported("timerfd (this host denies pidfd_getfd)");
  thread.syscall.is_modified = !result;
  return result;
}

void SyscallHandler::OnSyscallExit(Thread& thread) {
  SyscallState& state = thread.syscall;
  Registers registers = thread.tracee.registers();
  int64_t result = state.emulated_result.value_or(registers.result());
  if (state.is_injected) return FinishInjectedSyscall(thread);
  const unsigned wake_mask = NarrowWakeMask(state, result);
  thread.futex.EndWait();
  if (wake_mask != kWakeNone && !futex_handler_.MarkWokenWaiters(thread))
    tracer_.MarkMaybeWoken(thread.container(), wake_mask);
  state.wake_mask = kWakeNone;

  if (VirtualTimers::IsTimerSyscall(state.entry_regs)) {
    thread.process->timers->OnSyscallExit(thread.tracee, state.entry_regs, result);
  }
  if (InstructionTraps::MapsCode(state.entry_regs) && result >= 0) {
    instruction_traps_.PatchMapping(thread, result);
  }
  log_.RecordResult(thread, result);
  AccountForWaitedChild(tracer_, thread, result);
  VirtualizeAcceptedSignal(thread, result);
  const Duration cost = file_times_.OnSyscallExit(thread, result);
  if (ReturnsPath(thread)) result = TranslateReturnedPath(thread, result);
  RestoreStackScratch(thread);
  if (state.timeout) result = timeout_handler_.FinishTimedSyscall(thread, result);
  if (state.is_modified || result != registers.result()) {
    registers = state.entry_regs;
    registers.rax = result;
    thread.tracee.SetRegisters(registers);
  }

  if (IsEmptyPoll(state.entry_regs, result) ||
      (state.timeout && state.timeout->is_poll && result <= 0)) {
    return scheduler_.Park(thread, engine_.now() + clock_.ChargeEmptyPoll(thread), Next::kResume);
  }
  thread.RecordProgress();
  scheduler_.Park(thread, engine_.now() + cost, Next::kResume);
}

void SyscallHandler::FinishInjectedSyscall(Thread& thread) {
  constexpr int kSyscallInstructionSize = 2;
  RestoreStackScratch(thread);
  Registers registers = thread.syscall.entry_regs;
  thread.restart = {registers.rip, registers.number()};
  registers.rax = registers.number();
  registers.rip -= kSyscallInstructionSize;
  thread.tracee.SetRegisters(registers);
  scheduler_.MakeReady(thread, Next::kResume);
}

}  // namespace quotarig::supervisor
