#pragma once

#include <cstdint>
#include <span>

#include "harness/results/run_log/run_log.h"

namespace quotarig::supervisor {

// Returns the effect, outside the thread's registers and stack, of the x86-64 instruction at the
// start of `code`. Only common opcodes are decoded; any other counts as a write.
run_log::InstructionEffect ClassifyInstruction(std::span<const uint8_t> code);

}  // namespace quotarig::supervisor
