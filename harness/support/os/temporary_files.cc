#include "harness/support/os/temporary_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string_view>

namespace quotarig::os {

std::string MakeRandomName() {
  constexpr std::string_view kAlphabet =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string name(kRandomNameLength, '\0');
  CheckSyscall(getentropy(name.data(), name.size()), "get random bytes");
  for (char& byte : name) byte = kAlphabet[static_cast<unsigned char>(byte) % kAlphabet.size()];
  return name;
}

std::vector<std::string> ListOwnEntries(const std::string& directory, const std::string& pattern) {
  std::vector<std::string> paths;
  DIR* stream = opendir(directory.c_str());
  if (stream == nullptr) return paths;
  while (const dirent* entry = readdir(stream)) {
    struct stat status {};
    if (fnmatch(pattern.c_str(), entry->d_name, 0) == 0 &&
        fstatat(dirfd(stream), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_uid == geteuid() && !S_ISLNK(status.st_mode)) {
      paths.push_back(directory + "/" + entry->d_name);
    }
  }
  closedir(stream);
  return paths;
}

Fd TryLockFile(const std::string& path) {
  // NFS needs write access for an exclusive lock.
  Fd file(open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  const bool is_locked = file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                         flock(file.get(), LOCK_EX | LOCK_NB) == 0;
  return is_locked ? std::move(file) : Fd();
}

}  // namespace quotarig::os
