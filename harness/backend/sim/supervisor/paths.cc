#include "harness/backend/sim/supervisor/paths.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <map>

#include "harness/backend/sim/supervisor/stack_scratch.h"

namespace quotarig::supervisor {
namespace {

namespace fs = std::filesystem;

constexpr int kNoArg = -1;
constexpr int kFromWorkingDirectory = -1;
constexpr int kOnlyIfAbsolute = -2;

struct PathArg {
  int path = kNoArg;
  int base = kFromWorkingDirectory;  // or the index of the dirfd argument
};

struct PathSignature {
  PathArg first;
  PathArg second{};
};

const PathSignature* FindPathSignature(int64_t number) {
  constexpr PathSignature kPlain{{0}};
  constexpr PathSignature kAt{{1, 0}};
  static const std::map<int64_t, PathSignature> kSignatures = {
      {SYS_open, kPlain},
      {SYS_creat, kPlain},
      {SYS_openat, kAt},
      {kOpenat2, kAt},
      {SYS_execve, kPlain},
      {SYS_execveat, kAt},
      {SYS_stat, kPlain},
      {SYS_lstat, kPlain},
      {SYS_newfstatat, kAt},
      {SYS_statx, kAt},
      {SYS_statfs, kPlain},
      {SYS_access, kPlain},
      {SYS_faccessat, kAt},
      {kFaccessat2, kAt},
      {SYS_readlink, kPlain},
      {SYS_readlinkat, kAt},
      {SYS_chdir, kPlain},
      {SYS_truncate, kPlain},
      {SYS_mkdir, kPlain},
      {SYS_mkdirat, kAt},
      {SYS_mknod, kPlain},
      {SYS_mknodat, kAt},
      {SYS_rmdir, kPlain},
      {SYS_unlink, kPlain},
      {SYS_unlinkat, kAt},
      {SYS_chmod, kPlain},
      {SYS_fchmodat, kAt},
      {kFchmodat2, kAt},
      {SYS_chown, kPlain},
      {SYS_lchown, kPlain},
      {SYS_fchownat, kAt},
      {SYS_utime, kPlain},
      {SYS_utimes, kPlain},
      {SYS_futimesat, kAt},
      {SYS_utimensat, kAt},
      {SYS_getxattr, kPlain},
      {SYS_lgetxattr, kPlain},
      {SYS_setxattr, kPlain},
      {SYS_lsetxattr, kPlain},
      {SYS_listxattr, kPlain},
      {SYS_llistxattr, kPlain},
      {SYS_removexattr, kPlain},
      {SYS_lremovexattr, kPlain},
      {SYS_inotify_add_watch, {{1}}},
      {SYS_rename, {{0}, {1}}},
      {SYS_renameat, {{1, 0}, {3, 2}}},
      {SYS_renameat2, {{1, 0}, {3, 2}}},
      {SYS_link, {{0}, {1}}},
      {SYS_linkat, {{1, 0}, {3, 2}}},
      {SYS_symlink, {{0, kOnlyIfAbsolute}, {1}}},
      {SYS_symlinkat, {{0, kOnlyIfAbsolute}, {2, 1}}},
  };
  const auto found = kSignatures.find(number);
  return found == kSignatures.end() ? nullptr : &found->second;
}

bool IsReadOnlyOpen(const Registers& regs) {
  if (regs.number() != SYS_open && regs.number() != SYS_openat) return false;
  const int flags = regs.int_arg(regs.number() == SYS_open ? 1 : 2);
  return (flags & (O_ACCMODE | O_CREAT | O_DIRECTORY)) == O_RDONLY;
}

bool IsWritableOpen(const Registers& regs) {
  if (regs.number() != SYS_open && regs.number() != SYS_openat) return regs.number() == SYS_creat;
  return (regs.int_arg(regs.number() == SYS_open ? 1 : 2) & O_ACCMODE) != O_RDONLY;
}

std::optional<std::string> RedirectAbsolute(ContainerDelegate& delegate, const Registers& regs,
                                            std::string_view path) {
  // Root can write to the overlay's regular files whatever their mode, but not to this file.
  constexpr char kUnwritable[] = "/proc/sys/kernel/ostype";
  if (auto overlay_path = delegate.sysfs_overlay().RedirectPath(path))
    return IsWritableOpen(regs) ? kUnwritable : *overlay_path;
  return delegate.has_namespaces() ? std::nullopt : delegate.RedirectPath(path);
}

std::optional<std::string> UnredirectAbsolute(ContainerDelegate& delegate, std::string_view path) {
  if (auto container_path = delegate.sysfs_overlay().UnredirectPath(path)) return container_path;
  return delegate.has_namespaces() ? std::nullopt : delegate.UnredirectPath(path);
}

// A relative path needs redirection only if it enters or leaves a redirected directory.
bool MayCrossBoundary(ContainerDelegate& delegate, std::string_view path) {
  if (delegate.sysfs_overlay().has_been_entered()) return !path.empty();
  while (path.starts_with("./")) path.remove_prefix(2);
  const std::string_view first = path.substr(0, path.find('/'));
  for (const char* name : {"tmp", "dev", "shm", "kfd", "dri", "vgpu", "proc", "1", "sys"}) {
    if (first == name) return true;
  }
  return path.find("..") != std::string_view::npos;
}

std::optional<std::string> RedirectRelative(const Thread& thread, const Registers& regs,
                                            const std::string& path, int directory_fd) {
  ContainerDelegate& delegate = thread.container().delegate;
  if (!MayCrossBoundary(delegate, path)) return std::nullopt;
  std::error_code error;
  const fs::path host_base =
      fs::read_symlink(directory_fd == AT_FDCWD ? thread.tracee.GetProcPath("cwd")
                                                : thread.tracee.GetFdPath(directory_fd),
                       error);
  if (error) return std::nullopt;
  const fs::path base = UnredirectAbsolute(delegate, host_base.native()).value_or(host_base);
  const std::string container_path = (base / path).lexically_normal();
  const std::string target_path =
      RedirectAbsolute(delegate, regs, container_path).value_or(container_path);
  if (fs::path(target_path) == (host_base / path).lexically_normal()) return std::nullopt;
  return target_path;
}

std::optional<std::string> ComputeRedirectedPath(Thread& thread, const Registers& regs,
                                                 PathArg arg) {
  ContainerDelegate& delegate = thread.container().delegate;
  const std::string path = thread.tracee.ReadPath(regs.arg(arg.path)).value_or("");
  if (IsReadOnlyOpen(regs)) {
    const std::string name = path.substr(path.rfind('/') + 1);
    thread.syscall.opens_library =
        name.starts_with("lib") &&
        (name.ends_with(".so") || name.find(".so.") != std::string::npos);
    if (auto fake = delegate.FindFakeLibrary(path)) return fake;
  }
  if (path.starts_with('/')) return RedirectAbsolute(delegate, regs, path);
  if (arg.base == kOnlyIfAbsolute) return std::nullopt;
  return RedirectRelative(thread, regs, path, arg.base < 0 ? AT_FDCWD : regs.int_arg(arg.base));
}

bool RedirectSocket(Thread& thread, Registers& regs) {
  const int address_arg = regs.number() == SYS_sendto ? 4 : 1;
  sockaddr_un address{};
  const size_t size = std::min<size_t>(regs.arg(address_arg + 1), sizeof address - 1);
  if (!thread.tracee.Read(regs.arg(address_arg), &address, size)) return false;
  if (address.sun_family != AF_UNIX || address.sun_path[0] != '/') return false;
  const std::optional<std::string> path =
      thread.container().delegate.RedirectPath(address.sun_path);
  if (!path) return false;
  const std::string bytes =
      std::string(reinterpret_cast<char*>(&address), sizeof(sa_family_t)) + *path;
  regs.set_arg(address_arg, WriteStackScratch(thread, bytes));
  regs.set_arg(address_arg + 1, bytes.size());
  return true;
}

int GetBufferArgIndex(const Registers& regs) {
  return regs.number() == SYS_getcwd ? 0 : regs.number() == SYS_readlink ? 1 : 2;
}

// The host path may be longer than the tracee's buffer, so the kernel writes to scratch space.
bool WidenPathBuffer(Thread& thread, Registers& regs) {
  constexpr int64_t kScratchBufferSize = 1024;
  const int arg = GetBufferArgIndex(regs);
  const auto buffer_size = static_cast<int64_t>(regs.arg(arg + 1));
  if (buffer_size <= 0 || buffer_size >= kScratchBufferSize) return false;
  thread.syscall.path_buffer = WriteStackScratch(thread, std::string(kScratchBufferSize, '\0'));
  regs.set_arg(arg, *thread.syscall.path_buffer);
  regs.set_arg(arg + 1, kScratchBufferSize);
  return true;
}

}  // namespace

bool HasPathArgument(int64_t number) {
  return FindPathSignature(number) != nullptr || number == SYS_getcwd;
}

PathOperand GetPathOperand(const Registers& regs, int operand) {
  const PathSignature& signature = *FindPathSignature(regs.number());
  const PathArg arg = operand == 0 ? signature.first : signature.second;
  return {regs.arg(arg.path), arg.base < 0 ? AT_FDCWD : regs.int_arg(arg.base)};
}

bool RedirectPaths(Thread& thread, Registers& regs) {
  if (regs.number() == SYS_bind || regs.number() == SYS_connect || regs.number() == SYS_sendto) {
    return !thread.container().delegate.has_namespaces() && RedirectSocket(thread, regs);
  }
  const PathSignature* signature = FindPathSignature(regs.number());
  bool changed = ReturnsPath(thread) && WidenPathBuffer(thread, regs);
  if (signature == nullptr) return changed;
  for (const PathArg arg : {signature->first, signature->second}) {
    if (arg.path == kNoArg) continue;
    if (const std::optional<std::string> path = ComputeRedirectedPath(thread, regs, arg)) {
      regs.set_arg(arg.path, WriteStackScratch(thread, *path));
      changed = true;
    }
  }
  return changed;
}

bool ReturnsPath(const Thread& thread) {
  const int64_t number = thread.syscall.entry_regs.number();
  ContainerDelegate& delegate = thread.container().delegate;
  return (!delegate.has_namespaces() || delegate.sysfs_overlay().has_been_entered()) &&
         (number == SYS_getcwd || number == SYS_readlink || number == SYS_readlinkat);
}

int64_t TranslateReturnedPath(const Thread& thread, int64_t result) {
  if (result <= 0) return result;
  const Registers& regs = thread.syscall.entry_regs;
  const bool is_getcwd = regs.number() == SYS_getcwd;  // only getcwd null-terminates
  const uint64_t buffer = regs.arg(GetBufferArgIndex(regs));
  const uint64_t buffer_size = regs.arg(GetBufferArgIndex(regs) + 1);
  std::string path(result, '\0');
  thread.tracee.Read(thread.syscall.path_buffer.value_or(buffer), path.data(), path.size());
  if (is_getcwd) path.pop_back();

  const std::optional<std::string> container_path =
      UnredirectAbsolute(thread.container().delegate, path);
  if (!container_path && !thread.syscall.path_buffer) return result;
  path = container_path.value_or(path) + std::string(is_getcwd ? 1 : 0, '\0');
  if (is_getcwd && path.size() > buffer_size) return -ERANGE;
  const uint64_t length = std::min(path.size(), buffer_size);
  // Zero the rest of the host path: readlink's callers often rely on a zeroed buffer for the
  // terminator.
  path.resize(thread.syscall.path_buffer ? length : std::max<uint64_t>(length, result));
  const bool written = thread.tracee.Write(buffer, path.data(), path.size());
  return written ? static_cast<int64_t>(length) : -EFAULT;
}

}  // namespace quotarig::supervisor
