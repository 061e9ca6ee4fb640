#include "harness/backend/container/inherited_fds.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <iterator>

#include "base/check.h"

namespace quotarig::container {
namespace {

// Makes close_range fail with ENOSYS in this process, as on an older kernel.
void DisableCloseRange() {
  sock_filter instructions[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_close_range, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program{std::size(instructions), instructions};
  QR_CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  QR_CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

// Exits with 0 if a descriptor above 1024 gets FD_CLOEXEC and standard error does not.
[[noreturn]] void CheckHighDescriptor(bool has_close_range) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  const int high_fd = fcntl(STDERR_FILENO, F_DUPFD, 2000);
  if (!has_close_range) DisableCloseRange();
  CloseInheritedFdsOnExec();
  _exit(fcntl(high_fd, F_GETFD) == FD_CLOEXEC && fcntl(STDERR_FILENO, F_GETFD) == 0 ? 0 : 1);
}

TEST(InheritedFdsDeathTest, ClosesHighDescriptorWithOrWithoutCloseRange) {
  EXPECT_EXIT(CheckHighDescriptor(true), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(CheckHighDescriptor(false), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace quotarig::container
