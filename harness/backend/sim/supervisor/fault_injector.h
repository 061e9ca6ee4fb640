#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/random.h"
#include "harness/backend/sim/supervisor/instruction_stepper.h"
#include "harness/backend/sim/supervisor/syscall_executor.h"
#include "harness/backend/sim/supervisor/thread_clock.h"
#include "harness/scenario/model/event.h"

namespace quotarig::supervisor {

// Injects the faults that need ptrace: `pause`, `delay`, and `kill` at an instruction inside an API
// call. Created only for runs that have such an event.
class FaultInjector {
 public:
  FaultInjector(sim::Engine& engine, Scheduler& scheduler, Tracer& tracer, const ThreadClock& clock,
                SyscallExecutor& executor, Random random, std::string interposer);

  // Arms `event`, the scenario's event at `event_index`, for `process`. `event` must outlive this
  // object.
  void Arm(size_t event_index, const scenario::Event& event, run_log::ProcessId process);

  // Both return true if they have resumed or parked `thread`, so that the caller must not.
  bool OnScheduled(Thread& thread);
  bool OnSigtrap(Thread& thread);

  void CollectResults(run_log::RunLog& run_log) const;

 private:
  struct ArmedFault {
    size_t event_index;
    const scenario::Event* event;
    Instant end_time;
    uint64_t call_count = 0;
    bool has_triggered = false;
  };
  struct SteppingSession {
    InstructionStepper stepper;
    std::vector<ArmedFault*> faults;  // not yet triggered
  };

  bool ApplyPauseOrDelay(Thread& thread);
  bool HandleCallMarker(Thread& thread);
  bool Trigger(Thread& thread, bool has_returned);
  void KillProcessTree(run_log::ProcessId owner, const TracedContainer& container);

  sim::Engine& engine_;
  Scheduler& scheduler_;
  Tracer& tracer_;
  const ThreadClock& clock_;
  SyscallExecutor& executor_;
  Random random_;
  const std::string interposer_;

  std::multimap<run_log::ProcessId, ArmedFault> armed_faults_;
  std::map<uint64_t, SteppingSession> sessions_;    // by thread serial
  std::map<uint64_t, uint64_t> last_delayed_trap_;  // thread serial -> trap_count
  std::vector<run_log::InjectionPoint> injection_points_;
};

}  // namespace quotarig::supervisor
