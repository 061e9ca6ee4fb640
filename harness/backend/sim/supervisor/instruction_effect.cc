#include "harness/backend/sim/supervisor/instruction_effect.h"

#include <algorithm>
#include <initializer_list>
#include <optional>

namespace quotarig::supervisor {
namespace {

using run_log::InstructionEffect;

bool IsOneOf(uint8_t byte, std::initializer_list<uint8_t> bytes) {
  return std::ranges::find(bytes, byte) != bytes.end();
}

// Return the effect of `opcode` with a memory operand, kNone if it cannot have one, or nullopt if
// it is unknown. `extension` is the reg field of the ModRM byte.
std::optional<InstructionEffect> ClassifyOneByteOpcode(uint8_t opcode, int extension) {
  if (opcode < 0x40 && opcode % 8 < 6) {  // add, or, adc, sbb, and, sub, xor, cmp
    if (opcode % 8 >= 4) return InstructionEffect::kNone;
    return opcode % 8 >= 2 || opcode >= 0x38 ? InstructionEffect::kReads
                                             : InstructionEffect::kWrites;
  }
  // Pushes, pops, jumps, constants; sign extension, test, lea, ret, call.
  if (IsOneOf(opcode >> 4, {0x5, 0x7, 0xb}) ||
      IsOneOf(opcode, {0x68, 0x6a, 0x90, 0x98, 0x99, 0xa8, 0xa9, 0x8d, 0xc3, 0xe8, 0xe9, 0xeb})) {
    return InstructionEffect::kNone;
  }
  // Loads, imul, test; then stores and shifts.
  if (IsOneOf(opcode, {0x63, 0x8a, 0x8b, 0x69, 0x6b, 0x84, 0x85})) return InstructionEffect::kReads;
  if (IsOneOf(opcode, {0x88, 0x89, 0xc6, 0xc7, 0xc0, 0xc1, 0xd0, 0xd1, 0xd2, 0xd3})) {
    return InstructionEffect::kWrites;
  }
  if (IsOneOf(opcode, {0x86, 0x87})) return InstructionEffect::kSynchronizes;  // xchg
  const auto writes_if = [](bool writes) {
    return writes ? InstructionEffect::kWrites : InstructionEffect::kReads;
  };
  if (IsOneOf(opcode, {0x80, 0x81, 0x83})) return writes_if(extension != 7);  // unless cmp
  if (IsOneOf(opcode, {0xf6, 0xf7})) return writes_if(extension / 2 == 1);    // not, neg
  if (IsOneOf(opcode, {0xfe, 0xff})) return writes_if(extension < 2);         // inc, dec
  return std::nullopt;
}

std::optional<InstructionEffect> ClassifyTwoByteOpcode(uint8_t opcode) {
  // Jumps, endbr64, nop.
  if (opcode >> 4 == 0x8 || IsOneOf(opcode, {0x1e, 0x1f})) return InstructionEffect::kNone;
  // cmov, imul, widening loads, bit scans, SSE loads and xor.
  if (opcode >> 4 == 0x4 || IsOneOf(opcode, {0xaf, 0xb6, 0xb7, 0xbe, 0xbf, 0xbc, 0xbd, 0x10, 0x28,
                                             0x6e, 0x6f, 0x57, 0xef})) {
    return InstructionEffect::kReads;
  }
  // setcc, SSE stores.
  if (opcode >> 4 == 0x9 || IsOneOf(opcode, {0x11, 0x29, 0x7f, 0xd6}))
    return InstructionEffect::kWrites;
  return std::nullopt;
}

}  // namespace

InstructionEffect ClassifyInstruction(std::span<const uint8_t> code) {
  constexpr uint8_t kSibRspOnly = 0x24;  // as a SIB byte
  bool can_be_on_stack = true;
  for (; !code.empty() && IsOneOf(code[0], {0x66, 0xf2, 0xf3, 0x2e, 0x3e, 0x64, 0x65});
       code = code.subspan(1)) {
    if (IsOneOf(code[0], {0x64, 0x65})) can_be_on_stack = false;  // fs, gs
  }
  if (!code.empty() && code[0] >> 4 == 0x4) {  // REX; its X and B bits select r8 to r15
    if ((code[0] & 3) != 0) can_be_on_stack = false;
    code = code.subspan(1);
  }
  if (code.size() < 4) return InstructionEffect::kWrites;

  if (code[0] == 0xf0 || (code[0] == 0x0f && code[1] == 0x05)) {  // lock, syscall
    return InstructionEffect::kSynchronizes;
  }

  const bool is_two_byte_opcode = code[0] == 0x0f;
  const std::span<const uint8_t> operand = code.subspan(is_two_byte_opcode ? 2 : 1);
  const std::optional<InstructionEffect> effect =
      is_two_byte_opcode ? ClassifyTwoByteOpcode(code[1])
                         : ClassifyOneByteOpcode(code[0], operand[0] >> 3 & 7);
  if (!effect) return InstructionEffect::kWrites;
  const bool is_register = operand[0] >> 6 == 3;
  const bool is_on_stack = can_be_on_stack && operand[0] % 8 == 4 && operand[1] == kSibRspOnly;
  return is_register || is_on_stack ? InstructionEffect::kNone : *effect;
}

}  // namespace quotarig::supervisor
