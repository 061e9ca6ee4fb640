#pragma once

#include "harness/backend/sim/supervisor/scheduler.h"
#include "harness/backend/sim/supervisor/syscall_executor.h"
#include "harness/backend/sim/supervisor/thread_clock.h"
#include "harness/backend/sim/supervisor/tracer.h"

namespace quotarig::supervisor {

// Detects and preempts threads that run for a long time without a syscall.
//
// Such a thread is either computing, which takes no virtual time and must not be preempted, or
// spinning on another thread, which cannot run until the spinner is stopped. A probe single-steps
// the thread: if its registers and stack frame repeat, it is spinning. A spinner that counts
// iterations looks like computation, so any thread is preempted after 2 s of CPU time. That time is
// measured from its last page-in: a spinner pages nothing in, and the CPU time of a thread that
// does depends on the host's page cache.
class SpinDetector {
 public:
  SpinDetector(sim::Engine& engine, Scheduler& scheduler, Tracer& tracer, const ThreadClock& clock,
               SyscallExecutor& executor, Duration cpu_budget)
      : engine_(engine),
        scheduler_(scheduler),
        tracer_(tracer),
        clock_(clock),
        executor_(executor),
        cpu_budget_(cpu_budget) {}

  // Call at each tick for the thread that ran last. Returns false if it has spent `cpu_budget` of
  // CPU time only computing, or polling while no event is pending.
  [[nodiscard]] bool OnTick(Thread& thread);

  // Single-steps a preempted spinner briefly to check whether it is still spinning.
  void RecheckSpinner(Thread& thread);

  void OnProbeStop(Thread& thread);

  // True if a preemption, whose timing depends on real time, may have changed the schedule.
  bool caused_nondeterminism() const { return caused_nondeterminism_; }

 private:
  void EndProbe(Thread& thread, bool is_looping);

  sim::Engine& engine_;
  Scheduler& scheduler_;
  Tracer& tracer_;
  const ThreadClock& clock_;
  SyscallExecutor& executor_;
  const Duration cpu_budget_;
  bool caused_nondeterminism_ = false;
};

}  // namespace quotarig::supervisor
