#include "harness/backend/sim/supervisor/virtual_timers.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <utility>

#include "harness/backend/sim/supervisor/clocks.h"

namespace quotarig::supervisor {
namespace {

using namespace std::chrono_literals;

void FillTimerSpec(itimerspec& spec, Duration interval, Duration remaining) {
  spec = {ToTimespec(interval), ToTimespec(remaining)};
}
void FillTimerSpec(itimerval& spec, Duration interval, Duration remaining) {
  spec = {ToTimeval(interval), ToTimeval(remaining)};
}

bool IsValidTimerfdCreate(const Registers& regs) {
  constexpr clockid_t kClocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME,
                                   CLOCK_REALTIME_ALARM, CLOCK_BOOTTIME_ALARM};
  return std::ranges::count(kClocks, regs.int_arg(0)) > 0 &&
         (regs.int_arg(1) & ~(TFD_NONBLOCK | TFD_CLOEXEC)) == 0;
}

// `thread` is a tid in the process's own PID namespace: the last field of NSpid.
pid_t GetHostTid(pid_t pid, pid_t thread) {
  std::error_code error;
  for (const auto& task :
       std::filesystem::directory_iterator(Tracee(pid).GetProcPath("task"), error)) {
    const pid_t tid = std::atoi(task.path().filename().c_str());
    const std::vector<pid_t> ids = Tracee(tid).GetNamespaceIds();
    if (!ids.empty() && ids.back() == thread) return tid;
  }
  return -1;
}

}  // namespace

bool VirtualTimers::IsTimerSyscall(const Registers& regs) {
  switch (regs.number()) {
    case SYS_setitimer:
    case SYS_getitimer:
      return regs.int_arg(0) == ITIMER_REAL;
    case SYS_alarm:
    case SYS_eventfd2:
    case SYS_timer_create:
    case SYS_timer_settime:
    case SYS_timer_gettime:
    case SYS_timer_getoverrun:
    case SYS_timer_delete:
    case SYS_timerfd_create:
    case SYS_timerfd_settime:
    case SYS_timerfd_gettime:
      return true;
    default:
      return false;
  }
}

std::optional<int64_t> VirtualTimers::OnSyscallEntry(const Tracee& tracee, Registers& regs) {
  switch (regs.number()) {
    case SYS_alarm:
      return EmulateAlarm(regs.int_arg(0));
    case SYS_setitimer:
      return EmulateSetitimer(tracee, regs);
    case SYS_getitimer:
      return tracee.Write(regs.arg(1), GetValue<itimerval>(GetOrCreateTimer({Kind::kAlarm, 0})))
                 ? 0
                 : -EFAULT;
    case SYS_timer_settime:
    case SYS_timer_gettime:
    case SYS_timer_getoverrun:
    case SYS_timer_delete:
      return HandlePosixTimerSyscall(tracee, regs);
    case SYS_timerfd_create:
      if (!IsValidTimerfdCreate(regs)) return -EINVAL;
      regs.orig_rax = SYS_eventfd2;  // takes the same flags
      regs.set_arg(0, 0);
      return std::nullopt;
    case SYS_timerfd_settime:
    case SYS_timerfd_gettime:
      return EmulateTimerfdSyscall(tracee, regs);
    default:
      return std::nullopt;
  }
}

int64_t VirtualTimers::EmulateAlarm(unsigned delay_seconds) {
  Timer& timer = GetOrCreateTimer({Kind::kAlarm, 0});
  const Duration remaining = GetRemainingTime(timer);
  SetValue(timer, delay_seconds * 1s, 0s, false);
  const int64_t rounded_seconds = remaining / 1s + (remaining % 1s >= 500ms ? 1 : 0);
  return std::max<int64_t>(remaining > 0s ? 1 : 0, rounded_seconds);
}

int64_t VirtualTimers::EmulateSetitimer(const Tracee& tracee, const Registers& regs) {
  Timer& timer = GetOrCreateTimer({Kind::kAlarm, 0});
  if (regs.arg(1) != 0)
    return ExchangeValue<itimerval>(tracee, timer, regs.arg(1), regs.arg(2), false);
  const auto old_value = GetValue<itimerval>(timer);
  SetValue(timer, 0s, 0s, false);
  return regs.arg(2) == 0 || tracee.Write(regs.arg(2), old_value) ? 0 : -EFAULT;
}

