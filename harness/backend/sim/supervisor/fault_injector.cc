#include "harness/backend/sim/supervisor/fault_injector.h"

#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "harness/backend/sim/supervisor/syscall_traits.h"
#include "harness/workload/protocol/call_marker.h"

namespace quotarig::supervisor {
namespace {

using scenario::EventKind;

bool IsCallMarker(const Registers& regs) {
  return regs.number() == SYS_ioctl && regs.int_arg(0) == -1 &&
         static_cast<uint32_t>(regs.arg(1)) == workload::kCallMarkerRequest;
}

}  // namespace

FaultInjector::FaultInjector(sim::Engine& engine, Scheduler& scheduler, Tracer& tracer,
                             const ThreadClock& clock, SyscallExecutor& executor, Random random,
                             std::string interposer)
    : engine_(engine),
      scheduler_(scheduler),
      tracer_(tracer),
      clock_(clock),
      executor_(executor),
      random_(random),
      interposer_(std::move(interposer)) {}

void FaultInjector::Arm(size_t event_index, const scenario::Event& event,
                        run_log::ProcessId process) {
  armed_faults_.emplace(
      process,
      ArmedFault{event_index, &event,
                 event.duration ? SaturatingAdd(event.at, *event.duration) : kInfiniteTime});
}

bool FaultInjector::OnScheduled(Thread& thread) {
  if (!thread.process->owner) return false;
  std::erase_if(sessions_, [&](auto& entry) { return tracer_.FindThread(entry.first) == nullptr; });
  for (auto& [serial, session] : sessions_) {
    const bool is_sibling = session.stepper.process() == thread.process->pid;
    if (is_sibling && serial != thread.serial) session.stepper.RemoveBreakpoints();
  }
  if (ApplyPauseOrDelay(thread)) return true;
  const auto own_session = sessions_.find(thread.serial);
  if (own_session != sessions_.end() && own_session->second.stepper.OnScheduled(thread) &&
      Trigger(thread, false)) {
    return true;
  }
  return thread.next_action() == Thread::NextAction::kExecuteSyscall &&
         IsCallMarker(thread.syscall.entry_regs) && HandleCallMarker(thread);
}

bool FaultInjector::ApplyPauseOrDelay(Thread& thread) {
  if (thread.next_action() == Thread::NextAction::kTimeOut)
    return false;  // not in a ptrace-stop yet
  // Syscalls with paths vary with the containment mode, which must not affect the results.
  const bool can_delay = thread.next_action() == Thread::NextAction::kExecuteSyscall &&
                         CountsTowardTimeslice(thread.syscall.entry_regs) &&
                         !IsCallMarker(thread.syscall.entry_regs) &&
                         std::exchange(last_delayed_trap_[thread.serial], thread.spin.trap_count) !=
                             thread.spin.trap_count;
  Instant resume_time = engine_.now();
  for (auto [entry, end] = armed_faults_.equal_range(*thread.process->owner); entry != end;
       ++entry) {
    ArmedFault& fault = entry->second;
    if (fault.event->instruction != 0 || fault.end_time <= engine_.now()) continue;
    if (fault.event->kind == EventKind::kPause) {
      resume_time = std::max(resume_time, fault.end_time);
    } else if (can_delay) {
      resume_time = SaturatingAdd(resume_time,
                                  Duration(random_.NextBelow(fault.event->max_delay.count() + 1)));
      fault.has_triggered = true;
    }
  }
  if (resume_time == engine_.now()) return false;
  scheduler_.Park(thread, resume_time, thread.next_action());
  return true;
}

bool FaultInjector::HandleCallMarker(Thread& thread) {
  const uint64_t function_index = thread.syscall.entry_regs.arg(2);
  if (sessions_.contains(thread.serial) && Trigger(thread, true)) return true;

  std::vector<ArmedFault*> matching_faults;
  for (auto [entry, end] = armed_faults_.equal_range(*thread.process->owner); entry != end;
       ++entry) {
    ArmedFault& fault = entry->second;
    if (fault.event->instruction != 0 && function_index < scenario::kCalls.size() &&
        fault.event->call == scenario::kCalls[function_index].name &&
        ++fault.call_count == fault.event->nth) {
      matching_faults.push_back(&fault);
    }
  }
  if (!matching_faults.empty())
    sessions_.emplace(thread.serial, SteppingSession{{thread, interposer_}, matching_faults});

  executor_.SkipSyscall(thread, 0);
  return true;
}

bool FaultInjector::OnSigtrap(Thread& thread) {
  const auto own_session = sessions_.find(thread.serial);
  if (own_session == sessions_.end() || !own_session->second.stepper.OwnsSigtrap(thread))
    return false;
  thread.spin.RecordStepTrap();
  if (!own_session->second.stepper.OnSigtrap(thread) || !Trigger(thread, false)) {
    tracer_.Run(thread, Tracee::ResumeUntil::kNextTrap);
  }
  return true;
}

// Triggers the faults due at this instruction, or all if `has_returned`. Returns true if `thread`
// was parked.
bool FaultInjector::Trigger(Thread& thread, bool has_returned) {
  auto& [stepper, faults] = sessions_.at(thread.serial);
  const run_log::ProcessId owner = *thread.process->owner;
  bool should_kill = false;
  Duration pause{};
  std::erase_if(faults, [&, &stepper = stepper](ArmedFault* fault) {
    if (!has_returned && fault->event->instruction != stepper.effects().size()) return false;
    fault->has_triggered = true;
    should_kill = should_kill || fault->event->kind == EventKind::kKill;
    pause = std::max(pause, fault->event->duration.value_or(pause));
    injection_points_.push_back({fault->event_index, owner,
                                 has_returned ? "" : stepper.FormatLastAddress(),
                                 stepper.effects()});
    return true;
  });
  if (faults.empty()) {
    stepper.Detach(thread);
    sessions_.erase(thread.serial);
  }
  if (!should_kill && pause == Duration::zero()) return false;

  const Instant thread_time = clock_.SyncTime(thread);
  scheduler_.Park(thread, should_kill ? kInfiniteTime : SaturatingAdd(thread_time, pause),
                  has_returned ? Thread::NextAction::kExecuteSyscall : Thread::NextAction::kResume);
  if (should_kill) KillProcessTree(owner, thread.container());
  return true;
}

void FaultInjector::KillProcessTree(run_log::ProcessId owner, const TracedContainer& container) {
  for (const auto& [serial, thread] : tracer_.threads()) {
    if (thread.process->owner == owner) Tracee(thread.process->pid).SignalProcess(SIGKILL);
  }
  tracer_.MarkMaybeWoken(container, kWakeAll);
}

void FaultInjector::CollectResults(run_log::RunLog& run_log) const {
  for (const auto& [process, fault] : armed_faults_) {
    if (fault.has_triggered) run_log.event_applied.at(fault.event_index) = true;
  }
  run_log.injection_points = injection_points_;
}

}  // namespace quotarig::supervisor
