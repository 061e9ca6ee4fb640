#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <optional>
#include <string>

namespace quotarig::fakes {

// Returns the whole contents of `fd`, regardless of its file offset, or nullopt if it is not a
// regular file or a read fails.
inline std::optional<std::string> ReadRegularFile(int fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  std::string bytes(status.st_size, '\0');
  for (off_t offset = 0; offset < status.st_size;) {
    const ssize_t count = pread(fd, &bytes[offset], bytes.size() - offset, offset);
    if (count <= 0) return std::nullopt;
    offset += count;
  }
  return bytes;
}

}  // namespace quotarig::fakes
