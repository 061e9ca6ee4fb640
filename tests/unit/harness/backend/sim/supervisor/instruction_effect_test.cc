#include "harness/backend/sim/supervisor/instruction_effect.h"

#include <gtest/gtest.h>

#include <vector>

namespace quotarig::supervisor {
namespace {

TEST(InstructionEffect, IsNoneOnlyForRegistersAndTheStack) {
  using enum run_log::InstructionEffect;
  const struct {
    const char* text;
    std::vector<uint8_t> code;
    run_log::InstructionEffect effect;
  } cases[] = {
      {"mov %rcx,%rax", {0x48, 0x89, 0xc8}, kNone},
      {"mov %rcx,8(%rsp)", {0x48, 0x89, 0x4c, 0x24, 0x08}, kNone},
      {"lea (%rax),%rcx", {0x48, 0x8d, 0x08}, kNone},
      {"push %rbp", {0x55}, kNone},
      {"endbr64", {0xf3, 0x0f, 0x1e, 0xfa}, kNone},
      {"mov (%rax),%rcx", {0x48, 0x8b, 0x08}, kReads},
      {"cmp %rcx,(%rax)", {0x48, 0x39, 0x08}, kReads},
      {"cmpl $1,(%rax)", {0x83, 0x38, 0x01}, kReads},
      {"call *(%rax)", {0xff, 0x10}, kReads},
      {"movzbl (%rax),%ecx", {0x0f, 0xb6, 0x08}, kReads},
      {"mov %rcx,(%rax)", {0x48, 0x89, 0x08}, kWrites},
      {"mov %rcx,(%r12)", {0x49, 0x89, 0x0c, 0x24}, kWrites},
      {"mov %rcx,(%rsp,%r12)", {0x4a, 0x89, 0x0c, 0x24}, kWrites},
      {"mov %rcx,%fs:(%rsp)", {0x64, 0x48, 0x89, 0x0c, 0x24}, kWrites},
      {"add %rcx,(%rax)", {0x48, 0x01, 0x08}, kWrites},
      {"addl $1,(%rax)", {0x83, 0x00, 0x01}, kWrites},
      {"incl (%rax)", {0xff, 0x00}, kWrites},
      {"negl (%rax)", {0xf7, 0x18}, kWrites},
      {"rep stosb", {0xf3, 0xaa}, kWrites},
      {"vmovdqu %ymm0,(%rax)", {0xc5, 0xfe, 0x7f, 0x00}, kWrites},
      {"lock cmpxchg %ecx,(%rax)", {0xf0, 0x0f, 0xb1, 0x08}, kSynchronizes},
      {"xchg %ecx,(%rax)", {0x87, 0x08}, kSynchronizes},
      {"syscall", {0x0f, 0x05}, kSynchronizes},
  };
  for (auto [text, code, effect] : cases) {
    code.resize(16, 0xcc);
    EXPECT_EQ(ClassifyInstruction(code), effect) << text;
  }
  EXPECT_EQ(ClassifyInstruction({}), kWrites);
}

}  // namespace
}  // namespace quotarig::supervisor
