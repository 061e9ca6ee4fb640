#include "harness/backend/sim/supervisor/instruction_traps.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "harness/backend/sim/supervisor/clocks.h"
#include "harness/support/os/elf_file.h"

namespace quotarig::supervisor {
namespace {

constexpr uint8_t kBreakpoint = 0xcc;

// Reads in chunks to bound memory use. Chunks overlap, so that the decoder can resynchronize at the
// start and complete an instruction at the end.
void ScanSection(int fd, os::FileRange section, std::vector<HostInstruction>& instructions) {
  constexpr uint64_t kChunkSize = 64 << 10;
  constexpr uint64_t kOverlap = 1 << 10;
  std::vector<uint8_t> code;
  for (uint64_t chunk = section.start; chunk < section.end; chunk += kChunkSize) {
    const uint64_t start = chunk - std::min(chunk - section.start, kOverlap);
    code.resize(std::min(section.end, chunk + kChunkSize + kOverlap) - start);
    if (pread(fd, code.data(), code.size(), static_cast<off_t>(start)) != std::ssize(code)) return;
    for (HostInstruction& instruction : FindHostInstructions(code)) {
      instruction.offset += start;
      if (instruction.offset >= chunk && instruction.offset < chunk + kChunkSize) {
        instructions.push_back(instruction);
      }
    }
  }
}

}  // namespace

const std::vector<HostInstruction>& InstructionTraps::ScanFile(const std::string& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  const auto [entry, is_new] = by_file_.try_emplace(
      {status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec});
  if (is_new && S_ISREG(status.st_mode)) {
    const os::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    for (const os::FileRange& section : os::ReadCodeSections(file.get())) {
      ScanSection(file.get(), section, entry->second);
    }
  }
  return entry->second;
}

void InstructionTraps::Patch(const Thread& thread, uint64_t address,
                             const HostInstruction& instruction) {
  if (thread.tracee.Patch(address, &kBreakpoint, sizeof kBreakpoint)) {
    thread.process->patched_instructions[address] = instruction;
  } else {
    log_.Record("this host does not let rdtsc and rdrand be replaced in a program that has them");
  }
}

void InstructionTraps::PatchProgram(const Thread& thread, uint64_t entry_address) {
  thread.process->patched_instructions.clear();
  const std::string path = thread.tracee.GetProcPath("exe");
  const std::vector<HostInstruction>& instructions = ScanFile(path);
  if (instructions.empty()) return;
  // A program's code is one segment, which has its entry point.
  const std::optional<MemoryMapping> code = thread.tracee.FindMapping(entry_address);
  for (const HostInstruction& instruction : instructions) {
    if (code && instruction.offset - code->offset < code->end - code->start) {
      Patch(thread, code->start + (instruction.offset - code->offset), instruction);
    }
  }
}

bool InstructionTraps::MapsCode(const Registers& regs) {
  return regs.number() == SYS_mmap && (regs.arg(2) & PROT_EXEC) != 0 &&
         (regs.arg(3) & (MAP_ANONYMOUS | MAP_SHARED)) == 0;
}

void InstructionTraps::PatchMapping(const Thread& thread, uint64_t address) {
  const Registers& regs = thread.syscall.entry_regs;
  for (const HostInstruction& instruction : ScanFile(thread.tracee.GetFdPath(regs.int_arg(4)))) {
    const uint64_t distance = instruction.offset - regs.arg(5);
    if (distance < regs.arg(1)) Patch(thread, address + distance, instruction);
  }
}

std::optional<HostInstruction> InstructionTraps::FindTrapped(const Thread& thread) {
  const std::map<uint64_t, HostInstruction>& patched = thread.process->patched_instructions;
  if (patched.empty()) return std::nullopt;
  const auto found = patched.find(thread.tracee.registers().rip - sizeof kBreakpoint);
  // Its library may have been unloaded since.
  if (found == patched.end() || thread.tracee.Read<uint8_t>(found->first) != kBreakpoint) {
    return std::nullopt;
  }
  return found->second;
}

void EmulateInstruction(const Tracee& tracee, const HostInstruction& instruction, Instant now,
                        Random& random) {
  Registers registers = tracee.registers();
  registers.rip += instruction.length - sizeof kBreakpoint;
  if (instruction.kind == HostInstruction::Kind::kRandom) {
    constexpr unsigned long long Registers::*kByIndex[] = {
        &Registers::rax, &Registers::rcx, &Registers::rdx, &Registers::rbx,
        &Registers::rsp, &Registers::rbp, &Registers::rsi, &Registers::rdi,
        &Registers::r8,  &Registers::r9,  &Registers::r10, &Registers::r11,
        &Registers::r12, &Registers::r13, &Registers::r14, &Registers::r15};
    constexpr uint64_t kStatusFlags = 0x8d5;  // CF, PF, AF, ZF, SF and OF
    constexpr uint64_t kCarryFlag = 1;        // reports success
    auto& destination = registers.*kByIndex[instruction.register_index];
    // A 16-bit write keeps the rest of the register, and a 32-bit one clears it.
    const uint64_t kept_bits = instruction.operand_width == 16 ? destination >> 16 << 16 : 0;
    destination = kept_bits | random.Next() >> (64 - instruction.operand_width);
    registers.eflags = (registers.eflags & ~kStatusFlags) | kCarryFlag;
  } else {
    const auto ticks = static_cast<uint64_t>(GetUptime(now).count());
    registers.rax = ticks & UINT32_MAX;
    registers.rdx = ticks >> 32;
    if (instruction.kind == HostInstruction::Kind::kRdtscp) registers.rcx = 0;
  }
  tracee.SetRegisters(registers);
}

}  // namespace quotarig::supervisor
