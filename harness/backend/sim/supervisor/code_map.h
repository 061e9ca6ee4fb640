#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "harness/backend/sim/supervisor/tracee.h"
#include "harness/results/run_log/run_log.h"
#include "harness/support/os/file.h"

namespace quotarig::supervisor {

// Maps the code addresses of one process to the interposer, the runtime or other files, without
// symbols.
class CodeMap {
 public:
  // `interposer` is a path; empty if there is none. Throws std::system_error.
  CodeMap(const Tracee& tracee, const std::string& interposer);

  bool IsInterposerCode(uint64_t address) const;
  bool IsRuntimeCode(uint64_t address);  // HIP, HSA, an SMI library or the vDSO
  run_log::InstructionEffect GetEffectAt(uint64_t address);
  // Returns file and offset, as addr2line takes them: "libc.so.6+0x8f2a0".
  std::string FormatAddress(uint64_t address);

  // Overwrites the interposer's text in this process with int3 if `enabled`, and otherwise restores
  // it. Throws std::system_error.
  void SetBreakpoints(bool enabled);
  bool has_breakpoints() const { return has_breakpoints_; }

 private:
  struct TextRange {
    uint64_t start;
    std::string bytes;
  };

  const MemoryMapping* FindCodeMapping(uint64_t address);

  Tracee tracee_;
  os::Fd memory_;
  std::vector<MemoryMapping> mappings_;  // sorted by address
  std::vector<TextRange> text_ranges_;
  std::unordered_map<uint64_t, run_log::InstructionEffect> effects_;
  bool has_breakpoints_ = false;
};

}  // namespace quotarig::supervisor
