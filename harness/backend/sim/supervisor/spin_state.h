#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.h"
#include "harness/backend/sim/supervisor/tracee.h"
#include "sim/engine.h"

namespace quotarig::supervisor {

// Per-thread state of SpinDetector. Other classes change it only through the methods.
struct SpinState {
  struct Sample {
    uint64_t count = UINT64_MAX;
    Duration cpu{};
  };

  // Call at a syscall or an emulated instruction.
  void RecordTrap() {
    CancelProbe();
    ++trap_count;
    preemptions = 0;
  }
  // Call at each trap of an InstructionStepper, which is slow and must not be detected as a spin.
  void RecordStepTrap() {
    CancelProbe();
    ++trap_count;
    RecordProgress();
  }
  void RecordProgress() { ++progress_trap_count; }
  // A poll counts as progress only while an event is pending.
  void RecordPoll(const sim::Engine& engine) {
    if (engine.next_deadline() != kInfiniteTime) RecordProgress();
  }
  void CancelProbe() { probe_steps.reset(); }
  bool is_probing() const { return probe_steps.has_value(); }

  uint64_t trap_count = 0;
  uint64_t progress_trap_count = 0;
  Sample last_trap;
  Sample last_progress_trap;
  Instant gpu_clock;
  uint64_t clock_reads = 0;
  Duration next_probe{};
  // The maximum values seen since the last trap, and the CPU time when one last increased.
  uint64_t major_fault_count = 0;
  uint64_t resident_page_count = 0;
  Duration cpu_at_last_page_in{};
  int preemptions = 0;  // since its last trap
  std::optional<int> probe_steps;
  int probe_repeats = 0;
  bool is_recheck = false;  // this probe is of a known spinner, which has not run since
  Registers probe_checkpoint{};
  std::string probe_checkpoint_stack;
};

}  // namespace quotarig::supervisor
