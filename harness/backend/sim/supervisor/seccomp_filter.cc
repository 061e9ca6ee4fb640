#include "harness/backend/sim/supervisor/seccomp_filter.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdlib>
#include <memory>

#include "harness/support/os/file.h"

namespace quotarig::supervisor {
namespace {

constexpr int kUntracedSyscalls[] = {
    // Memory.
    SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_mincore, SYS_mlock, SYS_munlock,
    SYS_mbind, SYS_get_mempolicy, SYS_set_mempolicy, SYS_membarrier, SYS_memfd_create,
    // Files that are open already.
    SYS_fstatfs, SYS_lseek, SYS_getdents64, SYS_fchdir, SYS_fadvise64, SYS_dup, SYS_pipe, SYS_pipe2,
    SYS_umask,
    // The caller's own state.
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_getpgrp, SYS_uname, SYS_arch_prctl, SYS_set_tid_address, SYS_set_robust_list, SYS_rseq,
    SYS_prlimit64, SYS_getrlimit, SYS_sched_getaffinity, SYS_getcpu, SYS_clock_getres,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_sigaltstack};

void CheckSeccompResult(int result) {
  errno = -result;
  os::CheckSyscall(result, "compile the seccomp filter");
}

}  // namespace

const SeccompFilter& SeccompFilter::GetInstance() {
  static const SeccompFilter filter;
  return filter;
}

SeccompFilter::SeccompFilter() {
  const std::unique_ptr<void, void (*)(void*)> rules(seccomp_init(SCMP_ACT_TRACE(0)),
                                                     seccomp_release);
  CheckSeccompResult(rules ? 0 : -ENOSYS);
  for (const int number : kUntracedSyscalls)
    CheckSeccompResult(seccomp_rule_add(rules.get(), SCMP_ACT_ALLOW, number, 0));
  for (const int command : {F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD, F_DUPFD_CLOEXEC}) {
    const scmp_arg_cmp is_command{1, SCMP_CMP_EQ, static_cast<scmp_datum_t>(command), 0};
    CheckSeccompResult(
        seccomp_rule_add_array(rules.get(), SCMP_ACT_ALLOW, SYS_fcntl, 1, &is_command));
  }
  const scmp_arg_cmp is_untraced{0, SCMP_CMP_MASKED_EQ, ~scmp_datum_t{kUntracedFdCount - 1},
                                 kFirstUntracedFd};
  for (const int number : {SYS_fstat, SYS_pread64, SYS_pwrite64}) {
    CheckSeccompResult(
        seccomp_rule_add_array(rules.get(), SCMP_ACT_ALLOW, number, 1, &is_untraced));
  }
  // mmap is intercepted for shared memory, which can change an address's futex key, and for code,
  // which is scanned for the instructions of instruction_scan.h.
  const scmp_arg_cmp is_private_data[] = {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0},
                                          {3, SCMP_CMP_MASKED_EQ, MAP_SHARED, 0}};
  CheckSeccompResult(
      seccomp_rule_add_array(rules.get(), SCMP_ACT_ALLOW, SYS_mmap, 2, is_private_data));
  // io_uring would run in the kernel, in real time. Programs expect ENOSYS from it in containers.
  CheckSeccompResult(seccomp_rule_add(rules.get(), SCMP_ACT_ERRNO(ENOSYS), SYS_io_uring_setup, 0));

  const os::Fd file(
      os::CheckSyscall(memfd_create("filter", MFD_CLOEXEC), "store the seccomp filter"));
  CheckSeccompResult(seccomp_export_bpf(rules.get(), file.get()));
  program_ = os::ReadFile("/proc/self/fd/" + std::to_string(file.get())).value_or("");
}

void SeccompFilter::Install() const {
  const sock_fprog program{static_cast<uint16_t>(program_.size() / sizeof(sock_filter)),
                           reinterpret_cast<sock_filter*>(const_cast<char*>(program_.data()))};
  os::CheckSyscall(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set PR_SET_NO_NEW_PRIVS");
  os::CheckSyscall(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program),
                   "install a seccomp filter");
}

std::string GetSyscallName(int64_t number) {
  char* resolved_name =
      seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, static_cast<int>(number));
  std::string name =
      resolved_name != nullptr ? resolved_name : "system call " + std::to_string(number);
  std::free(resolved_name);
  return name;
}

}  // namespace quotarig::supervisor
