// The supervisor's state for each container, thread group and thread.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/backend/sim/driver/client.h"
#include "harness/backend/sim/supervisor/container_delegate.h"
#include "harness/backend/sim/supervisor/futex_table.h"
#include "harness/backend/sim/supervisor/instruction_scan.h"
#include "harness/backend/sim/supervisor/spin_state.h"
#include "harness/backend/sim/supervisor/timeouts.h"
#include "harness/backend/sim/supervisor/tracee.h"
#include "harness/backend/sim/supervisor/virtual_timers.h"
#include "sim/engine.h"

namespace quotarig::supervisor {

struct CpuTimes {
  Duration own{};
  Duration children{};  // of reaped children
};

// A thread as /proc shows it. A thread group leader's entry remains until the process is reaped.
struct Task {
  uint64_t serial;
  Instant start;
  CpuTimes final_cpu_times{};  // once the process has exited
};

struct TracedContainer {
  ContainerDelegate& delegate;
  pid_t init_pid;
  std::set<pid_t> host_tids;  // of all its threads, including exited ones
  int thread_count = 0;
  bool may_hold_file_locks = false;
  size_t pid_namespace_depth = 0;                         // relative to the supervisor's
  std::map<pid_t, Task> tasks;                            // by tid in the container
  std::map<std::string, std::string> proc_file_contents;  // as last generated, by path
};

struct ThreadGroup {
  ThreadGroup(TracedContainer& traced_container, pid_t id,
              std::optional<run_log::ProcessId> owner_id)
      : container(traced_container), pid(id), owner(owner_id) {}

  TracedContainer& container;
  const pid_t pid;
  const std::optional<run_log::ProcessId> owner;  // unset for the container's PID 1
  std::optional<uint64_t> vdso;                   // address of the replacement vDSO
  std::unique_ptr<driver::Client> gpu;
  std::unique_ptr<VirtualTimers> timers;
  Duration cpu_clock{};
  Duration children_cpu_time{};
  std::map<uint64_t, HostInstruction> patched_instructions;  // by address
  bool has_unemulated_futex_ops = false;                     // see IsUnemulatedFutexOp
  std::map<uint64_t, FutexKey> futex_keys;  // by address; cleared when mappings change
};

// One bit: what can wake a blocked thread, besides a signal or an exit. A set of bits: the threads
// that a syscall may wake.
enum WakeMask : unsigned {
  kWakeNone = 0,
  kByPrivateFutex = 1 << 0,  // only its own process can wake it
  kByFutex = 1 << 1,
  kByLock = 1 << 2,  // a file lock or a System V semaphore
  kByInput = 1 << 3,
  kByChild = 1 << 4,
  kByHarness = 1 << 5,  // a container's PID 1, waiting for a request
  kBySignal = 1 << 6,   // in a set, also matches threads in a ptrace-stop
  kWakeAll = ~0U,
};

// A file that a system call may change, and its directory, as they were before the call.
struct FileOperand {
  std::string path;
  std::optional<struct stat> file;
  std::optional<struct stat> parent;
};

// The state of a syscall, from its seccomp stop until the thread returns to user mode.
struct SyscallState {
  Registers entry_regs{};
  bool is_modified = false;                // the registers must be restored at syscall exit
  Registers issued_regs{};                 // if is_modified, what the kernel executes
  std::optional<int64_t> emulated_result;  // replaces the kernel's
  struct Descriptor {
    int fd;
    struct stat status;
  };
  std::optional<Descriptor> descriptor;  // StatDescriptor's cache
  std::vector<FileOperand> file_operands;
  unsigned wake_mask = kWakeNone;
  WakeMask wait_reason = kByInput;
  std::optional<Timeout> timeout;
  bool is_injected = false;  // by the supervisor; the tracee's own syscall is restarted afterwards
  bool opens_library = false;
  bool has_slept = false;
  bool timed_out = false;
  channel::Dependencies awaited_signals{};
  // The stack range that WriteStackScratch has overwritten, and its original contents.
  uint64_t scratch_address = 0;
  std::string saved_stack_bytes;
  std::optional<uint64_t> path_buffer;  // scratch replacement for the tracee's result buffer
};

// A syscall that the thread will reissue unchanged, after an injected syscall or a signal without a
// handler.
struct SyscallRestart {
  uint64_t address = 0;
  int64_t number = -1;
  Instant deadline;
};

// Per-thread state of ThreadClock.
struct PollingState {
  // What the current polling loop has spent on each kind of poll.
  Duration syscall_time{};  // sched_yield and empty polls
  Duration clock_time{};
  Duration gpu_time{};
  Instant last_syscall_time;
  int same_instant_syscall_count = 0;  // at last_syscall_time
};

// A thread's scheduling state changes only through the Mark methods, which abort on a transition
// that is not in this table:
//
//   To          From                                                  Called by
//   kTransient  any                                                   Scheduler::Remove
//   kReady      any but kStopped and kZombie                          Scheduler
//   kParked     kTransient, kRunning, kReady                          Scheduler
//   kPreempted  kTransient, kRunning                                  Scheduler
//   kRunning    kTransient, kRunning, kBlocked                        Tracer
//   kBlocked    kTransient, kRunning                                  Tracer
//   kStopped    kTransient                                            Tracer
//   kZombie     kTransient                                            Tracer
//
// So the Tracer cannot take a thread that is still in one of the Scheduler's queues.
class Thread final : public driver::SignalWatcher {
 public:
  enum class State {
    // Starting or exiting, so that its next wait status will arrive unprompted; or dequeued, until
    // the current stop or dispatch has been handled.
    kTransient,
    kRunning,  // at most one thread at a time
    kReady,
    kParked,     // held stopped until its timer fires, or its child execs
    kPreempted,  // held stopped until other threads have been dispatched
    kBlocked,    // in the kernel, where it may sleep
    kStopped,    // by SIGSTOP and the like
    kZombie,     // a thread group leader that exited before the other threads
  };
  // What to do when the thread is next dispatched.
  enum class NextAction {
    kResume,
    kExecuteSyscall,
    kEndSleep,
    kEndGpuWait,
    kEndFutexWait,
    kTimeOut,
    kProbe
  };
  // How an InstructionStepper resumes the thread.
  enum class SteppingMode : uint8_t { kOff, kRunToBreakpoint, kSingleStep };

