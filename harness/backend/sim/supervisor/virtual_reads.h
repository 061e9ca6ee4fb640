#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/random.h"
#include "harness/backend/sim/supervisor/io_syscalls.h"
#include "harness/backend/sim/supervisor/nondeterminism.h"
#include "harness/backend/sim/supervisor/tracer.h"

namespace quotarig::supervisor {

// Emulates getrandom, and reads of the random devices and of the files in proc_files.h. Files are
// identified by descriptor, regardless of how or when they were opened.
class VirtualReads {
 public:
  VirtualReads(const sim::Engine& engine, Tracer& tracer, Random& random, NondeterminismLog& log)
      : engine_(engine), tracer_(tracer), random_(random), log_(log) {}

  // Returns the syscall's result if it was emulated. If `regs` was also changed, the kernel must
  // still execute it: an lseek that advances the file offset.
  std::optional<int64_t> EmulateRead(Thread& thread, Registers& regs);

 private:
  int64_t FillRandom(const Tracee& tracee, std::span<const iovec> buffers);
  std::optional<int64_t> ReadProcFile(Thread& thread, Registers& regs, const IoSyscall& io,
                                      const std::string& path);

  const sim::Engine& engine_;
  Tracer& tracer_;
  Random& random_;
  NondeterminismLog& log_;
};

}  // namespace quotarig::supervisor
