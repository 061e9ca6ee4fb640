#include "fake_kernel.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <deque>
#include <map>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "null_container_delegate.h"

namespace quotarig::supervisor {
namespace {

constexpr pid_t kInitPid = 1 << 23;
constexpr int64_t kRestartNoHandler = -514;  // -ERESTARTNOHAND

void Require(bool condition, const char* message) {
  if (!condition) throw std::logic_error(message);
}

struct FakeThread {
  enum class Stop { kNone, kSyscallEntry, kOther };

  pid_t tid;
  pid_t pid;
  Script script;
  size_t step_index = 0;
  Registers regs{};
  Stop stop = Stop::kNone;
  bool is_in_syscall = false;
  bool is_asleep = false;
  bool is_alive = false;
  bool ran_handler = false;  // during the current syscall
  pid_t event_message = 0;
  siginfo_t signal_info{};
  std::deque<siginfo_t> pending_signals;  // of the process, in its leader
  SyscallReturns returns;
};

struct KernelFutexWaiter {
  FakeThread* thread;
  uint64_t address;
};

FakeKernel::State* kernel_state = nullptr;

}  // namespace

struct FakeKernel::State {
  explicit State(const Options& options) {
    kernel_state = this;
    AddThread(0, {});
    supervisor.emplace(engine, options, [] { return false; });
  }

  FakeThread& GetThread(pid_t tid) { return threads.at(tid - kInitPid); }
  FakeThread& AddThread(pid_t pid, Script script) {
    const pid_t tid = kInitPid + static_cast<pid_t>(threads.size());
    return threads.emplace_back(FakeThread{tid, pid == 0 ? tid : pid, std::move(script)});
  }
  // Makes `parent` create `child` after its earlier children and before its own script.
  void AddCloneStep(FakeThread& parent, const FakeThread& child) {
    const auto first_step = std::ranges::find_if(
        parent.script, [](const ScriptStep& step) { return step.regs.number() != SYS_clone; });
    parent.script.insert(first_step, MakeSyscall(SYS_clone, child.tid));
  }

  void ReportStop(FakeThread& thread, int signal, int event = 0) {
    using enum FakeThread::Stop;
    thread.stop = event == PTRACE_EVENT_SECCOMP ? kSyscallEntry : kOther;
    statuses.emplace_back(thread.tid, event << 16 | W_STOPCODE(signal));
  }
  void ReportSyscallExit(FakeThread& thread, int64_t result) {
    std::erase_if(futex_waiters, [&](const auto& waiter) { return waiter.thread == &thread; });
    thread.is_asleep = false;
    thread.regs.rax = result;
    ReportStop(thread, SIGTRAP | 0x80);
  }
  void ExitThread(FakeThread& thread) {
    if (!std::exchange(thread.is_alive, false)) return;
    std::erase_if(statuses, [&](const auto& status) { return status.first == thread.tid; });
    statuses.emplace_back(thread.tid, 0);
  }

  void Resume(FakeThread& thread, Tracee::ResumeUntil until, int signal) {
    const FakeThread::Stop stop = std::exchange(thread.stop, FakeThread::Stop::kNone);
    Require(stop != FakeThread::Stop::kNone, "resumed a thread that is not in a ptrace-stop");
    if (signal != 0 && signal != kIgnoredSignal) {
      thread.ran_handler = true;
      delivered_signals.push_back({thread.signal_info, engine.now() - kStartTime});
    }
    if (stop == FakeThread::Stop::kSyscallEntry && thread.regs.number() != -1) {
      const std::optional<int64_t> result = ExecuteSyscall(thread);
      const bool has_exit_stop = until == Tracee::ResumeUntil::kSyscallExit;
      Require(has_exit_stop || !thread.is_asleep, "a syscall blocked without an exit stop");
      if (!result) return;
      if (has_exit_stop) return ReportSyscallExit(thread, *result);
      thread.regs.rax = *result;
    }
    ReturnToUserMode(thread);
  }

  void ReturnToUserMode(FakeThread& thread) {
    if (DeliverSignal(thread)) return;
    if (std::exchange(thread.is_in_syscall, false)) FinishStep(thread);
    const Script& script = thread.script;
    while (thread.step_index < script.size() && script[thread.step_index].user_code) {
      script[thread.step_index++].user_code();
      if (DeliverSignal(thread)) return;
    }
    thread.regs = thread.step_index < script.size() ? script[thread.step_index].regs
                                                    : MakeSyscall(SYS_pause).regs;
    thread.regs.rip = thread.step_index + 1;
    thread.is_in_syscall = true;
    thread.ran_handler = false;
    ReportStop(thread, SIGTRAP, PTRACE_EVENT_SECCOMP);
  }

