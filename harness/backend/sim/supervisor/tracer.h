#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "harness/backend/sim/supervisor/scheduler.h"
#include "harness/backend/sim/supervisor/thread.h"

namespace quotarig::supervisor {

// Tracks the creation, ptrace-stops and exit of every tracee.
//
// The kernel does the blocking and waking. A woken thread runs only to its syscall-exit-stop. So
// after anything that may have woken threads (MarkMaybeWoken), it suffices to wait until each of
// them is stopped or asleep (WaitForQuiescence): the set of ready threads is then deterministic.
//
// Reaps every child of this process.
class Tracer {
 public:
  // Each callback receives a stopped thread, and must resume it or hand it to the scheduler.
  class Listener {
   public:
    virtual void OnSeccompStop(Thread& thread) = 0;
    virtual void OnSyscallExit(Thread& thread) = 0;
    virtual void OnExec(Thread& thread) = 0;
    virtual void OnProbeStop(Thread& thread) = 0;  // PTRACE_INTERRUPT or a single step
    // HandleBreakpoint is called for every SIGTRAP; if it returns false, HandleStepTrap is called
    // for a thread with a stepping mode. Returning false leaves the thread untouched.
    virtual bool HandleBreakpoint(Thread& thread) = 0;
    virtual bool HandleStepTrap(Thread& thread) = 0;

   protected:
    ~Listener() = default;
  };

  Tracer(sim::Engine& engine, Scheduler& scheduler, Listener& listener);

  // Attaches to the child `init`, which then runs to its first seccomp stop. Throws
  // std::system_error.
  void Attach(pid_t init, ContainerDelegate& delegate);
  // Returns when all of the container's processes have been reaped.
  void KillContainer(const ContainerDelegate& delegate);
  void KillAll();
  TracedContainer* FindContainer(const ContainerDelegate& delegate);

  // Resumes a stopped thread as the running one. REQUIRES: running() is null.
  void Run(Thread& thread, Tracee::ResumeUntil until);
  // Resumes `thread` into a syscall that may block, until its syscall-exit-stop.
  void ResumeBlockingSyscall(Thread& thread);
  // Makes a thread that is inside a syscall the running one, so that nothing else is scheduled
  // until the syscall returns. This call itself does not block.
  void WaitForSyscallExit(Thread& thread) { SetRunning(thread, false); }
  Thread* running() const { return running_; }

  // Records that an action in `origin` may have woken the threads that match `wake_mask`.
  void MarkMaybeWoken(const TracedContainer& origin, unsigned wake_mask);
  void MarkMaybeWoken(const Thread& thread) { maybe_woken_.insert(thread.serial); }
  // For an external signal. Also cancels WaitForSyscallExit for a syscall that has blocked.
  void MarkAllMaybeWoken();
  bool is_quiescent() const { return maybe_woken_.empty() && exited_.empty(); }
  // Returns early at a real-time tick; call it again while !is_quiescent().
  void WaitForQuiescence();

  // Blocks until a tracee has a wait status, which it handles, or until a signal arrives.
  void WaitForStatus();
  // Handles all pending wait statuses without blocking.
  void DrainStatuses();

  const std::map<uint64_t, Thread>& threads() const { return threads_; }
  Thread* FindThread(uint64_t serial);
  FutexTable& futexes() { return futexes_; }

 private:
  Thread& AddThread(pid_t tid, const std::shared_ptr<ThreadGroup>& process);
  void RemoveThread(Thread& thread);
  void ReleaseExitedThreads();
  bool ReapStatus(int options, const Thread* expected_thread = nullptr);
  void HandleStatus(pid_t tid, int status);
  void HandleStop(Thread& stopped_thread, int status);
  bool HandleSigtrap(Thread& thread);
  void HandleCloneEvent(Thread& parent, int event);
  Thread& HandleExecEvent(Thread& leader);
  void HandleExit(Thread& thread);
  void ReleaseVforkParent(Thread& child);
  void SetRunning(Thread& thread, bool is_in_user_mode);
  void OnWakeTime(Thread& thread);
  bool IsQuiescent(Thread& thread);

  sim::Engine& engine_;
  Scheduler& scheduler_;
  Listener& listener_;
  std::list<TracedContainer> containers_;
  FutexTable futexes_;
  std::map<uint64_t, Thread> threads_;  // by serial
  std::unordered_map<pid_t, Thread*> by_tid_;
  std::set<pid_t> early_stops_;  // new tracees that stopped before their parent's clone event
  std::set<uint64_t> maybe_woken_;
  std::map<uint64_t, std::shared_ptr<ThreadGroup>> exited_;  // by thread serial
  uint64_t next_serial_ = 0;
  Thread* running_ = nullptr;
  bool may_be_exiting_ = false;  // applies to running_
};

}  // namespace quotarig::supervisor
