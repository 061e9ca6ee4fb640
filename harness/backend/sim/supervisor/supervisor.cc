#include "harness/backend/sim/supervisor/supervisor.h"

#include <sys/personality.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "harness/backend/sim/supervisor/fault_injector.h"
#include "harness/backend/sim/supervisor/seccomp_filter.h"
#include "harness/backend/sim/supervisor/spin_detector.h"
#include "harness/backend/sim/supervisor/syscall_handler.h"
#include "harness/support/os/signals.h"

namespace quotarig::supervisor {
namespace {

using State = Thread::State;

enum RandomStream : uint64_t { kScheduling = 1, kRandomBytes, kDelays, kWakeupLatency };

// Some input, as on a pseudo-terminal, is delivered by the kernel's own threads in real time.
constexpr int kTicksToAwaitInput = 12;

bool CanDisableAslr() {
  const int current = personality(0xffffffff);
  const bool allowed = personality(current | ADDR_NO_RANDOMIZE) != -1;
  personality(current);
  return allowed;
}

bool WritesToHarnessOutput(const Thread& thread) {
  const Registers& regs = thread.syscall.entry_regs;
  if (regs.number() != SYS_write && regs.number() != SYS_writev) return false;
  struct stat tracee_file {};
  if (stat(thread.tracee.GetFdPath(regs.int_arg(0)).c_str(), &tracee_file) != 0) return false;
  return std::ranges::any_of(std::array{STDOUT_FILENO, STDERR_FILENO}, [&](int fd) {
    struct stat harness_file {};
    return fstat(fd, &harness_file) == 0 && harness_file.st_dev == tracee_file.st_dev &&
           harness_file.st_ino == tracee_file.st_ino;
  });
}

}  // namespace

class Supervisor::Impl final : public Tracer::Listener {
 public:
  Impl(sim::Engine& simulation_engine, const Options& initial_options, PollCallback callback)
      : engine(simulation_engine),
        options(initial_options),
        poll_callback(std::move(callback)),
        scheduler(engine, Random(options.seed, kScheduling)),
        tracer(engine, scheduler, *this),
        clock(engine, scheduler),
        file_times(engine),
        executor(tracer, clock, file_times),
        syscall_handler(engine, scheduler, tracer, clock, executor, file_times,
                        Random(options.seed, kRandomBytes),
                        {options.sleep_overshoot, Random(options.seed, kWakeupLatency)},
                        nondeterminism),
        spin_detector(engine, scheduler, tracer, clock, executor, options.cpu_budget) {}

  void OnSeccompStop(Thread& thread) override {
    if (!is_shutting_down) syscall_handler.OnSeccompStop(thread);
  }
  void OnSyscallExit(Thread& thread) override {
    if (!is_shutting_down) syscall_handler.OnSyscallExit(thread);
  }
  void OnExec(Thread& thread) override {
    if (!is_shutting_down) syscall_handler.OnExec(thread);
  }
  void OnProbeStop(Thread& thread) override {
    if (!is_shutting_down) spin_detector.OnProbeStop(thread);
  }
  bool HandleBreakpoint(Thread& thread) override {
    return !is_shutting_down && syscall_handler.HandleBreakpoint(thread);
  }
  bool HandleStepTrap(Thread& thread) override {
    return is_shutting_down || fault_injector->OnSigtrap(thread);
  }

  // Runs one iteration of the main loop. Returns a reason if Run must return.
  std::optional<StopReason> Step(Instant deadline, const ContainerDelegates& terminating) {
    if (os::IntervalTimer::ConsumeTick()) return OnTick();
    if (tracer.running() != nullptr) {
      tracer.WaitForStatus();
    } else if (!tracer.is_quiescent()) {
      WaitForQuiescence();
    } else if (std::exchange(needs_poll, false)) {
      if (poll_callback()) return StopReason{StopReason::Kind::kHostEvent};
    } else if (engine.next_deadline() <= engine.now()) {
      engine.Step();
    } else if (Thread* thread = scheduler.PickNextThread()) {
      if (options.published_time != nullptr) *options.published_time = engine.now();
      last_serial = thread->serial;
      last_owner = thread->process->owner;
      idle_ticks = 0;
      if (fault_injector && fault_injector->OnScheduled(*thread)) return std::nullopt;
      if (thread->next_action() == Thread::NextAction::kProbe) {
        spin_detector.RecheckSpinner(*thread);
      } else {
        syscall_handler.RunNextAction(*thread);
      }
    } else {
      return AdvanceTime(deadline, terminating);
    }
    return std::nullopt;
  }

