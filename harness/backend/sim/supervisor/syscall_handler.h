#pragma once

#include <cstdint>
#include <optional>

#include "base/random.h"
#include "harness/backend/sim/supervisor/file_times.h"
#include "harness/backend/sim/supervisor/futex_handler.h"
#include "harness/backend/sim/supervisor/instruction_traps.h"
#include "harness/backend/sim/supervisor/nondeterminism.h"
#include "harness/backend/sim/supervisor/scheduler.h"
#include "harness/backend/sim/supervisor/syscall_executor.h"
#include "harness/backend/sim/supervisor/thread_clock.h"
#include "harness/backend/sim/supervisor/timeout_handler.h"
#include "harness/backend/sim/supervisor/tracer.h"
#include "harness/backend/sim/supervisor/virtual_reads.h"

namespace quotarig::supervisor {

// Routes each intercepted syscall to the code that emulates it, or else to the kernel.
class SyscallHandler {
 public:
  SyscallHandler(sim::Engine& engine, Scheduler& scheduler, Tracer& tracer,
                 const ThreadClock& clock, SyscallExecutor& executor, FileTimes& file_times,
                 Random random, WakeupLatency wakeup_latency, NondeterminismLog& log)
      : engine_(engine),
        scheduler_(scheduler),
        tracer_(tracer),
        clock_(clock),
        executor_(executor),
        file_times_(file_times),
        random_(random),
        log_(log),
        futex_handler_(engine, scheduler, tracer, executor),
        timeout_handler_(engine, scheduler, clock, executor, wakeup_latency),
        virtual_reads_(engine, tracer, random_, log),
        instruction_traps_(log) {}

  // Handlers for ptrace-stops. They hand `thread` to the scheduler and do not resume it.
  void OnSeccompStop(Thread& thread);
  void OnSyscallExit(Thread& thread);
  void OnExec(Thread& thread);
  // False if the SIGTRAP is not from an instruction that InstructionTraps has replaced.
  bool HandleBreakpoint(Thread& thread);

  // Performs `thread.next_action()` once the scheduler has picked it. REQUIRES: that is not kProbe.
  void RunNextAction(Thread& thread);

 private:
  void ExecuteSyscall(Thread& thread);
  std::optional<int64_t> EmulateSyscall(Thread& thread);
  bool EmulateVirtualRead(Thread& thread, Registers& regs);
  std::optional<int64_t> HandleTimerSyscall(Thread& thread, Registers& regs);
  void FinishInjectedSyscall(Thread& thread);

  sim::Engine& engine_;
  Scheduler& scheduler_;
  Tracer& tracer_;
  const ThreadClock& clock_;
  SyscallExecutor& executor_;
  FileTimes& file_times_;
  Random random_;
  NondeterminismLog& log_;
  FutexHandler futex_handler_;
  TimeoutHandler timeout_handler_;
  VirtualReads virtual_reads_;
  InstructionTraps instruction_traps_;
};

}  // namespace quotarig::supervisor
