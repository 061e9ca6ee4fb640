#include "harness/backend/sim/supervisor/io_syscalls.h"

#include <sys/syscall.h>

#include <algorithm>
#include <climits>

namespace quotarig::supervisor {

std::optional<IoSyscall> DecodeIoSyscall(const Registers& regs) {
  const int fd = regs.int_arg(0);
  const auto offset = static_cast<int64_t>(regs.arg(3));
  switch (regs.number()) {
    case SYS_read:
      return IoSyscall{.source_fd = fd};
    case SYS_pread64:
      return IoSyscall{.source_fd = fd, .offset = offset};
    case SYS_readv:
      return IoSyscall{.source_fd = fd, .is_vectored = true};
    case SYS_preadv2:
      if (offset == -1) return IoSyscall{.source_fd = fd, .is_vectored = true};
      [[fallthrough]];
    case SYS_preadv:
      return IoSyscall{.source_fd = fd, .is_vectored = true, .offset = offset};
    case SYS_write:
    case SYS_pwrite64:
    case SYS_writev:
    case SYS_pwritev:
    case SYS_pwritev2:
      return IoSyscall{.destination_fd = fd};
    case SYS_sendfile:
      return IoSyscall{.source_fd = regs.int_arg(1), .destination_fd = fd};
    case SYS_splice:
    case SYS_copy_file_range:
      return IoSyscall{.source_fd = fd, .destination_fd = regs.int_arg(2)};
    default:
      return std::nullopt;
  }
}

std::optional<std::vector<iovec>> GetReadBuffers(const Tracee& tracee, const Registers& regs,
                                                 const IoSyscall& io) {
  if (io.offset.value_or(0) < 0 || (io.is_vectored && regs.arg(2) > IOV_MAX)) return std::nullopt;
  std::vector<iovec> buffers = {{reinterpret_cast<void*>(regs.arg(1)), regs.arg(2)}};
  if (io.is_vectored) {
    buffers.resize(regs.arg(2));
    if (!tracee.Read(regs.arg(1), buffers.data(), buffers.size() * sizeof(iovec))) {
      return std::nullopt;
    }
  }
  size_t remaining_size = 0x7ffff000;  // MAX_RW_COUNT
  for (iovec& buffer : buffers) {
    buffer.iov_len = std::min(buffer.iov_len, remaining_size);
    remaining_size -= buffer.iov_len;
  }
  return buffers;
}

}  // namespace quotarig::supervisor