  StopReason OnTick() {
    Thread* thread = tracer.FindThread(last_serial);
    if (thread != nullptr && !spin_detector.OnTick(*thread))
      return {StopReason::Kind::kSpin, last_owner};
    ++idle_ticks;
    if (options.has_external_io) tracer.DrainStatuses();
    return {StopReason::Kind::kTick};
  }

  void WaitForQuiescence() {
    tracer.WaitForQuiescence();
    needs_poll = true;
    Thread* thread = tracer.FindThread(last_serial);
    if (!tracer.is_quiescent() || thread == nullptr || thread->state() != State::kBlocked) return;
    if (thread->syscall.has_slept) return;
    // The speed of the host's storage must not affect the schedule.
    if (executor.NeedsOnlyStorage(*thread)) return tracer.WaitForSyscallExit(*thread);
    thread->syscall.has_slept = true;
    thread->syscall.saved_stack_bytes.clear();
    // The syscall may have woken threads before it blocked, as a partial write does.
    tracer.MarkMaybeWoken(thread->container(), thread->syscall.wake_mask & ~kBySignal);
    // The speed at which the harness's output is consumed must not affect the schedule.
    if (options.has_external_io && !was_signalled && WritesToHarnessOutput(*thread))
      tracer.WaitForSyscallExit(*thread);
  }

  std::optional<StopReason> AdvanceTime(Instant deadline, const ContainerDelegates& terminating) {
    const auto must_run_now = [&](const Thread& thread) {
      return deadline == kInfiniteTime ||
             std::ranges::count(terminating, &thread.container().delegate) > 0;
    };
    if (engine.next_deadline() != kInfiniteTime && engine.next_deadline() <= deadline) {
      // Most events concern only the GPU, and there are millions.
      constexpr int kEventsBetweenTicks = 1024;
      int remaining_events = kEventsBetweenTicks;
      do {
        engine.Step();
      } while (--remaining_events > 0 && !scheduler.has_ready() && tracer.is_quiescent() &&
               engine.next_deadline() != kInfiniteTime && engine.next_deadline() <= deadline);
    } else if (scheduler.ReleasePreempted(must_run_now)) {
      return std::nullopt;
    } else if (deadline != kInfiniteTime) {
      engine.RunUntil(std::max(deadline, engine.now()));
      return StopReason{StopReason::Kind::kDeadline};
    } else if (MayBeWokenExternally()) {
      tracer.WaitForStatus();
      needs_poll = true;
    } else {
      return StopReason{StopReason::Kind::kDeadlock};
    }
    return std::nullopt;
  }

  bool MayBeWokenExternally() const {
    return std::ranges::any_of(tracer.threads(), [this](const auto& entry) {
      const Thread& thread = entry.second;
      if (thread.state() == State::kStopped) return options.has_external_io;
      if (thread.state() == State::kParked) {
        return options.has_external_io && thread.next_action() == Thread::NextAction::kEndSleep;
      }
      if (thread.state() != State::kBlocked) return false;
      if (options.has_external_io)
        return (thread.syscall.wait_reason & (kByInput | kBySignal)) != 0;
      return thread.syscall.wait_reason == kByInput && idle_ticks < kTicksToAwaitInput;
    });
  }

  sim::Engine& engine;
  const Options options;
  const PollCallback poll_callback;
  bool is_shutting_down = false;
  NondeterminismLog nondeterminism;
  Scheduler scheduler;
  Tracer tracer;
  ThreadClock clock;
  FileTimes file_times;
  SyscallExecutor executor;
  SyscallHandler syscall_handler;
  SpinDetector spin_detector;
  std::unique_ptr<FaultInjector> fault_injector;  // if set, must see every dispatch

