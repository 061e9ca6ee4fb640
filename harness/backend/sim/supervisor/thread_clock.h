#pragma once

#include "base/time.h"
#include "harness/backend/sim/supervisor/scheduler.h"
#include "harness/backend/sim/supervisor/thread.h"
#include "sim/engine.h"

namespace quotarig::supervisor {

// Computes how far each thread is ahead of the engine's clock.
//
// User code and most syscalls take no virtual time. Polls have a small cost that grows with the
// length of the polling loop, so that the loop advances the clock and ends after few iterations. A
// process with a GPU channel also advances its clock without a stop, up to the next event.
class ThreadClock {
 public:
  ThreadClock(const sim::Engine& engine, const Scheduler& scheduler)
      : engine_(engine), scheduler_(scheduler) {}

  // The virtual time at which Supervisor::Run must return.
  Instant deadline() const { return deadline_; }
  void set_deadline(Instant deadline) { deadline_ = deadline; }

  // Writes the virtual time to the GPU channel of a thread that is about to be resumed.
  void PublishTime(Thread& thread) const;
  // Processes the asynchronous GPU commands of a thread that has just stopped. Returns the thread's
  // local time, which is not before the engine's. Throws driver::ProtocolError.
  Instant SyncTime(Thread& thread) const;

  // Each returns a cost in virtual time, for which the caller must park `thread`.
  Duration ChargeSyscall(Thread& thread) const;  // at the entry of `thread.syscall`
  Duration ChargeInstruction(Thread& thread, const HostInstruction& instruction) const;
  Duration ChargeEmptyPoll(Thread& thread) const;  // a syscall that found nothing ready

 private:
  Duration ChargePoll(Thread& thread, Duration& poll_time) const;
  Duration ChargePollCost(Thread& thread, Duration cost) const;
  Duration GetSyscallLoopPenalty(Thread& thread) const;

  const sim::Engine& engine_;
  const Scheduler& scheduler_;
  Instant deadline_ = kInfiniteTime;
};

}  // namespace quotarig::supervisor
