#include "harness/backend/sim/supervisor/instruction_scan.h"

#include <gtest/gtest.h>

#include <vector>

#include "base/random.h"

namespace quotarig::supervisor {
namespace {

using Kind = HostInstruction::Kind;

std::vector<HostInstruction> ScanAfterNops(size_t nop_count, const std::vector<uint8_t>& bytes) {
  std::vector<uint8_t> code(nop_count, 0x90);
  code.insert(code.end(), bytes.begin(), bytes.end());
  return FindHostInstructions(code);
}

TEST(InstructionScan, FindsInstructionsAtEveryAlignment) {
  // rdtsc; rdtscp; rdrand %r9; rdseed %dx
  const std::vector<uint8_t> bytes = {0x0f, 0x31, 0x0f, 0x01, 0xf9, 0x49, 0x0f,
                                      0xc7, 0xf1, 0x66, 0x0f, 0xc7, 0xfa};
  for (size_t nop_count = 0; nop_count < 600; ++nop_count) {
    const std::vector<HostInstruction> found = ScanAfterNops(nop_count, bytes);
    ASSERT_EQ(found.size(), 4) << nop_count;
    const auto get_fields = [&](size_t index) {
      const HostInstruction& instruction = found[index];
      return std::tuple<size_t, Kind, int, int, int>(
          instruction.offset - nop_count, instruction.kind, instruction.length,
          instruction.register_index, instruction.operand_width);
    };
    EXPECT_EQ(get_fields(0), std::tuple(0, Kind::kRdtsc, 2, 0, 0));
    EXPECT_EQ(get_fields(1), std::tuple(2, Kind::kRdtscp, 3, 0, 0));
    EXPECT_EQ(get_fields(2), std::tuple(5, Kind::kRandom, 4, 9, 64));
    EXPECT_EQ(get_fields(3), std::tuple(9, Kind::kRandom, 4, 2, 16));
  }
}

TEST(InstructionScan, IgnoresOpcodeBytesInOtherInstructions) {
  EXPECT_TRUE(ScanAfterNops(100, {0x74, 0x0f, 0x31, 0xc0}).empty());        // je; xor %eax,%eax
  EXPECT_TRUE(ScanAfterNops(100, {0xb8, 0x0f, 0xc7, 0xf0, 0x00}).empty());  // mov $imm,%eax
  EXPECT_TRUE(ScanAfterNops(100, {0xf3, 0x0f, 0xc7, 0xf8}).empty());        // rdpid
}

TEST(InstructionScan, IgnoresTablesOfConstants) {
  Random random(1);
  std::vector<uint8_t> table(4 << 20);
  for (uint8_t& byte : table) byte = static_cast<uint8_t>(random.Next());
  for (size_t offset = 1024; offset < table.size(); offset += 1024) {
    table[offset] = 0x0f;
    table[offset + 1] = 0x31;
  }
  EXPECT_EQ(FindHostInstructions(table).size(), 0);
}

}  // namespace
}  // namespace quotarig::supervisor
