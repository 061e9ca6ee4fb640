// Runs COMMAND under those rules of Docker's default seccomp profile that affect quotarig.
// usage: like_docker [--no-ptrace] COMMAND [ARG...]

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/personality.h>
#include <unistd.h>

#include "require.h"

int main(int argc, char** argv) {
  REQUIRE(argc > 1);
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  const uint32_t deny_action = SCMP_ACT_ERRNO(EPERM);
  int failed = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
  failed |= seccomp_rule_add(filter, deny_action, SCMP_SYS(unshare), 0);
  failed |= seccomp_rule_add(filter, deny_action, SCMP_SYS(mount), 0);
  failed |= seccomp_rule_add(filter, deny_action, SCMP_SYS(pidfd_getfd), 0);
  failed |= seccomp_rule_add(filter, deny_action, SCMP_SYS(clone), 1,
                             SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWNS, CLONE_NEWNS));
  failed |= seccomp_rule_add(filter, deny_action, SCMP_SYS(personality), 1,
                             SCMP_A0(SCMP_CMP_EQ, ADDR_NO_RANDOMIZE, 0));
  if (argc > 2 && strcmp(argv[1], "--no-ptrace") == 0) {
    failed |= seccomp_rule_add(filter, deny_action, SCMP_SYS(ptrace), 0);
    ++argv;
  }
  REQUIRE(failed == 0 && seccomp_load(filter) == 0);
  execvp(argv[1], argv + 1);
  perror(argv[1]);
  return 127;
}
