#include "harness/backend/sim/supervisor/spin_detector.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <utility>

namespace quotarig::supervisor {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstProbeDelay = 30ms;
constexpr Duration kPreemptionThreshold = 2s;
constexpr int kProbeSteps = 1024;
constexpr int kSpinRepeatThreshold = 64;  // real computation also repeats a state occasionally
constexpr int kMaxBackoffExponent = 30;

// Returns the CPU time used since `count` last changed, at tick resolution.
Duration UpdateCpuTimeSinceChange(SpinState::Sample& sample, uint64_t count, Duration cpu) {
  if (sample.count != count) sample = {count, cpu};
  return cpu - sample.cpu;
}

// Returns the CPU time that the thread has used since it last trapped or paged in new memory.
Duration UpdateComputationTime(SpinState& spin, const Tracee::Usage& usage) {
  if (usage.major_fault_count > spin.major_fault_count ||
      usage.resident_page_count > spin.resident_page_count) {
    spin.cpu_at_last_page_in = usage.cpu_time;
  }
  spin.major_fault_count = usage.major_fault_count;
  spin.resident_page_count = std::max(usage.resident_page_count, spin.resident_page_count);
  return usage.cpu_time - std::max(spin.last_trap.cpu, spin.cpu_at_last_page_in);
}

// Unoptimised code keeps its loop counters here, so its registers can repeat while it computes.
std::string ReadStackTop(const Tracee& tracee, const Registers& registers) {
  constexpr size_t kRedZoneSize = 128;
  constexpr size_t kFrameSize = 512;
  std::string bytes(kRedZoneSize + kFrameSize, '\0');
  tracee.Read(registers.rsp - kRedZoneSize, bytes.data(), bytes.size());
  return bytes;
}

}  // namespace

bool SpinDetector::OnTick(Thread& thread) {
  SpinState& spin = thread.spin;
  const Tracee::Usage usage = thread.tracee.ReadUsage();
  const Duration cpu = usage.cpu_time;
  // A clock read through the vDSO counts as a syscall.
  const uint64_t reads = thread.process->gpu ? thread.process->gpu->shared_state().clock_reads : 0;
  if (std::exchange(spin.clock_reads, reads) != reads) {
    ++spin.trap_count;
    spin.RecordPoll(engine_);
  }
  if (UpdateCpuTimeSinceChange(spin.last_progress_trap, spin.progress_trap_count, cpu) >
      cpu_budget_)
    return false;

  if (spin.last_trap.count != spin.trap_count) {
    spin.next_probe = kFirstProbeDelay;
    spin.major_fault_count = spin.resident_page_count = 0;
  }
  const Duration cpu_since_trap = UpdateCpuTimeSinceChange(spin.last_trap, spin.trap_count, cpu);
  // A thread that polls the GPU yields by itself when an event is due.
  const Instant gpu_clock =
      thread.process->gpu ? thread.process->gpu->shared_state().now : kStartTime;
  const bool is_polling = std::exchange(spin.gpu_clock, gpu_clock) != gpu_clock;
  if (!thread.is_in_user_mode() || is_polling || spin.is_probing() || cpu_since_trap == 0s)
    return true;
  const Duration until_preemption = kPreemptionThreshold - UpdateComputationTime(spin, usage);
  // PTRACE_INTERRUPT on a thread that is already in a seccomp stop would interrupt its syscall, so
  // the state is read again just before it.
  if (cpu_since_trap < spin.next_probe ||
      thread.tracee.ReadKernelState() == Tracee::KernelState::kStopped)
    return true;

  spin.next_probe =
      cpu_since_trap + std::max(std::min(cpu_since_trap, until_preemption), kFirstProbeDelay);
  spin.probe_steps = 0;
  spin.probe_repeats = 0;
  spin.is_recheck = false;
  thread.tracee.Interrupt();
  return true;
}

void SpinDetector::RecheckSpinner(Thread& thread) {
  thread.spin.probe_steps = 0;
  thread.spin.is_recheck = true;
  executor_.Resume(thread, Tracee::ResumeUntil::kNextInstruction);
}

// Brent's method: each state is compared with the one at the last power of two.
void SpinDetector::OnProbeStop(Thread& thread) {
  SpinState& spin = thread.spin;
  const int step = ++*spin.probe_steps;
  const Registers registers = thread.tracee.registers();
  if (step > 1 && std::memcmp(&registers, &spin.probe_checkpoint, sizeof registers) == 0 &&
      ReadStackTop(thread.tracee, registers) == spin.probe_checkpoint_stack) {
    if (spin.is_recheck || ++spin.probe_repeats == kSpinRepeatThreshold)
      return EndProbe(thread, true);
    spin.probe_steps = kProbeSteps / 2;  // keeps the checkpoint for the next iteration
    return tracer_.Run(thread, Tracee::ResumeUntil::kNextInstruction);
  }
  if (step == kProbeSteps) return EndProbe(thread, false);
  if (std::has_single_bit(static_cast<unsigned>(step))) {
    spin.probe_checkpoint = registers;
    spin.probe_checkpoint_stack = ReadStackTop(thread.tracee, registers);
  }
  tracer_.Run(thread, Tracee::ResumeUntil::kNextInstruction);
}

void SpinDetector::EndProbe(Thread& thread, bool is_looping) {
  SpinState& spin = thread.spin;
  spin.probe_steps.reset();
  const bool is_computing =
      !is_looping && (spin.is_recheck || UpdateComputationTime(spin, thread.tracee.ReadUsage()) <
                                             kPreemptionThreshold);
  if (is_computing) return tracer_.Run(thread, Tracee::ResumeUntil::kNextTrap);

  const Instant thread_time = clock_.SyncTime(thread);
  const bool others_can_run = scheduler_.has_ready() || engine_.next_deadline() != kInfiniteTime ||
                              clock_.deadline() != kInfiniteTime;
  if (!is_looping && !others_can_run && !scheduler_.has_preempted()) {
    // A preemption would only advance the clock, by an amount that depends on real time.
    return scheduler_.Park(thread, thread_time, Thread::NextAction::kResume);
  }
  caused_nondeterminism_ = caused_nondeterminism_ || others_can_run || !is_looping;
  if (!spin.is_recheck) scheduler_.CountDispatch();  // it may have released another spinner
  if (is_looping) {
    spin.next_probe = {};
    return scheduler_.Preempt(thread, 1, kInfiniteTime, Thread::NextAction::kProbe);
  }
  // Exponential backoff, since each retry costs real time. The thread may be computing, so its
  // delay in virtual time is bounded too.
  const int64_t backoff = int64_t{1} << std::min(spin.preemptions++, kMaxBackoffExponent);
  scheduler_.Preempt(thread, backoff, SaturatingAdd(thread_time, 1ms * backoff),
                     Thread::NextAction::kResume);
}

}  // namespace quotarig::supervisor