  bool needs_poll = false;
  bool was_signalled = false;  // externally; forwarding must not wait for blocked output
  uint64_t last_serial = 0;    // of the last dispatched thread
  std::optional<run_log::ProcessId> last_owner;
  int idle_ticks = 0;
};

Supervisor::Supervisor(sim::Engine& engine, const Options& options, PollCallback poll_callback)
    : impl_(std::make_unique<Impl>(engine, options, std::move(poll_callback))) {
  SeccompFilter::GetInstance();
}

Supervisor::~Supervisor() {
  impl_->is_shutting_down = true;
  impl_->tracer.KillAll();
}

void Supervisor::Attach(pid_t init, ContainerDelegate& delegate) {
  impl_->tracer.Attach(init, delegate);
}

void Supervisor::PrepareChild() {
  personality(personality(0xffffffff) | ADDR_NO_RANDOMIZE);
  SeccompFilter::GetInstance().Install();
}

void Supervisor::KillContainer(const ContainerDelegate& delegate) {
  impl_->tracer.KillContainer(delegate);
}

void Supervisor::MarkMaybeWoken(const ContainerDelegate& delegate, WakeCause cause) {
  if (const TracedContainer* container = impl_->tracer.FindContainer(delegate)) {
    impl_->tracer.MarkMaybeWoken(*container,
                                 cause == WakeCause::kInitRequest ? kByHarness : kByInput);
  }
  impl_->needs_poll = true;
}

void Supervisor::OnExternalSignal() {
  impl_->was_signalled = true;
  impl_->tracer.MarkAllMaybeWoken();
}

void Supervisor::ArmFault(size_t event_index, const scenario::Event& event,
                          run_log::ProcessId process) {
  Impl& impl = *impl_;
  if (!impl.fault_injector) {
    impl.fault_injector = std::make_unique<FaultInjector>(
        impl.engine, impl.scheduler, impl.tracer, impl.clock, impl.executor,
        Random(impl.options.seed, kDelays), impl.options.interposer);
  }
  impl.fault_injector->Arm(event_index, event, process);
}

void Supervisor::CollectResults(run_log::RunLog& run_log) const {
  if (impl_->fault_injector) impl_->fault_injector->CollectResults(run_log);
}

StopReason Supervisor::Run(Instant deadline, const ContainerDelegates& terminating) {
  impl_->clock.set_deadline(deadline);
  try {
    while (true) {
      if (std::optional<StopReason> stop_reason = impl_->Step(deadline, terminating))
        return *stop_reason;
    }
  } catch (const driver::ProtocolError& error) {
    return {StopReason::Kind::kProtocolError, impl_->last_owner, error.what()};
  }
}

std::vector<backend::BlockedThread> Supervisor::ListBlockedThreads() const {
  std::vector<backend::BlockedThread> blocked_threads;
  if (!impl_->tracer.is_quiescent()) return blocked_threads;
  for (const auto& [serial, thread] : impl_->tracer.threads()) {
    if (!thread.process->owner || thread.state() == State::kZombie) continue;
    const Registers& regs = thread.syscall.entry_regs;
    backend::BlockedThread& blocked = blocked_threads.emplace_back(
        backend::BlockedThread{*thread.process->owner, GetSyscallName(regs.number())});
    if (thread.next_action() == Thread::NextAction::kEndGpuWait)
      blocked.syscall_name = "a wait for the GPU";
    if (thread.state() == State::kStopped) blocked.syscall_name = "a stop by signal";
    const WakeMask wait_reason = thread.syscall.wait_reason;
    const VirtualTimers* timers = thread.process->timers.get();
    const bool is_asleep =
        thread.state() == State::kBlocked || thread.futex.state() == FutexWaiter::State::kHeld;
    blocked.waits_for_thread =
        is_asleep && thread.wake_time() == kInfiniteTime &&
        (wait_reason & (kByPrivateFutex | kByFutex | kByLock | kByChild)) != 0 &&
        (timers == nullptr || !timers->is_armed());
    blocked.waits_within_container =
        blocked.waits_for_thread &&
        (wait_reason == kByPrivateFutex || wait_reason == kByChild ||
         (wait_reason == kByFutex && !thread.tracee.FindInSharedMemory(regs.arg(0))));
  }
  return blocked_threads;
}

std::vector<std::string> Supervisor::ListNondeterminismSources() const {
  std::vector<std::string> causes;
  if (impl_->spin_detector.caused_nondeterminism()) {
    causes.emplace_back("a thread that was spinning, or computing for long, was preempted");
  }
  if (!CanDisableAslr()) causes.emplace_back("this host does not let ASLR be turned off");
  const std::set<std::string>& recorded_causes = impl_->nondeterminism.causes();
  causes.insert(causes.end(), recorded_causes.begin(), recorded_causes.end());
  return causes;
}

}  // namespace quotarig::supervisor
