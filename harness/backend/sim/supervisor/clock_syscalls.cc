#include "harness/backend/sim/supervisor/clock_syscalls.h"

#include <sys/syscall.h>

#include <cerrno>
#include <optional>

#include "harness/backend/sim/supervisor/clocks.h"

namespace quotarig::supervisor {

int64_t EmulateClockRead(const Thread& thread, Instant now) {
  const Registers& regs = thread.syscall.entry_regs;
  const Duration elapsed = now - kStartTime;
  const auto write = [&](int arg, const auto& value) {
    return regs.arg(arg) == 0 || thread.tracee.Write(regs.arg(arg), value);
  };
  if (regs.number() == SYS_time) {
    const time_t seconds = ToTimespec(kRealtimeOrigin + elapsed).tv_sec;
    return write(0, seconds) ? seconds : -EFAULT;
  }
  if (regs.number() == SYS_gettimeofday) {
    const struct timezone utc {};
    return write(0, ToTimeval(kRealtimeOrigin + elapsed)) && write(1, utc) ? 0 : -EFAULT;
  }

  // CPU clocks show the charged virtual time. Negative ids are per-thread or per-process CPU
  // clocks.
  constexpr clockid_t kPerThread = 4;
  const clockid_t clock = regs.int_arg(0);
  Duration clock_value = thread.process->cpu_clock;
  if (const std::optional<Duration> origin = GetClockOrigin(clock)) {
    clock_value = *origin + elapsed;
  } else if (clock == CLOCK_THREAD_CPUTIME_ID || (clock < 0 && (clock & kPerThread) != 0)) {
    clock_value = thread.cpu_clock();
  } else if (clock != CLOCK_PROCESS_CPUTIME_ID && clock >= 0) {
    return -EINVAL;
  }
  return thread.tracee.Write(regs.arg(1), ToTimespec(clock_value)) ? 0 : -EFAULT;
}

}  // namespace quotarig::supervisor
