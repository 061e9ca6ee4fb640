#include "harness/backend/sim/supervisor/tracer.h"

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "harness/backend/sim/supervisor/signal_info.h"
#include "harness/support/os/signals.h"

namespace quotarig::supervisor {
namespace {

using State = Thread::State;
using Next = Thread::NextAction;

constexpr int kSyscallStop = SIGTRAP | 0x80;

pid_t GetContainerTid(const Tracee& tracee, size_t pid_namespace_depth) {
  if (pid_namespace_depth == 0) return tracee.tid();
  const std::vector<pid_t> ids = tracee.GetNamespaceIds();
  return pid_namespace_depth < ids.size() ? ids[pid_namespace_depth] : 0;
}

sigset_t MakeSigchldSet() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGCHLD);
  return set;
}

// Sleeps until SIGCHLD or a short timeout, since a tracee that blocks sends no signal. sched_yield
// would give whole timeslices to unrelated processes.
void WaitForSigchld(int attempt) {
  const timespec timeout{0, 10'000L << std::min(attempt, 7)};
  const sigset_t sigchld = MakeSigchldSet();
  sigtimedwait(&sigchld, nullptr, &timeout);
}

}  // namespace

Tracer::Tracer(sim::Engine& engine, Scheduler& scheduler, Listener& listener)
    : engine_(engine), scheduler_(scheduler), listener_(listener) {
  const sigset_t sigchld = MakeSigchldSet();
  sigprocmask(SIG_BLOCK, &sigchld, nullptr);
  prctl(PR_SET_TIMERSLACK, 1);
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // the host's PID 1 may not reap orphaned tracees
}

void Tracer::KillAll() {
  while (!containers_.empty()) KillContainer(containers_.front().delegate);
  for (const pid_t tid : early_stops_) Tracee(tid).SignalProcess(SIGKILL);
  while (ReapStatus(early_stops_.empty() ? WNOHANG : 0)) {
  }
}

