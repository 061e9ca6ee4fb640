#include "harness/backend/sim/supervisor/instruction_scan.h"

#include <Zydis/Decoder.h>
#include <emmintrin.h>

#include <algorithm>
#include <bit>
#include <optional>

namespace quotarig::supervisor {
namespace {

constexpr uint8_t kEscapeByte = 0x0f;

// Decoding all of a library would take a hundred times longer than this search for the opcodes:
// 0F 31 (rdtsc), 0F 01 F9 (rdtscp) and 0F C7 F0 to FF (rdrand and rdseed).
std::vector<size_t> FindOpcodeBytes(std::span<const uint8_t> code) {
  const auto is_opcode = [&](size_t offset) {
    const auto get_byte = [&](size_t index) { return index < code.size() ? code[index] : 0; };
    const int second = get_byte(offset + 1);
    const int third = get_byte(offset + 2);
    return code[offset] == kEscapeByte && (second == 0x31 || (second == 0x01 && third == 0xf9) ||
                                           (second == 0xc7 && third >= 0xf0));
  };
  const auto compare = [&](size_t offset, uint8_t byte) {
    return _mm_cmpeq_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(&code[offset])),
                          _mm_set1_epi8(static_cast<char>(byte)));
  };
  std::vector<size_t> offsets;
  size_t block = 0;
  for (; block + sizeof(__m128i) < code.size(); block += sizeof(__m128i)) {
    const __m128i second =
        compare(block + 1, 0x31) | compare(block + 1, 0x01) | compare(block + 1, 0xc7);
    auto mask = static_cast<unsigned>(_mm_movemask_epi8(compare(block, kEscapeByte) & second));
    for (; mask != 0; mask &= mask - 1) {
      const size_t offset = block + std::countr_zero(mask);
      if (is_opcode(offset)) offsets.push_back(offset);
    }
  }
  for (; block < code.size(); ++block) {
    if (is_opcode(block)) offsets.push_back(block);
  }
  return offsets;
}

std::optional<HostInstruction> ToHostInstruction(const ZydisDecodedInstruction& decoded,
                                                 size_t offset) {
  using Kind = HostInstruction::Kind;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_RDTSC:
      return HostInstruction{offset, Kind::kRdtsc, decoded.length};
    case ZYDIS_MNEMONIC_RDTSCP:
      return HostInstruction{offset, Kind::kRdtscp, decoded.length};
    case ZYDIS_MNEMONIC_RDRAND:
    case ZYDIS_MNEMONIC_RDSEED:
      return HostInstruction{offset, Kind::kRandom, decoded.length,
                             static_cast<uint8_t>(decoded.raw.rex.B << 3 | decoded.raw.modrm.rm),
                             decoded.operand_width};
    default:
      return std::nullopt;
  }
}

// Decodes from `distance` bytes before `target` to the instruction that contains it. x86 code
// resynchronizes within a few instructions of a wrong start, so an invalid instruction later than
// that means that the bytes are data.
std::optional<HostInstruction> DecodeUpTo(const ZydisDecoder& decoder,
                                          std::span<const uint8_t> code, size_t target,
                                          size_t distance) {
  constexpr size_t kResynchronizationSize = 64;
  const size_t start = target - std::min(target, distance);
  for (size_t offset = start; offset <= target;) {
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, nullptr, &code[offset],
                                                  code.size() - offset, &decoded))) {
      if (++offset > start + kResynchronizationSize) break;
    } else if (offset + decoded.length > target) {
      return ToHostInstruction(decoded, offset);
    } else {
      offset += decoded.length;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<HostInstruction> FindHostInstructions(std::span<const uint8_t> code) {
  // Most candidates span two instructions, which the short pass shows. Random data passes the long
  // one about once in a million times.
  constexpr size_t kShortDistance = 64;
  constexpr size_t kLongDistance = 512;
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  std::vector<HostInstruction> instructions;
  for (const size_t offset : FindOpcodeBytes(code)) {
    if (!DecodeUpTo(decoder, code, offset, kShortDistance)) continue;
    if (const auto found = DecodeUpTo(decoder, code, offset, kLongDistance)) {
      instructions.push_back(*found);
    }
  }
  return instructions;
}

}  // namespace quotarig::supervisor
