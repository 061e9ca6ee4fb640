// The arguments of the system calls that transfer bytes to or from a descriptor.
#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "harness/backend/sim/supervisor/tracee.h"

namespace quotarig::supervisor {

struct IoSyscall {
  std::optional<int> source_fd;
  std::optional<int> destination_fd;
  bool is_vectored = false;
  std::optional<int64_t> offset;  // unset if the call uses and advances the file offset

  bool reads_into_memory() const { return source_fd && !destination_fd; }
};

// Returns nullopt for other syscalls.
std::optional<IoSyscall> DecodeIoSyscall(const Registers& regs);

// Returns the tracee's buffers, truncated to MAX_RW_COUNT bytes in total; nullopt if the kernel
// would reject them. REQUIRES: io.reads_into_memory().
std::optional<std::vector<iovec>> GetReadBuffers(const Tracee& tracee, const Registers& regs,
                                                 const IoSyscall& io);

}  // namespace quotarig::supervisor