void Tracer::Attach(pid_t init, ContainerDelegate& delegate) {
  if (!Tracee::Seize(init)) {
    const int error = errno;
    Tracee(init).SignalProcess(SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(Tracee::WaitForStatus(init, status, 0));
    errno = error;
    os::ThrowErrno("trace a pod (--real-time needs no ptrace)");
  }
  TracedContainer& container = containers_.emplace_back(TracedContainer{delegate, init});
  if (delegate.has_namespaces()) {
    container.pid_namespace_depth = std::max<size_t>(Tracee(init).GetNamespaceIds().size(), 1) - 1;
  }
  AddThread(init, std::make_shared<ThreadGroup>(container, init, std::nullopt));
}

TracedContainer* Tracer::FindContainer(const ContainerDelegate& delegate) {
  const auto found = std::ranges::find(
      containers_, &delegate, [](const TracedContainer& container) { return &container.delegate; });
  return found == containers_.end() ? nullptr : &*found;
}

void Tracer::KillContainer(const ContainerDelegate& delegate) {
  TracedContainer* container = FindContainer(delegate);
  if (container == nullptr) return;
  while (container->thread_count > 0) {
    for (const auto& [serial, thread] : threads_) {
      if (&thread.container() == container) Tracee(thread.process->pid).SignalProcess(SIGKILL);
    }
    ReapStatus(0);
    DrainStatuses();
  }
  ReleaseExitedThreads();
  MarkMaybeWoken(*container, kWakeAll);
  containers_.remove_if([&](const TracedContainer& other) { return &other == container; });
}

Thread* Tracer::FindThread(uint64_t serial) {
  const auto found = threads_.find(serial);
  return found == threads_.end() ? nullptr : &found->second;
}

Thread& Tracer::AddThread(pid_t tid, const std::shared_ptr<ThreadGroup>& process) {
  const uint64_t serial = next_serial_++;
  Thread& thread = threads_
                       .try_emplace(serial, engine_, tid, process, serial,
                                    [this](Thread& expired_thread) { OnWakeTime(expired_thread); })
                       .first->second;
  by_tid_[tid] = &thread;
  TracedContainer& container = thread.container();
  thread.container_tid = GetContainerTid(thread.tracee, container.pid_namespace_depth);
  container.tasks.insert_or_assign(thread.container_tid, Task{serial, engine_.now()});
  container.host_tids.insert(tid);
  ++container.thread_count;
  maybe_woken_.insert(serial);
  return thread;
}

void Tracer::RemoveThread(Thread& thread) {
  if (running_ == &thread) running_ = nullptr;
  scheduler_.Remove(thread);
  by_tid_.erase(thread.tracee.tid());
  maybe_woken_.erase(thread.serial);
  --thread.container().thread_count;
  exited_[thread.serial] = thread.process;
  threads_.erase(uint64_t{thread.serial});
}

// Processes exit in any order, but must release their GPU memory in serial order.
void Tracer::ReleaseExitedThreads() {
  while (!exited_.empty()) exited_.erase(exited_.begin());
}

void Tracer::OnWakeTime(Thread& thread) {
  scheduler_.MakeReady(thread,
                       thread.state() == State::kBlocked ? Next::kTimeOut : thread.next_action());
}

void Tracer::SetRunning(Thread& thread, bool is_in_user_mode) {
  thread.MarkRunning(is_in_user_mode);
  running_ = &thread;
  const int64_t number = thread.syscall.entry_regs.number();
  may_be_exiting_ = number == SYS_exit || number == SYS_exit_group || number == SYS_execve ||
                    number == SYS_execveat;
}

void Tracer::Run(Thread& thread, Tracee::ResumeUntil until) {
  SetRunning(thread, until != Tracee::ResumeUntil::kSyscallExit);
  const bool is_stepping =
      thread.is_in_user_mode() && thread.stepping_mode == Thread::SteppingMode::kSingleStep;
  thread.tracee.Resume(is_stepping ? Tracee::ResumeUntil::kNextInstruction : until);
}

void Tracer::ResumeBlockingSyscall(Thread& thread) {
  thread.MarkBlocked();
  maybe_woken_.insert(thread.serial);
  thread.tracee.Resume(Tracee::ResumeUntil::kSyscallExit);
}

void Tracer::MarkMaybeWoken(const TracedContainer& origin, unsigned wake_mask) {
  if (wake_mask == kWakeNone) return;
  // Containers can share files, but not children or signals.
  const unsigned cross_container_mask = wake_mask & (kByFutex | kByLock | kByInput);
  for (auto& [serial, thread] : threads_) {
    const bool is_same_container = &thread.container() == &origin;
    const bool matches_mask =
        (thread.syscall.wait_reason & (is_same_container ? wake_mask : cross_container_mask)) != 0;
    const bool is_held_at_futex = thread.futex.state() == FutexWaiter::State::kHeld;
    if (is_same_container && (wake_mask & kBySignal) != 0) {
      thread.MarkMaybeSignalled();
      maybe_woken_.insert(serial);
    } else if (matches_mask && (!thread.IsHeldInPtraceStop() || is_held_at_futex)) {
      maybe_woken_.insert(serial);
    }
    if (matches_mask && is_held_at_futex) thread.futex.MarkMaybeWoken();
  }
}

void Tracer::MarkAllMaybeWoken() {
  if (running_ != nullptr && !running_->is_in_user_mode() && running_->syscall.has_slept) {
    std::exchange(running_, nullptr)->MarkBlocked();
  }
  for (auto& [serial, thread] : threads_) {
    thread.MarkMaybeSignalled();
    maybe_woken_.insert(serial);
  }
}

void Tracer::WaitForQuiescence() {
  int attempt = 0;
  while (!maybe_woken_.empty() && !os::IntervalTimer::IsTickPending()) {
    const uint64_t serial = *maybe_woken_.begin();
    if (ReapStatus(WNOHANG, attempt < 4 ? &threads_.at(serial) : nullptr)) continue;
    if (IsQuiescent(threads_.at(serial))) {
      maybe_woken_.erase(serial);
      attempt = 0;
    } else {
      WaitForSigchld(attempt++);
    }
  }
  if (maybe_woken_.empty()) ReleaseExitedThreads();
}

// Returns false while a wait status from `thread` is pending or expected.
bool Tracer::IsQuiescent(Thread& thread) {
  if (thread.state() == State::kRunning) return true;
  if (thread.IsHeldInPtraceStop()) {
    if (!thread.tracee.GetEventMessage()) {  // killed
      scheduler_.Remove(thread);
      return false;
    }
    // A stopped thread cannot receive a signal, so schedule it to re-evaluate its wait.
    const bool is_waiting =
        thread.state() == State::kPreempted || thread.next_action() == Next::kEndSleep ||
        thread.next_action() == Next::kEndGpuWait || thread.next_action() == Next::kEndFutexWait;
    const bool maybe_woken =
        thread.may_have_signal() || thread.futex.state() == FutexWaiter::State::kMaybeWoken;
    if (is_waiting && maybe_woken) scheduler_.MakeReady(thread, thread.next_action());
    return true;
  }
  const Tracee::KernelState kernel_state = thread.tracee.ReadKernelState();
  if (kernel_state == Tracee::KernelState::kAsleep) return thread.state() != State::kTransient;
  if (kernel_state == Tracee::KernelState::kRunning) return false;

  if (thread.tracee.HasPendingStatus()) return false;
  if (kernel_state == Tracee::KernelState::kStopped) return thread.state() == State::kStopped;
  scheduler_.Remove(thread);
  thread.MarkZombie();
  if (thread.syscall.wake_mask != kWakeNone)
    MarkMaybeWoken(thread.container(), std::exchange(thread.syscall.wake_mask, kWakeNone));
  return true;
}

// On exit or exec, one thread's status may become available only after another's has been reaped.
void Tracer::WaitForStatus() {
  if (!ReapStatus(0, may_be_exiting_ ? nullptr : running_)) may_be_exiting_ = true;
}

void Tracer::DrainStatuses() {
  while (ReapStatus(WNOHANG)) {
  }
}

bool Tracer::ReapStatus(int options, const Thread* expected_thread) {
  // waitpid(-1) scans every tracee, so with many threads wait for the expected one.
  constexpr size_t kTargetedWaitThreshold = 32;
  const pid_t wait_pid = expected_thread != nullptr && threads_.size() > kTargetedWaitThreshold
                             ? expected_thread->tracee.tid()
                             : -1;
  int status = 0;
  const pid_t tid = Tracee::WaitForStatus(wait_pid, status, options);
  if (tid > 0) HandleStatus(tid, status);
  return tid > 0;
}

void Tracer::HandleStatus(pid_t tid, int status) {
  const auto found = by_tid_.find(tid);
  if (found == by_tid_.end()) {
    if (WIFSTOPPED(status)) {
      early_stops_.insert(tid);
    } else {
      early_stops_.erase(tid);
    }
  } else if (WIFSTOPPED(status)) {
    HandleStop(*found->second, status);
  } else {
    HandleExit(*found->second);
  }
}

void Tracer::HandleStop(Thread& stopped_thread, int status) {
  const int signal = WSTOPSIG(status);
  const int event = status >> 16;
  Thread& thread = event == PTRACE_EVENT_EXEC ? HandleExecEvent(stopped_thread) : stopped_thread;
  const bool is_trap_stop = signal == SIGTRAP && (event == 0 || event == PTRACE_EVENT_STOP);
  if (is_trap_stop && event == 0 && HandleSigtrap(thread)) return;
  if (is_trap_stop && thread.spin.is_probing()) {
    running_ = nullptr;
    return listener_.OnProbeStop(thread);
  }
  // A probe's PTRACE_INTERRUPT that arrived after another stop had ended the probe. Its timing
  // depends on real time, so it must not be a scheduling point.
  if (is_trap_stop && event != 0 && running_ == &thread && thread.is_in_user_mode()) {
    return Run(thread, Tracee::ResumeUntil::kNextTrap);
  }
  thread.spin.CancelProbe();
  if (event == 0 && signal != kSyscallStop) {
    if (thread.restart.number >= 0 && thread.tracee.HasSignalHandler(signal)) thread.restart = {};
    VirtualizeDeliveredSignal(thread, signal);
    may_be_exiting_ = true;
    return thread.tracee.Resume(Tracee::ResumeUntil::kNextTrap, signal);
  }

  if (running_ == &thread) running_ = nullptr;
  maybe_woken_.erase(thread.serial);
  scheduler_.Remove(thread);
  if (event == PTRACE_EVENT_SECCOMP) {
    listener_.OnSeccompStop(thread);
  } else if (event == 0) {
    listener_.OnSyscallExit(thread);
  } else if (event == PTRACE_EVENT_EXEC) {
    listener_.OnExec(thread);
  } else if (event != PTRACE_EVENT_STOP) {
    HandleCloneEvent(thread, event);
  } else if (is_trap_stop) {  // new, continued, or interrupted too late
    scheduler_.MakeReady(thread, Next::kResume);
  } else {
    thread.MarkStopped();
    thread.tracee.Resume(Tracee::ResumeUntil::kContinued);
    MarkMaybeWoken(thread.container(), kWakeAll);
  }
}

// Returns whether the supervisor caused the signal.
bool Tracer::HandleSigtrap(Thread& thread) {
  Thread* const was_running = std::exchange(running_, nullptr);
  if (listener_.HandleBreakpoint(thread)) return true;
  if (thread.stepping_mode != Thread::SteppingMode::kOff && listener_.HandleStepTrap(thread))
    return true;
  running_ = was_running;
  return false;
}

void Tracer::HandleCloneEvent(Thread& parent, int event) {
  const std::optional<pid_t> tid = parent.tracee.GetEventMessage();
  scheduler_.MakeReady(parent, Next::kResume);
  if (!tid) return;

  std::shared_ptr<ThreadGroup> process = parent.process;
  if (!Tracee(*tid).IsInThreadGroup(process->pid)) {
    TracedContainer& container = parent.container();
    process = std::make_shared<ThreadGroup>(
        container, *tid, process->owner ? process->owner : container.delegate.PopForkedProcess());
    process->vdso = parent.process->vdso;
    process->patched_instructions = parent.process->patched_instructions;
    // A child created without fork() still maps its parent's SharedState, which its vDSO would use.
    if (parent.process->gpu) parent.process->gpu->shared_state().next_event_time = kStartTime;
  }
  Thread& child = AddThread(*tid, process);
  if (early_stops_.erase(*tid) > 0) scheduler_.MakeReady(child, Next::kResume);
  if (event == PTRACE_EVENT_VFORK) {
    child.vfork_parent = parent.serial;
    scheduler_.Park(parent, kInfiniteTime, Next::kResume);
  }
}

// The thread that calls exec takes over the leader's tid, and the leader gets no wait status.
Thread& Tracer::HandleExecEvent(Thread& leader) {
  const pid_t pid = leader.tracee.tid();
  const auto former_entry = by_tid_.find(leader.tracee.GetEventMessage().value_or(pid));
  Thread& thread = former_entry == by_tid_.end() ? leader : *former_entry->second;
  if (&thread != &leader) {
    by_tid_.erase(former_entry);
    std::map<pid_t, Task>& tasks = thread.container().tasks;
    tasks.erase(std::exchange(thread.container_tid, leader.container_tid));
    tasks[thread.container_tid].serial = thread.serial;
    RemoveThread(leader);
    by_tid_[pid] = &thread;
  }
  thread.tracee = Tracee(pid);
  thread.process->gpu.reset();
  ReleaseVforkParent(thread);
  MarkMaybeWoken(thread.container(), kByFutex | kByLock | kByInput);
  return thread;
}

void Tracer::HandleExit(Thread& thread) {
  TracedContainer& container = thread.container();
  const bool is_thread_exit =
      thread.syscall.entry_regs.number() == SYS_exit && thread.tracee.tid() != thread.process->pid;
  if (const ThreadGroup& process = *thread.process; thread.tracee.tid() == process.pid) {
    container.tasks[thread.container_tid].final_cpu_times = {process.cpu_clock,
                                                             process.children_cpu_time};
  } else {
    container.tasks.erase(thread.container_tid);
  }
  ReleaseVforkParent(thread);
  RemoveThread(thread);
  MarkMaybeWoken(container, is_thread_exit ? kByFutex | kByChild : kWakeAll);
}

void Tracer::ReleaseVforkParent(Thread& child) {
  const std::optional<uint64_t> serial = std::exchange(child.vfork_parent, std::nullopt);
  Thread* parent = serial ? FindThread(*serial) : nullptr;
  if (parent != nullptr && parent->state() == State::kParked)
    scheduler_.MakeReady(*parent, Next::kResume);
}

}  // namespace quotarig::supervisor
