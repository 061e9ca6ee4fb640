#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/random.h"
#include "harness/backend/sim/supervisor/instruction_scan.h"
#include "harness/backend/sim/supervisor/nondeterminism.h"
#include "harness/backend/sim/supervisor/thread.h"

namespace quotarig::supervisor {

// Replaces each instruction of instruction_scan.h with a breakpoint as its file is mapped.
//
// rdrand cannot be trapped, and PR_SET_TSC slows every context switch in a virtual machine by 20 %.
// The dynamic loader is not patched: it reads the TSC only for its own statistics.
class InstructionTraps {
 public:
  explicit InstructionTraps(NondeterminismLog& log) : log_(log) {}

  // Call after an exec. `entry_address` is the program's AT_ENTRY.
  void PatchProgram(const Thread& thread, uint64_t entry_address);
  static bool MapsCode(const Registers& regs);
  // Call when a syscall for which MapsCode holds has returned `address`.
  void PatchMapping(const Thread& thread, uint64_t address);

  // For a SIGTRAP: the instruction whose breakpoint has stopped the thread, if there is one.
  static std::optional<HostInstruction> FindTrapped(const Thread& thread);

 private:
  using FileVersion = std::tuple<dev_t, ino_t, time_t, long>;

  const std::vector<HostInstruction>& ScanFile(const std::string& path);
  void Patch(const Thread& thread, uint64_t address, const HostInstruction& instruction);

  NondeterminismLog& log_;
  std::map<FileVersion, std::vector<HostInstruction>> by_file_;
};

// Emulates `instruction` for a tracee that is stopped at its breakpoint. The TSC runs at 1 GHz.
void EmulateInstruction(const Tracee& tracee, const HostInstruction& instruction, Instant now,
                        Random& random);

}  // namespace quotarig::supervisor
