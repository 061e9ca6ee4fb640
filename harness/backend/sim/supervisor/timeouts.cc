#include "harness/backend/sim/supervisor/timeouts.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <string>

#include "harness/backend/sim/supervisor/clocks.h"

namespace quotarig::supervisor {
namespace {

// Missing from the oldest supported kernel headers.
constexpr int kFutexLockPi2 = 13;

enum class TimeFormat { kMilliseconds, kTimespec, kTimeval };

struct TimeoutSignature {
  int arg;
  TimeFormat format;
  int64_t timeout_result;
  std::optional<clockid_t> absolute_clock{};  // set if the timeout is an absolute time
  int remaining_arg = -1;  // index of the argument that receives the remaining time
};

// Negative ids are the CPU-time clocks of other threads and processes.
bool CanSleepOnClock(clockid_t clock) {
  return clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || GetClockOrigin(clock).has_value();
}

std::optional<TimeoutSignature> GetFutexTimeoutSignature(int operation) {
  const clockid_t clock =
      (operation & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  switch (operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
      return TimeoutSignature{3, TimeFormat::kTimespec, -ETIMEDOUT};
    case FUTEX_LOCK_PI:
      return TimeoutSignature{3, TimeFormat::kTimespec, -ETIMEDOUT, CLOCK_REALTIME};
    case FUTEX_WAIT_BITSET:
    case FUTEX_WAIT_REQUEUE_PI:
    case kFutexLockPi2:
      return TimeoutSignature{3, TimeFormat::kTimespec, -ETIMEDOUT, clock};
    default:
      return std::nullopt;
  }
}

std::optional<TimeoutSignature> GetTimeoutSignature(const Registers& regs) {
  switch (regs.number()) {
    case SYS_nanosleep:
      return TimeoutSignature{0, TimeFormat::kTimespec, 0, {}, 1};
    case SYS_clock_nanosleep:
      if (!CanSleepOnClock(regs.int_arg(0))) return std::nullopt;
      if ((regs.arg(1) & TIMER_ABSTIME) != 0)
        return TimeoutSignature{2, TimeFormat::kTimespec, 0, regs.int_arg(0)};
      return TimeoutSignature{2, TimeFormat::kTimespec, 0, {}, 3};
    case SYS_futex:
      return GetFutexTimeoutSignature(regs.int_arg(1));
    case kFutexWaitv:
      return TimeoutSignature{3, TimeFormat::kTimespec, -ETIMEDOUT, regs.int_arg(4)};
    case SYS_poll:
      return TimeoutSignature{2, TimeFormat::kMilliseconds, 0};
    case SYS_ppoll:
      return TimeoutSignature{2, TimeFormat::kTimespec, 0, {}, 2};
    case SYS_select:
      return TimeoutSignature{4, TimeFormat::kTimeval, 0, {}, 4};
    case SYS_pselect6:
      return TimeoutSignature{4, TimeFormat::kTimespec, 0, {}, 4};
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
      return TimeoutSignature{3, TimeFormat::kMilliseconds, 0};
    case kEpollPwait2:
      return TimeoutSignature{3, TimeFormat::kTimespec, 0};
    case SYS_rt_sigtimedwait:
      return TimeoutSignature{2, TimeFormat::kTimespec, -EAGAIN};
    case SYS_semtimedop:
      return TimeoutSignature{3, TimeFormat::kTimespec, -EAGAIN};
    case SYS_mq_timedsend:
    case SYS_mq_timedreceive:
      return TimeoutSignature{4, TimeFormat::kTimespec, -ETIMEDOUT, CLOCK_REALTIME};
    default:
      return std::nullopt;
  }
}

// Unlike other syscalls, select accepts a tv_usec of a second or more.
std::optional<Duration> ToSelectTimeout(timeval time) {
  constexpr int64_t kMicrosecondsPerSecond = 1'000'000;
  if (__builtin_add_overflow(time.tv_sec, time.tv_usec / kMicrosecondsPerSecond, &time.tv_sec))
    return std::nullopt;
  time.tv_usec %= kMicrosecondsPerSecond;
  return ToDuration(time);
}

std::optional<Duration> ReadTime(const Tracee& tracee, const Registers& regs,
                                 const TimeoutSignature& signature) {
  if (signature.format == TimeFormat::kMilliseconds) {
    const int milliseconds = regs.int_arg(signature.arg);
    return milliseconds < 0 ? Duration::max() : std::chrono::milliseconds(milliseconds);
  }
  const uint64_t address = regs.arg(signature.arg);
  if (address == 0 && !IsSleep(regs)) return Duration::max();
  if (signature.format == TimeFormat::kTimeval) {
    const std::optional<timeval> time = tracee.Read<timeval>(address);
    return time ? ToSelectTimeout(*time) : std::nullopt;
  }
  const std::optional<timespec> time = tracee.Read<timespec>(address);
  return time ? ToDuration(*time) : std::nullopt;
}

}  // namespace

bool IsSleep(const Registers& regs) {
  return regs.number() == SYS_nanosleep || regs.number() == SYS_clock_nanosleep;
}

std::optional<Timeout> DecodeTimeout(const Tracee& tracee, const Registers& regs, Instant now) {
  const std::optional<TimeoutSignature> signature = GetTimeoutSignature(regs);
  const std::optional<Duration> time =
      signature ? ReadTime(tracee, regs, *signature) : std::nullopt;
  if (!time) return std::nullopt;
  if (*time == Duration::max()) return Timeout{kInfiniteTime};
  if (!signature->absolute_clock) return Timeout{SaturatingAdd(now, *time), *time == Duration(0)};
  const std::optional<Duration> origin = GetClockOrigin(*signature->absolute_clock);
  if (!origin) return std::nullopt;
  return Timeout{std::max(now, ToInstant(*time, *origin))};
}

void RemoveTimeout(Registers& regs) {
  if (IsSleep(regs)) {
    regs.orig_rax = SYS_pause;
  } else {
    const TimeoutSignature signature = GetTimeoutSignature(regs).value();
    regs.set_arg(signature.arg, signature.format == TimeFormat::kMilliseconds ? -1 : 0);
  }
}

void WriteRemainingTime(const Tracee& tracee, const Registers& regs, Duration remaining) {
  const TimeoutSignature signature = GetTimeoutSignature(regs).value();
  if (signature.remaining_arg < 0 || regs.arg(signature.remaining_arg) == 0) return;
  if (signature.format == TimeFormat::kTimeval) {
    tracee.Write(regs.arg(signature.remaining_arg), ToTimeval(remaining));
  } else {
    tracee.Write(regs.arg(signature.remaining_arg), ToTimespec(remaining));
  }
}

int64_t CompleteTimedOutSyscall(const Tracee& tracee, const Registers& regs) {
  if (regs.number() == SYS_select || regs.number() == SYS_pselect6) {
    constexpr int kMaxFds = 1 << 20;
    const std::string empty_set((std::clamp(regs.int_arg(0), 0, kMaxFds) + 63) / 64 * 8, '\0');
    for (const int set : {1, 2, 3}) {
      if (regs.arg(set) != 0) tracee.Write(regs.arg(set), empty_set.data(), empty_set.size());
    }
  }
  return GetTimeoutSignature(regs).value().timeout_result;
}

}  // namespace quotarig::supervisor