std::optional<int64_t> VirtualTimers::HandlePosixTimerSyscall(const Tracee& tracee,
                                                              const Registers& regs) {
  const auto entry = timers_.find({Kind::kPosix, regs.int_arg(0)});
  if (entry == timers_.end()) return std::nullopt;
  Timer& timer = entry->second;
  switch (regs.number()) {
    case SYS_timer_settime:
      if (regs.arg(2) == 0) return -EINVAL;
      return ExchangeValue<itimerspec>(tracee, timer, regs.arg(2), regs.arg(3),
                                       (regs.arg(1) & TIMER_ABSTIME) != 0);
    case SYS_timer_gettime:
      return tracee.Write(regs.arg(1), GetValue<itimerspec>(timer)) ? 0 : -EFAULT;
    case SYS_timer_getoverrun:
      DetectDequeuedSignals();
      return timer.last_overrun_count;
    default:  // timer_delete
      timers_.erase(entry);
      return std::nullopt;
  }
}

int64_t VirtualTimers::EmulateTimerfdSyscall(const Tracee& tracee, const Registers& regs) {
  const int fd = regs.int_arg(0);
  const std::optional<int> id = leader_.GetEventfdId(fd);
  if (!id) return leader_.ReadProcFile("fdinfo/" + std::to_string(fd)) ? -EINVAL : -EBADF;
  const os::Fd descriptor = leader_.DuplicateFd(fd);
  if (!descriptor) return -ENOSYS;
  const Key key{Kind::kDescriptor, *id};
  if (!timers_.contains(key)) GetOrCreateTimer(key).origin = kMonotonicOrigin;  // inherited
  Timer& timer = GetOrCreateTimer(key);
  timer.fd = fd;
  if (regs.number() == SYS_timerfd_gettime)
    return tracee.Write(regs.arg(1), GetValue<itimerspec>(timer)) ? 0 : -EFAULT;

  const int flags = regs.int_arg(1);
  if ((flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET)) != 0) return -EINVAL;
  const int64_t result = ExchangeValue<itimerspec>(tracee, timer, regs.arg(2), regs.arg(3),
                                                   (flags & TFD_TIMER_ABSTIME) != 0);
  pollfd expired{descriptor.get(), POLLIN};
  eventfd_t discarded_count = 0;
  if (result == 0 && poll(&expired, 1, 0) > 0) eventfd_read(descriptor.get(), &discarded_count);
  return result;
}

void VirtualTimers::OnSyscallExit(const Tracee& tracee, const Registers& regs, int64_t result) {
  if (result < 0) return;
  const std::optional<Duration> origin = GetClockOrigin(regs.int_arg(0));
  if (regs.number() == SYS_timerfd_create || regs.number() == SYS_eventfd2) {
    const Key key{Kind::kDescriptor, leader_.GetEventfdId(static_cast<int>(result)).value_or(-1)};
    timers_.erase(key);  // an earlier one with this id has been closed
    if (regs.number() == SYS_timerfd_create) GetOrCreateTimer(key).origin = origin.value();
  } else if (regs.number() == SYS_timer_create && origin) {  // CPU time is left to the kernel
    const int id = tracee.Read<int>(regs.arg(2)).value_or(0);
    Timer& timer = GetOrCreateTimer({Kind::kPosix, id});
    timer.origin = *origin;
    timer.event = tracee.Read<sigevent>(regs.arg(1))
                      .value_or(sigevent{.sigev_value = {id}, .sigev_signo = SIGALRM});
  }
}

void VirtualTimers::OnExec() {
  std::erase_if(timers_, [](const auto& entry) { return entry.first.first == Kind::kPosix; });
}

bool VirtualTimers::is_armed() const {
  return std::ranges::any_of(
      timers_, [](const auto& entry) { return entry.second.expiry.deadline() != kInfiniteTime; });
}

Duration VirtualTimers::GetRemainingTime(const Timer& timer) const {
  return timer.due_time ? std::max(*timer.due_time - engine_.now(), 1ns) : 0ns;
}

template <typename Spec>
Spec VirtualTimers::GetValue(const Timer& timer) const {
  Spec spec;
  FillTimerSpec(spec, timer.interval, GetRemainingTime(timer));
  return spec;
}

void VirtualTimers::SetValue(Timer& timer, Duration value, Duration interval, bool absolute) {
  timer.interval = interval;
  timer.due_time.reset();
  if (value != 0s)
    timer.due_time =
        absolute ? ToInstant(value, timer.origin) : SaturatingAdd(engine_.now(), value);
  timer.expiry.Set(timer.due_time.value_or(kInfiniteTime));
}

