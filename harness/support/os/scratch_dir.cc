#include "harness/support/os/scratch_dir.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <set>
#include <string_view>

#include "harness/support/os/file.h"
#include "harness/support/os/temporary_files.h"

namespace quotarig::os {
namespace {

// Unlike std::filesystem::remove_all, this handles directories that a pod has made unreadable.
void RemoveTreeAt(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0 || errno != EISDIR) return;
  if (unlinkat(parent, name, AT_REMOVEDIR) == 0) return;
  // Root needs no permission, and must not follow a link that another user has swapped in.
  if (geteuid() != 0) fchmodat(parent, name, 0700, 0);
  if (DIR* directory = fdopendir(openat(parent, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC))) {
    while (const dirent* entry = readdir(directory)) {
      const std::string_view child = entry->d_name;
      if (child != "." && child != "..") RemoveTreeAt(dirfd(directory), entry->d_name);
    }
    closedir(directory);
  }
  unlinkat(parent, name, AT_REMOVEDIR);
}

// Returns "/dev/shm", or null if it is noexec or too small, as in Docker: pods may execute programs
// and store large files in their /tmp. A tmpfs saves milliseconds per container over a disk.
const char* FindUsableTmpfs() {
  constexpr const char* kTmpfsPath = "/dev/shm";
  constexpr uint64_t kMinFreeBytes = uint64_t{4} << 30;
  struct statvfs file_system {};
  const bool is_usable = statvfs(kTmpfsPath, &file_system) == 0 &&
                         (file_system.f_flag & ST_NOEXEC) == 0 &&
                         file_system.f_bavail * file_system.f_frsize >= kMinFreeBytes;
  return is_usable ? kTmpfsPath : nullptr;
}

constexpr char kLockName[] = "/quotarig.lock";

// Removes the lock file last, so that a later process can finish an interrupted removal.
void RemoveScratchRoot(const std::string& root) {
  for (const std::string& path : ListOwnEntries(root, std::string(kRandomNameLength, '?'))) {
    RemoveTreeAt(AT_FDCWD, path.c_str());
  }
  RemoveTreeAt(AT_FDCWD, root.c_str());
}

// A directory without the lock file was not created by quotarig and is kept.
void RemoveStaleScratchRoots(const std::string& parent) {
  static std::set<std::string> visited_parents;
  if (!visited_parents.insert(parent).second) return;
  for (const std::string& root : ListOwnEntries(parent, "quotarig-??????")) {
    if (const Fd lock = TryLockFile(root + kLockName)) RemoveScratchRoot(root);
  }
}

}  // namespace

ScratchDir::ScratchDir() {
  const char* const tmpdir = std::getenv("TMPDIR");
  // Remove stale directories first: they may be why /dev/shm has too little free space.
  for (const char* parent : {"/dev/shm", "/tmp"}) {
    if (tmpdir == nullptr || *tmpdir == '\0') RemoveStaleScratchRoots(parent);
  }
  for (const char* parent : {tmpdir, FindUsableTmpfs(), "/tmp"}) {
    if (parent != nullptr && *parent != '\0' && TryCreate(parent)) return;
  }
  ThrowErrno("create a temporary directory");
}

bool ScratchDir::TryCreate(const std::string& parent) {
  RemoveStaleScratchRoots(parent);
  const std::string name = MakeRandomName();
  std::string root = parent + "/quotarig-XXXXXX";
  if (mkdtemp(root.data()) == nullptr) return false;
  root_ = std::filesystem::canonical(root);
  path_ = root_ + "/" + name;
  // Lock the file before giving it its final name, or the directory would appear stale.
  const std::string lock_path = root_ + kLockName;
  const std::string unlocked_path = lock_path + ".new";
  lock_ = Fd(open(unlocked_path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (lock_ && flock(lock_.get(), LOCK_EX | LOCK_NB) == 0) {
    rename(unlocked_path.c_str(), lock_path.c_str());
  }
  if (lock_ && mkdir(path_.c_str(), 0700) == 0) return true;
  const int error = errno;
  Remove();
  errno = error;
  return false;
}

void ScratchDir::AllowTraversal() const {
  for (const std::string& directory : {root_, path_}) {
    CheckSyscall(chmod(directory.c_str(), 0711), "set the mode of " + directory);
  }
}

void ScratchDir::Remove() const { RemoveScratchRoot(root_); }

}  // namespace quotarig::os
