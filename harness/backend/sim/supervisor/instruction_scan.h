// Finds the x86-64 instructions that read the real clock or the host's entropy with no system call.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace quotarig::supervisor {

struct HostInstruction {
  enum class Kind : uint8_t { kRdtsc, kRdtscp, kRandom };  // the last is rdrand or rdseed

  uint64_t offset;
  Kind kind;
  uint8_t length;
  // For kRandom: the destination register's encoding, and its width in bits.
  uint8_t register_index = 0;
  uint8_t operand_width = 0;
};

// `code` starts at an instruction. The same bytes inside another instruction, or in a table of
// constants, are not reported.
std::vector<HostInstruction> FindHostInstructions(std::span<const uint8_t> code);

}  // namespace quotarig::supervisor
