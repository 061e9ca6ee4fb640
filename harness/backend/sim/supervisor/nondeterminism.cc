#include "harness/backend/sim/supervisor/nondeterminism.h"

#include <fnmatch.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ipc.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/time.h>

#include <algorithm>
#include <optional>

#include "harness/backend/sim/supervisor/clocks.h"
#include "harness/backend/sim/supervisor/file_operands.h"
#include "harness/backend/sim/supervisor/seccomp_filter.h"

namespace quotarig::supervisor {
namespace {

// Patterns for fnmatch. Their contents follow the host's load or its page cache.
constexpr const char* kHostCounterFiles[] = {"/proc/vmstat",
                                             "/proc/diskstats",
                                             "/proc/interrupts",
                                             "/proc/softirqs",
                                             "/proc/schedstat",
                                             "/proc/zoneinfo",
                                             "/proc/buddyinfo",
                                             "/proc/pagetypeinfo",
                                             "/proc/slabinfo",
                                             "/proc/swaps",
                                             "/proc/timer_list",
                                             "/proc/locks",
                                             "/proc/sysvipc/*",
                                             "/proc/pressure/*",
                                             "/proc/driver/rtc",
                                             "/proc/sys/fs/*-nr",
                                             "/proc/sys/fs/*-state",
                                             "/proc/sys/kernel/random/entropy_avail",
                                             "/proc/[0-9]*/net/*",
                                             "/proc/*/statm",
                                             "/proc/*/smaps*",
                                             "/proc/*/numa_maps",
                                             "/proc/*/io",
                                             "/proc/[0-9]*/sched*",
                                             "/proc/*/oom_score",
                                             "/sys/*stat",
                                             "/sys/*/statistics/*",
                                             "/sys/*_cur_freq",
                                             "/sys/*/hwmon*_input",
                                             "/sys/*/thermal/*/temp",
                                             "/sys/*/energy_uj",
                                             "/sys/*/rtc/*",
                                             "/sys/fs/cgroup/*current",
                                             "/sys/fs/cgroup/*usage*",
                                             "/sys/fs/cgroup/*peak",
                                             "/sys/fs/cgroup/*pressure"};

constexpr char kCpuTimerCause[] = "a CPU-time timer was used, which counts real CPU time";

bool IsExternalAddress(const Tracee& tracee, uint64_t address) {
  const auto family = address == 0 ? std::nullopt : tracee.Read<sa_family_t>(address);
  if (family == AF_INET) {
    const in_addr_t host =
        ntohl(tracee.Read<sockaddr_in>(address).value_or(sockaddr_in{}).sin_addr.s_addr);
    return host != INADDR_ANY && host >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET;
  }
  if (family != AF_INET6) return false;
  const in6_addr host = tracee.Read<sockaddr_in6>(address).value_or(sockaddr_in6{}).sin6_addr;
  const bool is_mapped_loopback = IN6_IS_ADDR_V4MAPPED(&host) && host.s6_addr[12] == IN_LOOPBACKNET;
  return !IN6_IS_ADDR_LOOPBACK(&host) && !IN6_IS_ADDR_UNSPECIFIED(&host) && !is_mapped_loopback;
}

// Whether the time at `address` is not zero. Zero disarms a timer or a timeout.
bool IsArmed(const Tracee& tracee, uint64_t address) {
  const timeval time = tracee.Read<timeval>(address).value_or(timeval{});
  return timerisset(&time);
}

const char* GetSocketOptionCause(const Tracee& tracee, const Registers& regs) {
  if (regs.int_arg(1) != SOL_SOCKET) return nullptr;
  const int option = regs.int_arg(2);
  if ((option == SO_RCVTIMEO || option == SO_SNDTIMEO) && IsArmed(tracee, regs.arg(3))) {
    return "SO_RCVTIMEO or SO_SNDTIMEO was set, which expires in real time";
  }
  const bool is_timestamp =
      option == SO_TIMESTAMP || option == SO_TIMESTAMPNS || option == SO_TIMESTAMPING;
  return is_timestamp ? "socket timestamps were requested, which show real time" : nullptr;
}

// Returns nullptr if the syscall is deterministic.
const char* GetCause(Thread& thread) {
  const Registers& regs = thread.syscall.entry_regs;
  const Tracee& tracee = thread.tracee;
  switch (regs.number()) {
    case SYS_setitimer: {
      const bool is_armed = IsArmed(tracee, regs.arg(1) + offsetof(itimerval, it_value));
      return regs.int_arg(0) != ITIMER_REAL && is_armed ? kCpuTimerCause : nullptr;
    }
    case SYS_timer_create:
    case SYS_clock_nanosleep:
      return GetClockOrigin(regs.int_arg(0)) ? nullptr : kCpuTimerCause;
    case SYS_adjtimex:
    case SYS_clock_adjtime:
      return "adjtimex was called, which shows real time";
    case SYS_perf_event_open:
      return "perf_event_open was called, whose counters are the host's";
    case SYS_setsockopt:
      return GetSocketOptionCause(tracee, regs);
    case SYS_getsockopt:
      return regs.int_arg(1) == IPPROTO_TCP && regs.int_arg(2) == TCP_INFO
                 ? "TCP_INFO was read, which shows real round-trip times"
                 : nullptr;
    case SYS_shmctl:
    case SYS_msgctl:
    case SYS_semctl:
      return regs.int_arg(regs.number() == SYS_semctl ? 2 : 1) == IPC_STAT
                 ? "IPC_STAT was called, which shows real time"
                 : nullptr;
    case SYS_connect:
    case SYS_sendto:
      return IsExternalAddress(tracee, regs.arg(regs.number() == SYS_connect ? 1 : 4))
                 ? "a network address other than loopback was used"
                 : nullptr;
    case SYS_ioctl: {
      const auto file = StatDescriptor(thread, regs.int_arg(0));
      const bool is_multiplexer = file && S_ISCHR(file->st_mode) && file->st_rdev == makedev(5, 2);
      return is_multiplexer ? "a pseudo-terminal was used, whose data arrives in real time"
                            : nullptr;
    }
    default:
      return nullptr;
  }
}

}  // namespace

void NondeterminismLog::RecordSyscall(Thread& thread) {
  if (const char* cause = GetCause(thread)) Record(cause);
}

void NondeterminismLog::RecordResult(const Thread& thread, int64_t result) {
  const int64_t number = thread.syscall.entry_regs.number();
  if (result >= kFirstUntracedFd && result < kFirstUntracedFd + kUntracedFdCount &&
      (GetOpenFlags(thread) || number == SYS_dup2 || number == SYS_dup3)) {
    Record("a file was given a descriptor on which fstat, pread and pwrite are not virtualized");
  }
}

void NondeterminismLog::RecordFileRead(const std::string& path) {
  const auto* const pattern = std::ranges::find_if(kHostCounterFiles, [&](const char* candidate) {
    return fnmatch(candidate, path.c_str(), 0) == 0;
  });
  if (pattern != std::end(kHostCounterFiles)) {
    Record(std::string(*pattern) + " was read, whose counters are the host's");
  }
}

}  // namespace quotarig::supervisor