  // Leaves `step_index` unchanged if the syscall must be restarted.
  void FinishStep(FakeThread& thread) {
    const bool is_interrupted = thread.regs.result() == kRestartNoHandler;
    if (thread.step_index == thread.script.size() || (is_interrupted && !thread.ran_handler))
      return;
    if (thread.script[thread.step_index++].regs.number() == SYS_clone) return;
    thread.returns.push_back(
        {is_interrupted ? -EINTR : thread.regs.result(), engine.now() - kStartTime});
    return_order.push_back(thread.tid);
  }

  bool DeliverSignal(FakeThread& thread) {
    std::deque<siginfo_t>& pending = GetThread(thread.pid).pending_signals;
    if (pending.empty() || are_signals_blocked) return false;
    thread.signal_info = pending.front();
    pending.pop_front();
    ReportStop(thread, thread.signal_info.si_signo);
    return true;
  }

  // As rt_sigqueueinfo: only real-time signals are queued more than once.
  void SendSignal(pid_t pid, const siginfo_t& info) {
    std::deque<siginfo_t>& pending = GetThread(pid).pending_signals;
    if (info.si_signo < SIGRTMIN &&
        std::ranges::count(pending, info.si_signo, &siginfo_t::si_signo) > 0) {
      return;
    }
    pending.push_back(info);
    for (FakeThread& thread : threads) {
      if (thread.pid != pid || !thread.is_asleep) continue;
      if (thread.regs.number() == SYS_rt_sigtimedwait)
        return ReportSyscallExit(thread, AcceptSignal(thread));
      if (!are_signals_blocked) return ReportSyscallExit(thread, kRestartNoHandler);
    }
  }

  int AcceptSignal(FakeThread& thread) {
    std::deque<siginfo_t>& pending = GetThread(thread.pid).pending_signals;
    const siginfo_t info = pending.front();
    pending.pop_front();
    Tracee(thread.tid).Write(thread.regs.arg(1), info);
    return info.si_signo;
  }

  std::optional<int64_t> Block(FakeThread& thread, bool has_timeout) {
    Require(!has_timeout, "a timeout in real time reached the kernel");
    if (!GetThread(thread.pid).pending_signals.empty() && !are_signals_blocked)
      return kRestartNoHandler;
    thread.is_asleep = true;
    return std::nullopt;
  }

  // Returns nullopt if the thread has blocked, exited or stopped at an event.
  std::optional<int64_t> ExecuteSyscall(FakeThread& thread) {
    const Registers& regs = thread.regs;
    switch (regs.number()) {
      case SYS_clone:
        thread.event_message = regs.int_arg(0);
        ReportStop(thread, SIGTRAP, PTRACE_EVENT_CLONE);
        GetThread(thread.event_message).is_alive = true;
        ReportStop(GetThread(thread.event_message), SIGTRAP, PTRACE_EVENT_STOP);
        return std::nullopt;
      case SYS_execve:
        thread.event_message = thread.tid;
        ReportStop(thread, SIGTRAP, PTRACE_EVENT_EXEC);
        return std::nullopt;
      case SYS_exit:
        ExitThread(thread);
        return std::nullopt;
      case SYS_kill:
        Tracee(regs.int_arg(0)).SignalProcess(regs.int_arg(1));
        return 0;
      case SYS_pause:
        return Block(thread, false);
      case SYS_poll:
        return regs.int_arg(2) == 0 ? 0 : Block(thread, regs.int_arg(2) > 0);
      case SYS_select:
        return Block(thread, regs.arg(4) != 0);
      case SYS_rt_sigtimedwait:
        if (!GetThread(thread.pid).pending_signals.empty()) return AcceptSignal(thread);
        return Block(thread, regs.arg(2) != 0);
      case SYS_futex:
        return ExecuteFutex(thread);
      default:
        return ExecuteTimerSyscall(thread);
    }
  }

  int64_t ExecuteTimerSyscall(const FakeThread& thread) {
    const Registers& regs = thread.regs;
    switch (regs.number()) {
      case SYS_timer_create:
        return Tracee(thread.tid).Write(regs.arg(2), next_timer_id++) ? 0 : -EFAULT;
      case SYS_timer_delete:
      case SYS_timer_getoverrun:
        return 0;
      case SYS_timer_settime:
      case SYS_timer_gettime:
        return -EINVAL;  // the supervisor forwards only unknown ids
      case SYS_eventfd2:
        event_fd = os::Fd(fcntl(os::Fd(eventfd(0, EFD_NONBLOCK)).get(), F_DUPFD, kFakeEventfd));
        return event_fd.get();
      case SYS_read:
        return eventfd_read(event_fd.get(), reinterpret_cast<eventfd_t*>(regs.arg(1))) == 0
                   ? 8
                   : -EAGAIN;
      case SYS_close:
        event_fd = {};
        return 0;
      default:
        throw std::logic_error("the kernel got syscall " + std::to_string(regs.number()));
    }
  }

