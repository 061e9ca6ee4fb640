#pragma once

#include <csignal>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "harness/backend/sim/supervisor/tracee.h"
#include "sim/engine.h"

namespace quotarig::supervisor {

// Runs one process's alarm, POSIX timers and timerfds in virtual time.
//
// The kernel still creates each POSIX timer, but it is never armed. A timerfd is replaced by an
// eventfd, which has the same read and poll semantics and is incremented at each expiry.
//
// A POSIX timer has at most one signal pending, and counts further expirations as overruns. A read
// from a signalfd does not show which signal it dequeued, so it is detected only once no signal of
// that number is pending, and its ssi_overrun is 0.
class VirtualTimers {
 public:
  // `on_expiry` receives true if the expiry sent a signal, false if it made a descriptor readable.
  VirtualTimers(sim::Engine& engine, pid_t pid, std::function<void(bool signalled)> on_expiry)
      : engine_(engine), leader_(pid), on_expiry_(std::move(on_expiry)) {}

  static bool IsTimerSyscall(const Registers& regs);

  // Returns the emulated result, or nullopt if the kernel must execute `regs`, possibly modified.
  std::optional<int64_t> OnSyscallEntry(const Tracee& tracee, Registers& regs);
  // `regs` holds the tracee's original arguments.
  void OnSyscallExit(const Tracee& tracee, const Registers& regs, int64_t result);

  // Call when the process dequeues a signal. If it is a POSIX timer's, sets `info.si_overrun`.
  void OnSignalDequeued(siginfo_t& info);

  void OnExec();
  bool is_armed() const;

 private:
  enum class Kind { kAlarm, kPosix, kDescriptor };
  // A timerfd is keyed by its eventfd-id, which duplicated descriptors share.
  using Key = std::pair<Kind, int>;

  struct Timer {
    Timer(VirtualTimers& owner, Key key)
        : expiry(owner.engine_, [&owner, key] { owner.OnExpiry(key); }) {}
    sim::Timer expiry;
    std::optional<Instant> due_time;  // unset when disarmed; may be before the time it was set
    Duration interval{};
    Duration origin{};
    int fd = -1;  // last known descriptor number in the tracee

    sigevent event{};
    std::optional<int> pending_overrun_count;  // set while its signal is pending
    int last_overrun_count = 0;                // of its last dequeued signal
  };

  Timer& GetOrCreateTimer(Key key) { return timers_.try_emplace(key, *this, key).first->second; }
  Duration GetRemainingTime(const Timer& timer) const;  // zero when disarmed
  void SetValue(Timer& timer, Duration value, Duration interval, bool absolute);
  template <typename Spec>
  Spec GetValue(const Timer& timer) const;
  template <typename Spec>
  int64_t ExchangeValue(const Tracee& tracee, Timer& timer, uint64_t new_value_address,
                        uint64_t old_value_address, bool absolute);
  int64_t EmulateAlarm(unsigned seconds);
  int64_t EmulateSetitimer(const Tracee& tracee, const Registers& regs);
  std::optional<int64_t> HandlePosixTimerSyscall(const Tracee& tracee, const Registers& regs);
  int64_t EmulateTimerfdSyscall(const Tracee& tracee, const Registers& regs);

  void OnExpiry(Key key);
  bool NotifyEventfd(int id, Timer& timer, int64_t expiration_count) const;
  void SendTimerSignal(int id, Timer& timer, int64_t expiration_count);
  std::optional<pid_t> GetTargetTid(const Timer& timer) const;
  void DetectDequeuedSignals();

  sim::Engine& engine_;
  const Tracee leader_;  // of the thread group
  const std::function<void(bool)> on_expiry_;
  std::map<Key, Timer> timers_;
};

}  // namespace quotarig::supervisor
