#include "harness/backend/sim/supervisor/virtual_reads.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <vector>

#include "harness/backend/sim/supervisor/file_operands.h"
#include "harness/backend/sim/supervisor/proc_files.h"

namespace quotarig::supervisor {
namespace {

// The result of sendfile and splice from a virtual file; programs then fall back to read.
constexpr int64_t kCannotSplice = -EINVAL;

bool IsRandomDevice(const struct stat& file) {
  return S_ISCHR(file.st_mode) && (file.st_rdev == makedev(1, 8) || file.st_rdev == makedev(1, 9));
}

// The path of a descriptor's file, if procfs, sysfs or a cgroup file system generates it.
std::optional<std::string> GetGeneratedFilePath(const Tracee& tracee, int fd,
                                                const struct stat& file) {
  constexpr off_t kSysfsFileSize = 4096;
  if (!S_ISREG(file.st_mode) || (file.st_size != 0 && file.st_size != kSysfsFileSize)) {
    return std::nullopt;
  }
  const std::string link = tracee.GetFdPath(fd);
  struct statfs file_system {};
  statfs(link.c_str(), &file_system);
  const auto type = file_system.f_type;
  if (type != PROC_SUPER_MAGIC && type != SYSFS_MAGIC && type != CGROUP_SUPER_MAGIC &&
      type != CGROUP2_SUPER_MAGIC) {
    return std::nullopt;
  }
  std::error_code error;
  const std::string path = std::filesystem::read_symlink(link, error);
  // Under chroot, paths from another mount namespace have the chroot as a prefix.
  const size_t start = path.rfind(type == PROC_SUPER_MAGIC ? "/proc/" : "/sys/");
  return start == std::string::npos ? std::nullopt : std::optional(path.substr(start));
}

bool IsWriteOnly(const Tracee& tracee, int fd) {
  struct stat link {};
  return lstat(tracee.GetFdPath(fd).c_str(), &link) == 0 && (link.st_mode & S_IRUSR) == 0;
}

}  // namespace

std::optional<int64_t> VirtualReads::EmulateRead(Thread& thread, Registers& regs) {
  if (regs.number() == SYS_getrandom) {
    constexpr size_t kMaxGetrandomSize = (32 << 20) - 1;
    const iovec buffer{reinterpret_cast<void*>(regs.arg(0)),
                       std::min<size_t>(regs.arg(1), kMaxGetrandomSize)};
    return FillRandom(thread.tracee, {&buffer, 1});
  }
  const std::optional<IoSyscall> io = DecodeIoSyscall(regs);
  const auto file = io && io->source_fd ? StatDescriptor(thread, *io->source_fd) : std::nullopt;
  if (!file) return std::nullopt;

  if (IsRandomDevice(*file) && !IsWriteOnly(thread.tracee, *io->source_fd)) {
    if (!io->reads_into_memory()) return kCannotSplice;
    const std::optional<std::vector<iovec>> buffers = GetReadBuffers(thread.tracee, regs, *io);
    return buffers ? std::optional(FillRandom(thread.tracee, *buffers)) : std::nullopt;
  }
  const std::optional<std::string> path =
      GetGeneratedFilePath(thread.tracee, *io->source_fd, *file);
  if (!path) return std::nullopt;
  if (IsVirtualProcFile(*path)) {
    return io->reads_into_memory() ? ReadProcFile(thread, regs, *io, *path) : kCannotSplice;
  }
  log_.RecordFileRead(*path);
  return std::nullopt;
}

int64_t VirtualReads::FillRandom(const Tracee& tracee, std::span<const iovec> buffers) {
  constexpr size_t kChunkSize = 64 << 10;
  std::vector<uint64_t> words;
  int64_t total_size = 0;
  for (const iovec& buffer : buffers) {
    for (size_t offset = 0; offset < buffer.iov_len; offset += kChunkSize) {
      const size_t size = std::min(buffer.iov_len - offset, kChunkSize);
      words.resize(size / sizeof(uint64_t) + 1);
      for (uint64_t& word : words) word = random_.Next();
      const uint64_t address = reinterpret_cast<uintptr_t>(buffer.iov_base) + offset;
      if (!tracee.Write(address, words.data(), size)) return total_size > 0 ? total_size : -EFAULT;
      total_size += static_cast<int64_t>(size);
    }
  }
  return total_size;
}

// As in the kernel, a read at offset 0 generates the contents and later ones continue in them.
std::optional<int64_t> VirtualReads::ReadProcFile(Thread& thread, Registers& regs,
                                                  const IoSyscall& io, const std::string& path) {
  const Tracee& tracee = thread.tracee;
  const int fd = io.source_fd.value();
  const std::optional<std::vector<iovec>> buffers = GetReadBuffers(tracee, regs, io);
  const std::optional<std::string> real_text = os::ReadFile(tracee.GetFdPath(fd));
  if (!buffers || !real_text) return std::nullopt;
  const auto start = static_cast<size_t>(io.offset ? *io.offset : tracee.GetFileOffset(fd));

  std::string& text = thread.container().proc_file_contents[path];
  if (start == 0 || text.empty()) {
    text = GenerateProcFile(path, *real_text, thread, tracer_, engine_.now(), random_).value_or("");
  }
  if (text.empty()) {
    log_.Record("the statistics of a process outside its container were read");
    return std::nullopt;
  }

  size_t offset = start;
  for (const iovec& buffer : *buffers) {
    if (offset >= text.size()) break;
    const size_t size = std::min(buffer.iov_len, text.size() - offset);
    if (!tracee.Write(reinterpret_cast<uintptr_t>(buffer.iov_base), &text[offset], size)) {
      return -EFAULT;
    }
    offset += size;
  }
  if (!io.offset && offset != start) {
    regs.orig_rax = SYS_lseek;
    regs.set_arg(1, offset);
    regs.set_arg(2, SEEK_SET);
  }
  return offset - start;
}

}  // namespace quotarig::supervisor