  // Calls `on_wake_time` at wake_time(), and when a GPU signal that the thread watches changes.
  Thread(sim::Engine& engine, pid_t tid, std::shared_ptr<ThreadGroup> thread_group,
         uint64_t creation_serial, const std::function<void(Thread&)>& on_wake_time);
  ~Thread();

  State state() const { return state_; }
  NextAction next_action() const { return next_action_; }
  Instant wake_time() const { return timer_.deadline(); }  // kInfiniteTime if there is none
  // False for a running thread that only completes a syscall.
  bool is_in_user_mode() const { return state_ == State::kRunning && is_in_user_mode_; }
  // True if the supervisor has seen the thread's ptrace-stop and not resumed it.
  bool IsHeldInPtraceStop() const;

  // These four replace the wake time.
  void MarkTransient();
  void MarkReady(NextAction next);
  void MarkParked(Instant wake_time, NextAction next);
  void MarkPreempted(Instant wake_time, NextAction next);
  // These two keep it.
  void MarkRunning(bool is_in_user_mode);
  void MarkBlocked();
  void MarkStopped();
  void MarkZombie();  // also ends its futex wait or GPU wait
  // Sets the wake time of a syscall with a timeout. REQUIRES: state() is kBlocked.
  void SetSyscallDeadline(Instant deadline);

  // Set by anything that may have sent the thread a signal, until it returns to user mode.
  bool may_have_signal() const { return may_have_signal_; }
  void MarkMaybeSignalled() { may_have_signal_ = true; }
  void MarkSignalsDelivered() { may_have_signal_ = false; }

  Duration cpu_clock() const { return cpu_clock_; }
  void ChargeCpuTime(Duration time) {
    cpu_clock_ += time;
    process->cpu_clock += time;
  }
  // Call when the thread does anything other than poll.
  void RecordProgress() {
    EndPollingLoop();
    spin.RecordProgress();
  }
  void EndPollingLoop() { polling.syscall_time = polling.clock_time = {}; }

  void OnSignalChanged() override { timer_.Set(kStartTime); }
  TracedContainer& container() const { return process->container; }

  Tracee tracee;
  const std::shared_ptr<ThreadGroup> process;
  const uint64_t serial;    // creation order; unlike tids, the same in every run
  pid_t container_tid = 0;  // in the container's PID namespace
  std::optional<uint64_t> vfork_parent;

  SyscallState syscall;
  SyscallRestart restart;
  FutexWaiter futex{*this};
  PollingState polling;
  SpinState spin;
  SteppingMode stepping_mode = SteppingMode::kOff;

 private:
  void ChangeState(State state);

  State state_ = State::kTransient;
  NextAction next_action_ = NextAction::kResume;
  bool is_in_user_mode_ = false;
  bool may_have_signal_ = false;
  Duration cpu_clock_{};
  sim::Timer timer_;
};

}  // namespace quotarig::supervisor
