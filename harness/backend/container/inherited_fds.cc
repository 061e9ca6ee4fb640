#include "harness/backend/container/inherited_fds.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <string>

namespace quotarig::container {

void CloseInheritedFdsOnExec() {
  constexpr int kFirstFd = STDERR_FILENO + 1;
  if (close_range(kFirstFd, ~0U, CLOSE_RANGE_CLOEXEC) == 0) return;
  // The call needs Linux 5.11, and a container runtime's seccomp profile may deny it.
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int fd = std::stoi(entry.path().filename());
    if (fd >= kFirstFd) fcntl(fd, F_SETFD, FD_CLOEXEC);
  }
}

}  // namespace quotarig::container