  // Keys are addresses, whatever the process, and bitsets are only validated.
  std::optional<int64_t> ExecuteFutex(FakeThread& thread) {
    const Registers& regs = thread.regs;
    const int command = regs.int_arg(1) & FUTEX_CMD_MASK;
    const bool has_bitset = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
    if ((regs.arg(1) & FUTEX_CLOCK_REALTIME) != 0 && command != FUTEX_WAIT_BITSET) return -ENOSYS;
    if (regs.arg(0) % 4 != 0 || (has_bitset && regs.int_arg(5) == 0)) return -EINVAL;
    if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
      return WakeFutex(regs, command == FUTEX_REQUEUE ? regs.int_arg(3) : 0);

    const std::optional<int> word = Tracee(thread.tid).Read<int>(regs.arg(0));
    if (!word) return -EFAULT;
    if (*word != regs.int_arg(2)) return -EAGAIN;
    const std::optional<timespec> timeout = Tracee(thread.tid).Read<timespec>(regs.arg(3));
    if (timeout && timeout->tv_sec == 0 && timeout->tv_nsec == 0) return -ETIMEDOUT;
    futex_waiters.push_back({&thread, regs.arg(0)});
    ++kernel_futex_wait_count;
    return Block(thread, timeout.has_value());
  }

  int64_t WakeFutex(const Registers& regs, int requeue_count) {
    std::vector<FakeThread*> woken;
    for (KernelFutexWaiter& waiter : futex_waiters) {
      if (waiter.address != regs.arg(0) || !waiter.thread->is_asleep) continue;
      if ((regs.arg(1) & FUTEX_PRIVATE_FLAG) != (waiter.thread->regs.arg(1) & FUTEX_PRIVATE_FLAG))
        continue;
      if (std::ssize(woken) < regs.int_arg(2)) {
        woken.push_back(waiter.thread);
      } else if (requeue_count-- > 0) {
        waiter.address = regs.arg(4);
      }
    }
    for (FakeThread* thread : woken) ReportSyscallExit(*thread, 0);
    return std::ssize(woken);
  }

  std::deque<FakeThread> threads;
  std::deque<std::pair<pid_t, int>> statuses;
  std::vector<KernelFutexWaiter> futex_waiters;
  os::Fd event_fd;
  int next_timer_id = 0;
  bool are_signals_blocked = false;

  std::vector<pid_t> return_order;
  std::vector<DeliveredSignal> delivered_signals;
  int kernel_futex_wait_count = 0;

