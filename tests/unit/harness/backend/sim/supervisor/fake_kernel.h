// Scripted threads that the real Supervisor runs in process, without ptrace.
//
// fake_kernel.cc defines the primitives of Tracee. All fake processes share the test's memory and
// descriptors, and have ids above PID_MAX_LIMIT. No signal is ever sent to a real process.
#pragma once

#include <sys/syscall.h>

#include <csignal>
#include <cstdint>
#include <functional>
#include <memory>
#include <ostream>
#include <type_traits>
#include <vector>

#include "harness/backend/sim/supervisor/supervisor.h"
#include "harness/backend/sim/supervisor/tracee.h"

namespace quotarig::supervisor {

// An address in the first page, which is never mapped.
inline constexpr uint64_t kUnmappedAddress = 8;
// The result of eventfd2, and so of timerfd_create.
inline constexpr int kFakeEventfd = 200;
// Every other signal has a handler, without SA_RESTART.
inline constexpr int kIgnoredSignal = SIGWINCH;

// One syscall, or else `user_code`, which runs without a stop.
struct ScriptStep {
  Registers regs{};
  std::vector<std::shared_ptr<void>> buffers;
  std::function<void()> user_code;
};
// After its last step, a thread waits for signals forever.
using Script = std::vector<ScriptStep>;

// An argument of class type is passed as a pointer to a copy.
template <typename... Args>
ScriptStep MakeSyscall(int64_t number, Args... args) {
  ScriptStep step;
  step.regs.orig_rax = number;
  int index = 0;
  [[maybe_unused]] const auto add_argument = [&]<typename Arg>(Arg arg) {
    if constexpr (std::is_class_v<Arg>) {
      void* const copy = step.buffers.emplace_back(std::make_shared<Arg>(arg)).get();
      step.regs.set_arg(index++, reinterpret_cast<uintptr_t>(copy));
    } else if constexpr (std::is_pointer_v<Arg>) {
      step.regs.set_arg(index++, reinterpret_cast<uintptr_t>(arg));
    } else {
      step.regs.set_arg(index++, static_cast<uint64_t>(arg));
    }
  };
  (add_argument(args), ...);
  return step;
}
ScriptStep MakeUserCode(std::function<void()> user_code);
ScriptStep MakeSleep(Duration duration);
timespec MakeTimespec(Duration duration);

// What a syscall returned, and when.
struct SyscallReturn {
  int64_t result;
  Duration time;  // since kStartTime
  bool operator==(const SyscallReturn&) const = default;
};
using SyscallReturns = std::vector<SyscallReturn>;
std::ostream& operator<<(std::ostream& stream, const SyscallReturn& value);

struct DeliveredSignal {
  siginfo_t info;
  Duration time;  // since kStartTime
};

// One container under a Supervisor. At most one may exist at a time.
//
// The kernel has futex waits, wakes and requeues, signals, POSIX timer ids, one eventfd, exec and
// thread exit. poll and select find nothing ready. Run throws std::logic_error if the kernel gets
// any other syscall or a timeout in real time, or if the supervisor misuses ptrace.
class FakeKernel {
 public:
  explicit FakeKernel(const Options& options = {});
  ~FakeKernel();

  // Both return the new thread's id. REQUIRES: Run has not been called.
  pid_t AddProcess(Script script);
  pid_t AddThread(pid_t pid, Script script);

  // Without a `deadline`, returns kDeadlock once every thread waits forever.
  StopReason::Kind Run(Instant deadline = kInfiniteTime);

  // Blocks or unblocks all signals in all threads. rt_sigtimedwait accepts any signal regardless.
  void SetSignalsBlocked(bool is_blocked);
  // Removes the pending signals of `pid` without a stop, as signalfd does. Returns their count.
  size_t DrainSignals(pid_t pid);

  const SyscallReturns& GetReturns(pid_t tid) const;
  // The thread of each syscall that has returned, in order.
  const std::vector<pid_t>& GetReturnOrder() const;
  const std::vector<DeliveredSignal>& GetDeliveredSignals() const;
  // The number of futex waits that have slept in the kernel instead of being emulated.
  int GetKernelFutexWaitCount() const;
  Duration GetElapsedTime() const;
  Supervisor& supervisor() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace quotarig::supervisor
