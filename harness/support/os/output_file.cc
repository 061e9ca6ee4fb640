#include "harness/support/os/output_file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include <optional>
#include "harness/support/os/temporary_files.h"

namespace quotarig::os {
namespace {

namespace fs = std::filesystem;

constexpr char kTemporaryPrefix[] = ".quotarig-output-";

bool IsProcDescriptor(const fs::path& resolved) {
  return fnmatch("/proc/[0-9]*/fd/[0-9]*", resolved.c_str(), 0) == 0;
}

// Returns the descriptor of this process that `resolved` names, if any.
std::optional<int> FindOwnDescriptor(const fs::path& resolved) {
  std::error_code error;
  const bool is_own =
      IsProcDescriptor(resolved) &&
      resolved.native().starts_with((fs::canonical("/proc/self", error) / "").native());
  return is_own ? std::optional(std::stoi(resolved.filename())) : std::nullopt;
}

// Duplicates the descriptor if `resolved` names one of this process's own, because reopening it
// would truncate the file or lose the offset.
Fd OpenDirectly(const fs::path& resolved) {
  const std::optional<int> fd = FindOwnDescriptor(resolved);
  return Fd(fd ? fcntl(*fd, F_DUPFD_CLOEXEC, 0)
               : open(resolved.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
}

// Only root may change a file's owner; other users may only change its group to one of theirs.
bool CopyOwner(const std::string& source_path, int fd) {
  struct stat status {};
  return stat(source_path.c_str(), &status) == 0 &&
         (fchown(fd, status.st_uid, status.st_gid) == 0 || fchown(fd, -1, status.st_gid) == 0);
}

void RemoveStaleOutputs(const fs::path& directory) {
  const std::string pattern = kTemporaryPrefix + std::string(kRandomNameLength, '?');
  for (const std::string& path : ListOwnEntries(directory, pattern)) {
    if (const Fd lock = TryLockFile(path)) unlink(path.c_str());
  }
}

}  // namespace

std::string ResolveOutputPath(const std::string& path) {
  constexpr int kMaxLinkCount = 40;  // as in Linux
  fs::path resolved = path;
  for (int link_count = 0; link_count <= kMaxLinkCount; ++link_count) {
    std::error_code error;
    const fs::path directory = fs::canonical("." / resolved.parent_path(), error);
    if (error) break;
    resolved = directory / resolved.filename();
    const fs::path target = fs::read_symlink(resolved, error);
    if (error || IsProcDescriptor(resolved)) break;
    resolved = directory / target;
  }
  return resolved;
}

bool IsDescriptorPath(const std::string& path) { return IsProcDescriptor(ResolveOutputPath(path)); }

bool IsWritableFile(const std::string& path) {
  const std::string resolved = ResolveOutputPath(path);
  const std::optional<int> fd = FindOwnDescriptor(resolved);
  if (!fd) return access(resolved.c_str(), W_OK) == 0;
  errno = EBADF;
  const int flags = fcntl(*fd, F_GETFL);
  return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

OutputFile::OutputFile(const std::string& path) : action_("write " + path) {
  const std::string resolved = ResolveOutputPath(path);
  struct stat status {};
  const bool exists = stat(resolved.c_str(), &status) == 0;
  if (!exists && (errno != ENOENT || IsProcDescriptor(resolved))) ThrowErrno(action_);
  if (exists && (!S_ISREG(status.st_mode) || IsProcDescriptor(resolved))) {
    file_ = OpenDirectly(resolved);
    CheckSyscall(file_.get(), action_);
    return;
  }
  // rename() would bypass the file's write permission.
  if (exists) CheckSyscall(access(resolved.c_str(), W_OK), action_);
  target_ = resolved;
  CreateTemporaryFile();
  if (!file_ && exists && (errno == EACCES || errno == EPERM || errno == EROFS)) {
    file_ = Fd(memfd_create("quotarig-output", MFD_CLOEXEC));
  }
  CheckSyscall(file_.get(), action_);
  // Some file systems have no modes.
  if (exists) fchmod(file_.get(), status.st_mode & ACCESSPERMS);
}

OutputFile::~OutputFile() {
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

// On failure, leaves `file_` closed and sets errno.
void OutputFile::CreateTemporaryFile() {
  const fs::path directory = fs::path(target_).parent_path();
  RemoveStaleOutputs(directory);
  while (true) {
    const std::string path = directory / (kTemporaryPrefix + MakeRandomName());
    file_ = Fd(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file_) return;
    // Until the lock is acquired, another process may remove the file as stale.
    TEMP_FAILURE_RETRY(flock(file_.get(), LOCK_EX));
    if (access(path.c_str(), F_OK) != 0) continue;
    temporary_path_ = path;
    return;
  }
}

void OutputFile::Write(std::string_view bytes) const {
  if (!WriteAll(file_.get(), bytes)) ThrowErrno(action_);
}

void OutputFile::Commit() {
  if (target_.empty()) return;
  if (temporary_path_.empty()) return CopyInPlace();
  // Some file systems report a full disk only now.
  if (fsync(file_.get()) != 0 && errno != EINVAL) ThrowErrno(action_);
  CopyOwner(target_, file_.get());
  if (rename(temporary_path_.c_str(), target_.c_str()) == 0) return temporary_path_.clear();
  if (errno != EBUSY && errno != EPERM) ThrowErrno(action_);
  CopyInPlace();
}

void OutputFile::CopyInPlace() const {
  const Fd target(CheckSyscall(open(target_.c_str(), O_WRONLY | O_CLOEXEC), action_));
  const off_t size = CheckSyscall(lseek(file_.get(), 0, SEEK_END), action_);
  if (size > 0 && fallocate(target.get(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
      errno != EOPNOTSUPP) {
    ThrowErrno(action_);
  }
  for (off_t offset = 0; offset < size;) {
    CheckSyscall(TEMP_FAILURE_RETRY(sendfile(target.get(), file_.get(), &offset, size - offset)),
                 action_);
  }
  CheckSyscall(ftruncate(target.get(), size), action_);
  if (fsync(target.get()) != 0 && errno != EINVAL) ThrowErrno(action_);
}

}  // namespace quotarig::os
