#pragma once

#include <string>
#include <vector>

#include "harness/backend/sim/supervisor/code_map.h"
#include "harness/backend/sim/supervisor/thread.h"

namespace quotarig::supervisor {

// Counts the instructions that one thread executes in the interposer and its callees, such as libc,
// excluding the ROCm runtime.
//
// Counted instructions are single-stepped. Other code runs at full speed with the interposer's text
// replaced by breakpoints, which catches every entry: a preloaded symbol, an audit hook, a callback
// or a return. The breakpoints are removed while other threads run.
class InstructionStepper {
 public:
  // REQUIRES: the thread is stopped outside the interposer.
  InstructionStepper(Thread& thread, const std::string& interposer);

  // OnSigtrap and OnScheduled return true if `thread` has reached another counted instruction, not
  // yet executed. Call OnSigtrap if OwnsSigtrap holds, and OnScheduled whenever the thread is
  // scheduled.
  bool OnSigtrap(Thread& thread);
  bool OnScheduled(Thread& thread);
  bool OwnsSigtrap(const Thread& thread) const;

  // Call before another thread of the process runs.
  void RemoveBreakpoints() { code_map_.SetBreakpoints(false); }
  // Removes the breakpoints and stops stepping `thread`.
  void Detach(Thread& thread);

  // One entry per counted instruction: the effect of what was executed since the previous one.
  const std::vector<run_log::InstructionEffect>& effects() const { return effects_; }
  std::string FormatLastAddress() { return code_map_.FormatAddress(last_address_); }
  pid_t process() const { return process_; }

 private:
  // An active call into the interposer: the stack pointer on entry, and at its last call to the
  // runtime.
  struct Frame {
    uint64_t entry_sp;
    uint64_t callout_sp = 0;
  };

  bool CountInstruction(Thread& thread, const Registers& registers);

  pid_t process_;
  CodeMap code_map_;
  std::vector<Frame> frames_;
  std::vector<run_log::InstructionEffect> effects_;
  uint64_t last_address_ = 0;
  run_log::InstructionEffect pending_effect_ = run_log::InstructionEffect::kSynchronizes;
};

}  // namespace quotarig::supervisor
