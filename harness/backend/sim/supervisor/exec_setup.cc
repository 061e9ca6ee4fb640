#include "harness/backend/sim/supervisor/exec_setup.h"

#include <elf.h>

#include "harness/backend/sim/supervisor/vdso.h"

namespace quotarig::supervisor {
namespace {

class StackReader {
 public:
  StackReader(const Tracee& tracee, uint64_t address) : tracee_(tracee), address_(address) {}

  uint64_t address() const { return address_; }

  // Returns 0 at unmapped memory.
  uint64_t ReadWord() {
    const uint64_t page = address_ / sizeof words_ * sizeof words_;
    if (page != loaded_page_ && !tracee_.Read(page, words_, sizeof words_)) return 0;
    loaded_page_ = page;
    address_ += sizeof(uint64_t);
    return words_[(address_ - page) / sizeof(uint64_t) - 1];
  }

 private:
  const Tracee& tracee_;
  uint64_t address_;
  uint64_t loaded_page_ = 0;
  uint64_t words_[512];
};

}  // namespace

// The initial stack holds argc, argv and envp, both null-terminated, and then the auxiliary vector.
ExecInfo PrepareAfterExec(const Tracee& tracee, Random& random) {
  StackReader stack(tracee, tracee.registers().rsp);
  stack.ReadWord();
  for (int terminator_count = 0; terminator_count < 2;)
    terminator_count += stack.ReadWord() == 0 ? 1 : 0;
  ExecInfo program;
  while (true) {
    const uint64_t entry = stack.address();
    const uint64_t type = stack.ReadWord();
    const uint64_t value = stack.ReadWord();
    if (type == AT_NULL) return program;
    if (type == AT_ENTRY) program.entry_address = value;
    if (type == AT_BASE) program.has_loader = value != 0;
    if (type == AT_SYSINFO_EHDR && ReplaceVdso(tracee, value)) program.vdso = value;
    if (type == AT_SYSINFO_EHDR && !program.vdso) tracee.Write(entry, uint64_t{AT_IGNORE});
    if (type == AT_RANDOM) {
      const uint64_t bytes[] = {random.Next(), random.Next()};
      tracee.Write(value, bytes);
    }
  }
}

}  // namespace quotarig::supervisor
