#include "interposer/support/file.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace quotarig::support {

bool StatFile(int descriptor, struct stat& status) {
  return syscall(SYS_fstat, descriptor, &status) == 0;
}

int MoveAboveStandardStreams(int descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return descriptor;
  const int moved_descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return moved_descriptor;
}

// O_CREAT without O_EXCL fails on another user's file in /tmp (fs.protected_regular).
int OpenOrCreate(const char* path) {
  constexpr mode_t kWorldWritableMode = 0666;
  const int created_descriptor = open(path, kOpenFlags | O_CREAT | O_EXCL, kWorldWritableMode);
  if (created_descriptor < 0)
    return errno == EEXIST ? MoveAboveStandardStreams(open(path, kOpenFlags)) : -1;
  fchmod(created_descriptor, kWorldWritableMode);
  return MoveAboveStandardStreams(created_descriptor);
}

}  // namespace quotarig::support
