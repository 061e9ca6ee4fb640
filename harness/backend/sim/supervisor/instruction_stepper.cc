#include "harness/backend/sim/supervisor/instruction_stepper.h"

#include <sys/syscall.h>

#include <csignal>
#include <utility>

namespace quotarig::supervisor {
namespace {

// A child would inherit the breakpoints.
bool IsCloneSyscall(int64_t number) {
  return number == SYS_clone || number == kClone3 || number == SYS_fork || number == SYS_vfork;
}

}  // namespace

InstructionStepper::InstructionStepper(Thread& thread, const std::string& interposer)
    : process_(thread.process->pid), code_map_(thread.tracee, interposer) {
  thread.stepping_mode = Thread::SteppingMode::kRunToBreakpoint;
  code_map_.SetBreakpoints(true);
}

bool InstructionStepper::OwnsSigtrap(const Thread& thread) const {
  const std::optional<siginfo_t> signal = thread.tracee.GetSignalInfo();
  if (!signal) return false;
  if (thread.stepping_mode == Thread::SteppingMode::kSingleStep) {
    return signal->si_code == TRAP_TRACE || signal->si_code == TRAP_BRKPT;
  }
  return signal->si_code == SI_KERNEL && code_map_.has_breakpoints() &&
         code_map_.IsInterposerCode(thread.tracee.registers().rip - 1);
}

bool InstructionStepper::OnSigtrap(Thread& thread) {
  Registers registers = thread.tracee.registers();
  if (thread.stepping_mode == Thread::SteppingMode::kSingleStep)
    return CountInstruction(thread, registers);

  --registers.rip;
  thread.tracee.SetRegisters(registers);
  code_map_.SetBreakpoints(false);
  thread.stepping_mode = Thread::SteppingMode::kSingleStep;
  while (!frames_.empty() && frames_.back().entry_sp < registers.rsp) frames_.pop_back();
  const bool is_return = !frames_.empty() && registers.rsp > frames_.back().callout_sp;
  if (!is_return) frames_.push_back({registers.rsp});
  return CountInstruction(thread, registers);
}

bool InstructionStepper::OnScheduled(Thread& thread) {
  if (thread.stepping_mode == Thread::SteppingMode::kRunToBreakpoint) {
    code_map_.SetBreakpoints(thread.next_action() != Thread::NextAction::kExecuteSyscall ||
                             !IsCloneSyscall(thread.syscall.entry_regs.number()));
    return false;
  }
  // The exit from a blocking syscall is not reported as a single-step trap.
  if (thread.next_action() != Thread::NextAction::kResume) return false;
  const Registers registers = thread.tracee.registers();
  return registers.rip != last_address_ && CountInstruction(thread, registers);
}

bool InstructionStepper::CountInstruction(Thread& thread, const Registers& registers) {
  Frame& frame = frames_.back();
  if (registers.rsp <= frame.entry_sp && !code_map_.IsRuntimeCode(registers.rip)) {
    last_address_ = registers.rip;
    effects_.push_back(std::exchange(pending_effect_, code_map_.GetEffectAt(last_address_)));
    return true;
  }
  frame.callout_sp = registers.rsp;
  if (frame.callout_sp >= frame.entry_sp) frames_.pop_back();  // a return or a tail call
  pending_effect_ = run_log::InstructionEffect::kSynchronizes;
  thread.stepping_mode = Thread::SteppingMode::kRunToBreakpoint;
  code_map_.SetBreakpoints(true);
  return false;
}

void InstructionStepper::Detach(Thread& thread) {
  code_map_.SetBreakpoints(false);
  thread.stepping_mode = Thread::SteppingMode::kOff;
}

}  // namespace quotarig::supervisor