// `old_value_address` may be null.
template <typename Spec>
int64_t VirtualTimers::ExchangeValue(const Tracee& tracee, Timer& timer, uint64_t new_value_address,
                                     uint64_t old_value_address, bool absolute) {
  const std::optional<Spec> spec = tracee.Read<Spec>(new_value_address);
  if (!spec) return -EFAULT;
  const std::optional<Duration> interval = ToDuration(spec->it_interval);
  const std::optional<Duration> value = ToDuration(spec->it_value);
  if (!interval || !value) return -EINVAL;
  const auto old_value = GetValue<Spec>(timer);
  SetValue(timer, *value, *interval, absolute);
  timer.last_overrun_count = 0;
  return old_value_address == 0 || tracee.Write(old_value_address, old_value) ? 0 : -EFAULT;
}

// Returns false if the process has closed every descriptor of eventfd `id`.
bool VirtualTimers::NotifyEventfd(int id, Timer& timer, int64_t expiration_count) const {
  if (leader_.GetEventfdId(timer.fd) != id) {
    timer.fd = -1;
    std::error_code error;
    for (const auto& entry :
         std::filesystem::directory_iterator(leader_.GetProcPath("fd"), error)) {
      const int fd = std::atoi(entry.path().filename().c_str());
      if (leader_.GetEventfdId(fd) == id) timer.fd = fd;
    }
  }
  // Keeping the duplicate would keep a closed descriptor in the epoll sets of the process.
  return eventfd_write(leader_.DuplicateFd(timer.fd).get(), expiration_count) == 0;
}

void VirtualTimers::OnExpiry(Key key) {
  Timer& timer = GetOrCreateTimer(key);
  // Nonzero only if the timer was set to an absolute time in the past.
  const Duration delay = engine_.now() - std::exchange(timer.due_time, std::nullopt).value();
  const bool is_periodic = timer.interval != 0s;
  const int64_t expiration_count = is_periodic ? 1 + delay / timer.interval : 1;
  if (key.first == Kind::kAlarm) {
    leader_.SignalProcess(SIGALRM);
  } else if (key.first == Kind::kPosix) {
    SendTimerSignal(key.second, timer, expiration_count);
  } else if (!NotifyEventfd(key.second, timer, expiration_count)) {
    return;
  }
  if (is_periodic) SetValue(timer, timer.interval - delay % timer.interval, timer.interval, false);
  on_expiry_(key.first != Kind::kDescriptor);
}

void VirtualTimers::SendTimerSignal(int id, Timer& timer, int64_t expiration_count) {
  if (timer.event.sigev_notify == SIGEV_NONE) return;
  DetectDequeuedSignals();
  if (!timer.pending_overrun_count) {
    siginfo_t info{};
    info.si_signo = timer.event.sigev_signo;
    info.si_code = SI_TIMER;
    info.si_timerid = id;
    info.si_value = timer.event.sigev_value;
    leader_.QueueSignal(info, GetTargetTid(timer));
    --expiration_count;
  }
  timer.pending_overrun_count = static_cast<int>(
      std::min<int64_t>(timer.pending_overrun_count.value_or(0) + expiration_count, INT_MAX));
}

// Returns nullopt if the timer's signal is process-directed.
std::optional<pid_t> VirtualTimers::GetTargetTid(const Timer& timer) const {
  if (timer.event.sigev_notify != SIGEV_THREAD_ID) return std::nullopt;
  return GetHostTid(leader_.tid(), timer.event._sigev_un._tid);
}

void VirtualTimers::OnSignalDequeued(siginfo_t& info) {
  if (info.si_code != SI_TIMER) return;
  const auto entry = timers_.find({Kind::kPosix, info.si_timerid});
  if (entry == timers_.end()) return;
  Timer& timer = entry->second;
  info.si_overrun = timer.last_overrun_count =
      std::exchange(timer.pending_overrun_count, std::nullopt).value_or(0);
}

// Covers the signals that were dequeued or discarded without a call to OnSignalDequeued.
void VirtualTimers::DetectDequeuedSignals() {
  for (auto& [key, timer] : timers_) {
    if (!timer.pending_overrun_count) continue;
    const Tracee target(GetTargetTid(timer).value_or(leader_.tid()));
    if (!target.IsSignalPending(timer.event.sigev_signo))
      timer.last_overrun_count = std::exchange(timer.pending_overrun_count, std::nullopt).value();
  }
}

}  // namespace quotarig::supervisor
