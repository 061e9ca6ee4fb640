#include "harness/backend/sim/supervisor/syscall_traits.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdlib>

#include "harness/backend/sim/supervisor/file_operands.h"
#include "harness/backend/sim/supervisor/paths.h"

namespace quotarig::supervisor {
namespace {

bool SignalsById(int64_t number) {
  return number == SYS_kill || number == SYS_tkill || number == SYS_tgkill ||
         number == SYS_rt_sigqueueinfo || number == SYS_rt_tgsigqueueinfo;
}

bool WaitsForChild(int64_t number) { return number == SYS_wait4 || number == SYS_waitid; }

bool IsFutexCommand(const Registers& regs, int command, int other_command) {
  const int actual = regs.int_arg(1) & FUTEX_CMD_MASK;
  return regs.number() == SYS_futex && (actual == command || actual == other_command);
}

}  // namespace

bool IsFutexSyscall(const Registers& regs) {
  return regs.number() == SYS_futex || regs.number() == kFutexWaitv;
}
bool IsFutexWait(const Registers& regs) {
  return IsFutexCommand(regs, FUTEX_WAIT, FUTEX_WAIT_BITSET);
}
bool IsFutexWake(const Registers& regs) {
  // With FUTEX_CLOCK_REALTIME, the kernel rejects it.
  return IsFutexCommand(regs, FUTEX_WAKE, FUTEX_WAKE_BITSET) &&
         (regs.arg(1) & FUTEX_CLOCK_REALTIME) == 0;
}
bool IsPrivateFutex(const Registers& regs) { return (regs.arg(1) & FUTEX_PRIVATE_FLAG) != 0; }

bool IsUnemulatedFutexOp(const Registers& regs) {
  return regs.number() == kFutexWaitv || IsFutexCommand(regs, FUTEX_REQUEUE, FUTEX_CMP_REQUEUE);
}

bool IsNonBlocking(const Registers& regs) {
  switch (regs.number()) {
    case SYS_clone:
    case kClone3:
    case SYS_fork:
    case SYS_vfork:
    case SYS_mmap:
    case SYS_rt_sigreturn:
    case SYS_exit_group:
    case SYS_execve:
    case SYS_execveat:
    case SYS_stat:
    case SYS_lstat:
    case SYS_fstat:
    case SYS_pread64:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_access:
    case SYS_faccessat:
    case SYS_readlink:
    case SYS_readlinkat:
    case SYS_getcwd:
      return true;
    default:
      return false;
  }
}

bool UsesRegularFile(Thread& thread) {
  switch (thread.syscall.entry_regs.number()) {
    case SYS_read:
    case SYS_write:
    case SYS_pwrite64:
    case SYS_ftruncate:
    case SYS_fchmod:
    case SYS_close: {
      const std::optional<struct stat> file =
          StatDescriptor(thread, thread.syscall.entry_regs.int_arg(0));
      return file && S_ISREG(file->st_mode);
    }
    default:
      return false;
  }
}

bool WatchesFiles(const Registers& regs) {
  return regs.number() == SYS_inotify_add_watch || regs.number() == SYS_fanotify_mark ||
         (regs.number() == SYS_fcntl && regs.int_arg(1) == F_NOTIFY);
}

bool MayLockFile(const Registers& regs) {
  return regs.number() == SYS_flock || regs.number() == SYS_fcntl;
}

bool TakesFileLease(const Registers& regs) {
  return regs.number() == SYS_fcntl && regs.int_arg(1) == F_SETLEASE;
}

bool CountsTowardTimeslice(const Registers& regs) {
  switch (regs.number()) {
    case SYS_read:
    case SYS_pread64:
    case SYS_pwrite64:
    case SYS_fstat:
    case SYS_ftruncate:
    case SYS_fchmod:
    case SYS_close:
    case SYS_mmap:
    case SYS_getrandom:
      return false;
    default:
      return !HasPathArgument(regs.number());
  }
}

bool ReadsClock(const Registers& regs) {
  return regs.number() == SYS_clock_gettime || regs.number() == SYS_gettimeofday ||
         regs.number() == SYS_time || regs.number() == SYS_times || regs.number() == SYS_getrusage;
}

bool IsEmptyPoll(const Registers& regs, int64_t result) {
  if (regs.number() == SYS_futex) return false;
  return result == -EAGAIN || (result == 0 && regs.number() == SYS_wait4);
}

unsigned GetWakeMask(const Registers& regs) {
  if (SignalsById(regs.number())) return kWakeAll;
  switch (regs.number()) {
    case SYS_futex:
      if (IsFutexWait(regs)) return kWakeNone;
      if (IsFutexWake(regs)) return IsPrivateFutex(regs) ? kByPrivateFutex : kByFutex;
      return kByFutex | kByPrivateFutex;
    case kPidfdSendSignal:
      return kWakeAll;
    case SYS_exit:
      return kByFutex;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_wait4:
    case SYS_waitid:
      return kWakeNone;
    case SYS_close:
    case SYS_dup2:
    case SYS_dup3:
      return kByLock | kByInput;
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_semctl:
      return kByLock;
    case SYS_read:
    case SYS_write:
    case SYS_open:
    case SYS_openat:
      return kByInput;
    default:
      return IsNonBlocking(regs) ? kWakeNone : kByLock | kByInput;
  }
}

unsigned NarrowWakeMask(const SyscallState& state, int64_t result) {
  const bool woke_no_futex = IsFutexWake(state.entry_regs) && result == 0;
  return woke_no_futex || result == -ENOENT ? kWakeNone : state.wake_mask;
}

WakeMask GetWaitReason(const Thread& thread) {
  const Registers& regs = thread.syscall.entry_regs;
  const int64_t number = regs.number();
  if (!thread.process->owner && number == SYS_poll) return kByHarness;
  if (WaitsForChild(number)) return kByChild;
  if (IsSleep(regs)) return kBySignal;
  switch (number) {
    case SYS_futex:
      return IsFutexWait(regs) && IsPrivateFutex(regs) ? kByPrivateFutex : kByFutex;
    case kFutexWaitv:
      return static_cast<WakeMask>(kByFutex | kByPrivateFutex);
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
      return kByLock;
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
      return kBySignal;
    default:
      return kByInput;
  }
}

std::optional<int64_t> FilterExternalSignal(const Thread& thread) {
  const Registers& regs = thread.syscall.entry_regs;
  const TracedContainer& container = thread.container();
  const bool targets_pid = SignalsById(regs.number()) || regs.number() == kPidfdOpen;
  if (!targets_pid || container.delegate.has_namespaces()) return std::nullopt;
  const int64_t target = regs.int_arg(0);
  if (target == 1 || target == container.init_pid) {  // PID 1 ignores signals from its namespace
    return regs.number() == kPidfdOpen ? -EPERM : 0;
  }
  if (target == -1) return -EPERM;
  if (target == 0 || container.host_tids.contains(static_cast<pid_t>(std::abs(target))))
    return std::nullopt;
  return -ESRCH;
}

}  // namespace quotarig::supervisor
