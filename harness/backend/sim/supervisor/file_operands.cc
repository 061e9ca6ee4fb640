#include "harness/backend/sim/supervisor/file_operands.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <filesystem>

#include "harness/backend/sim/supervisor/io_syscalls.h"
#include "harness/backend/sim/supervisor/paths.h"

namespace quotarig::supervisor {
namespace {

bool IsProcFileSystem(const std::string& path) {
  struct statfs file_system {};
  return statfs(path.c_str(), &file_system) == 0 && file_system.f_type == PROC_SUPER_MAGIC;
}

// The kernel would resolve an absolute link and /proc/self for the supervisor, so links are
// followed here, under the tracee's root. Only the kernel can follow those in /proc/PID.
std::string ResolveInTracee(const Tracee& tracee, std::string directory, std::string path,
                            FinalLink final_link) {
  constexpr int kMaxLinkCount = 40;
  const std::string root = tracee.GetProcPath("root");
  for (int link_count = 0; !path.empty();) {
    if (path.starts_with('/')) directory = root;
    path.erase(0, path.find_first_not_of('/'));
    const size_t name_end = std::min(path.find('/'), path.size());
    const std::string name = path.substr(0, name_end);
    std::string entry = name == "." ? directory : fmt::format("{}/{}", directory, name);
    const std::string rest = path.substr(name_end);
    const bool is_final = rest.find_first_not_of('/') == std::string::npos;
    if (is_final && final_link == FinalLink::kKeep) return entry;

    if (name != "." && IsProcFileSystem(directory)) {
      return (name == "self" || name == "thread-self" ? tracee.GetProcPath(".") : entry) + rest;
    }
    std::error_code error;
    const std::string target = std::filesystem::read_symlink(entry, error);
    if (!error && ++link_count <= kMaxLinkCount) {
      path = target + rest;
    } else {
      directory = std::move(entry);
      path = is_final ? "" : rest.substr(rest.find_first_not_of('/'));
    }
  }
  return directory;
}

bool IsStorageBacked(const struct stat& status) {
  return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISBLK(status.st_mode);
}

bool IsStorageBacked(Thread& thread, std::optional<int> fd) {
  const std::optional<struct stat> status = fd ? StatDescriptor(thread, *fd) : std::nullopt;
  return !status || IsStorageBacked(*status);
}

}  // namespace

std::optional<struct stat> StatDescriptor(Thread& thread, int fd) {
  auto& cached = thread.syscall.descriptor;
  if (!cached || cached->fd != fd) {
    struct stat status {};
    if (stat(thread.tracee.GetFdPath(fd).c_str(), &status) != 0) return std::nullopt;
    cached = {fd, status};
  }
  return cached->status;
}

std::string ResolvePathOperand(const Thread& thread, int operand, FinalLink final_link) {
  const Registers regs =
      thread.syscall.is_modified ? thread.syscall.issued_regs : thread.syscall.entry_regs;
  const auto [address, directory_fd] = GetPathOperand(regs, operand);
  const Tracee& tracee = thread.tracee;
  return ResolveInTracee(
      tracee, directory_fd == AT_FDCWD ? tracee.GetProcPath("cwd") : tracee.GetFdPath(directory_fd),
      tracee.ReadPath(address).value_or(""), final_link);
}

std::optional<int> GetOpenFlags(const Thread& thread) {
  const Registers& regs = thread.syscall.entry_regs;
  switch (regs.number()) {
    case SYS_creat:
      return O_CREAT | O_WRONLY | O_TRUNC;
    case SYS_open:
      return regs.int_arg(1);
    case SYS_openat:
      return regs.int_arg(2);
    case kOpenat2:
      return thread.tracee.Read<int>(regs.arg(2)).value_or(0);
    default:
      return std::nullopt;
  }
}

bool WaitsForStorage(Thread& thread) {
  const Registers& regs = thread.syscall.entry_regs;
  if (const std::optional<IoSyscall> io = DecodeIoSyscall(regs)) {
    return IsStorageBacked(thread, io->source_fd) && IsStorageBacked(thread, io->destination_fd);
  }
  if (GetOpenFlags(thread)) {
    struct stat status {};
    const std::string path = ResolvePathOperand(thread, 0, FinalLink::kFollow);
    return stat(path.c_str(), &status) != 0 || IsStorageBacked(status);
  }
  switch (regs.number()) {
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_sync:
    case SYS_syncfs:
    case SYS_sync_file_range:
    case SYS_msync:
    case SYS_fallocate:
    case SYS_readahead:
    case SYS_ftruncate:
    case SYS_fchmod:
    case SYS_fchown:
    case SYS_io_getevents:
      return true;
    case SYS_close:  // the descriptor is already closed
      return thread.syscall.descriptor && IsStorageBacked(thread.syscall.descriptor->status);
    default:
      return HasPathArgument(regs.number());
  }
}

}  // namespace quotarig::supervisor