  sim::Engine engine;
  NullContainerDelegate delegate;
  std::optional<Supervisor> supervisor;
};

ScriptStep MakeUserCode(std::function<void()> user_code) {
  return {.user_code = std::move(user_code)};
}
ScriptStep MakeSleep(Duration duration) {
  return MakeSyscall(SYS_nanosleep, MakeTimespec(duration));
}
timespec MakeTimespec(Duration duration) {
  const std::lldiv_t parts = std::lldiv(duration.count(), 1'000'000'000);
  return {parts.quot, parts.rem};
}
std::ostream& operator<<(std::ostream& stream, const SyscallReturn& value) {
  return stream << value.result << " at " << value.time.count() << " ns";
}

FakeKernel::FakeKernel(const Options& options) : state_(std::make_unique<State>(options)) {}
FakeKernel::~FakeKernel() { state_->supervisor.reset(); }

pid_t FakeKernel::AddProcess(Script script) { return AddThread(0, std::move(script)); }

pid_t FakeKernel::AddThread(pid_t pid, Script script) {
  const FakeThread& thread = state_->AddThread(pid, std::move(script));
  state_->AddCloneStep(state_->GetThread(pid == 0 ? kInitPid : pid), thread);
  return thread.tid;
}

StopReason::Kind FakeKernel::Run(Instant deadline) {
  if (!state_->GetThread(kInitPid).is_alive) supervisor().Attach(kInitPid, state_->delegate);
  return supervisor().Run(deadline, {}).kind;
}

void FakeKernel::SetSignalsBlocked(bool is_blocked) { state_->are_signals_blocked = is_blocked; }
size_t FakeKernel::DrainSignals(pid_t pid) {
  return std::exchange(state_->GetThread(pid).pending_signals, {}).size();
}
const SyscallReturns& FakeKernel::GetReturns(pid_t tid) const {
  return state_->GetThread(tid).returns;
}
const std::vector<pid_t>& FakeKernel::GetReturnOrder() const { return state_->return_order; }
const std::vector<DeliveredSignal>& FakeKernel::GetDeliveredSignals() const {
  return state_->delivered_signals;
}
int FakeKernel::GetKernelFutexWaitCount() const { return state_->kernel_futex_wait_count; }
Duration FakeKernel::GetElapsedTime() const { return state_->engine.now() - kStartTime; }
Supervisor& FakeKernel::supervisor() const { return *state_->supervisor; }

bool Tracee::Seize(pid_t pid) {
  kernel_state->GetThread(pid).is_alive = true;
  kernel_state->ReturnToUserMode(kernel_state->GetThread(pid));
  return true;
}

pid_t Tracee::WaitForStatus(pid_t tid, int& status, int options) {
  auto& statuses = kernel_state->statuses;
  const auto found = std::ranges::find_if(
      statuses, [tid](const auto& entry) { return tid == -1 || entry.first == tid; });
  if (found == statuses.end()) {
    Require((options & WNOHANG) != 0, "waitpid would block forever");
    return 0;
  }
  std::tie(tid, status) = *found;
  statuses.erase(found);
  return tid;
}

bool Tracee::HasPendingStatus() const {
  return std::ranges::count(kernel_state->statuses, tid_, &std::pair<pid_t, int>::first) > 0;
}

Registers Tracee::registers() const { return kernel_state->GetThread(tid_).regs; }
void Tracee::SetRegisters(const Registers& registers) const {
  kernel_state->GetThread(tid_).regs = registers;
}
void Tracee::Resume(ResumeUntil until, int signal) const {
  kernel_state->Resume(kernel_state->GetThread(tid_), until, signal);
}
std::optional<pid_t> Tracee::GetEventMessage() const {
  const FakeThread& thread = kernel_state->GetThread(tid_);
  return thread.is_alive ? std::optional(thread.event_message) : std::nullopt;
}
std::optional<siginfo_t> Tracee::GetSignalInfo() const {
  return kernel_state->GetThread(tid_).signal_info;
}
void Tracee::SetSignalInfo(const siginfo_t& info) const {
  kernel_state->GetThread(tid_).signal_info = info;
}

void Tracee::Interrupt() const {
  FakeThread& thread = kernel_state->GetThread(tid_);
  Require(thread.is_asleep, "interrupted a thread that is not asleep");
  kernel_state->ReportSyscallExit(thread, kRestartNoHandler);
}

void Tracee::SignalProcess(int signal) const {
  if (signal != SIGKILL) return kernel_state->SendSignal(tid_, {.si_signo = signal});
  for (FakeThread& thread : kernel_state->threads) {
    if (thread.pid == tid_) kernel_state->ExitThread(thread);
  }
}

void Tracee::QueueSignal(const siginfo_t& info, std::optional<pid_t> target_tid) const {
  Require(!target_tid, "thread-directed signals are not implemented");
  kernel_state->SendSignal(tid_, info);
}

bool Tracee::IsInThreadGroup(pid_t pid) const { return kernel_state->GetThread(tid_).pid == pid; }
os::Fd Tracee::DuplicateFd(int fd) const { return os::Fd(dup(fd)); }

bool Tracee::Read(uint64_t address, void* data, size_t size) const {
  if (address >= 4096) std::memcpy(data, reinterpret_cast<const void*>(address), size);
  return address >= 4096;
}
bool Tracee::Write(uint64_t address, const void* data, size_t size) const {
  if (address >= 4096) std::memcpy(reinterpret_cast<void*>(address), data, size);
  return address >= 4096;
}
bool Tracee::Patch(uint64_t, const void*, size_t) const { return false; }
// NOLINTNEXTLINE(performance-unnecessary-value-param): tracee.h fixes the signature
bool Tracee::WriteStack(uint64_t, std::string) const { return false; }

// NOLINTNEXTLINE(readability-make-member-function-const): likewise
Tracee::KernelState Tracee::ReadKernelState() {
  const FakeThread& thread = kernel_state->GetThread(tid_);
  if (!thread.is_alive) return KernelState::kZombie;
  return thread.is_asleep ? KernelState::kAsleep : KernelState::kStopped;
}

std::optional<std::string> Tracee::ReadProcFile(const std::string& entry) const {
  if (entry != "status") return os::ReadFile(GetProcPath(entry));
  const auto get_bit = [](int signal) { return uint64_t{1} << (signal - 1); };
  uint64_t pending = 0;
  const pid_t pid = kernel_state->GetThread(tid_).pid;
  for (const siginfo_t& info : kernel_state->GetThread(pid).pending_signals)
    pending |= get_bit(info.si_signo);
  std::ostringstream text;
  text << std::hex << "ShdPnd:\t" << pending << "\nSigCgt:\t" << ~get_bit(kIgnoredSignal) << '\n';
  return text.str();
}

std::string Tracee::GetProcPath(const std::string& entry) const { return "/proc/self/" + entry; }

}  // namespace quotarig::supervisor
