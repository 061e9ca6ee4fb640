#include "harness/backend/sim/supervisor/thread_clock.h"

#include <sys/syscall.h>

#include <algorithm>
#include <utility>

#include "harness/backend/sim/supervisor/clocks.h"
#include "harness/backend/sim/supervisor/device_syscalls.h"
#include "harness/backend/sim/supervisor/syscall_traits.h"

namespace quotarig::supervisor {
namespace {

using namespace std::chrono_literals;

// An SMI query models reading one or two sysfs files.
constexpr Duration kQueryCost = 20us;

// Without a penalty, polling with zero-cost syscalls such as stat would never advance the clock.
constexpr int kSyscallLoopThreshold = 10'000;
constexpr Duration kSyscallLoopPenalty = 100ms;

}  // namespace

void ThreadClock::PublishTime(Thread& thread) const {
  if (!thread.process->gpu) return;
  channel::SharedState& shared_state = thread.process->gpu->shared_state();
  shared_state.now = engine_.now();
  shared_state.next_event_time =
      scheduler_.has_ready() ? shared_state.now : std::min(engine_.next_deadline(), deadline_);
  const SyscallState& state = thread.syscall;
  if (state.has_slept || (state.timeout && !state.timeout->is_poll)) thread.polling.gpu_time = {};
  shared_state.clock_poll_time = thread.polling.clock_time;
  shared_state.gpu_poll_time = thread.polling.gpu_time;
  shared_state.clock_reads = 0;
}

Instant ThreadClock::SyncTime(Thread& thread) const {
  driver::Client* gpu = thread.process->gpu.get();
  if (gpu == nullptr) return engine_.now();
  channel::SharedState& shared_state = gpu->shared_state();
  shared_state.next_event_time = kStartTime;
  thread.polling.clock_time = std::clamp<Duration>(shared_state.clock_poll_time, 0s, 24h);
  thread.polling.gpu_time = std::clamp<Duration>(shared_state.gpu_poll_time, 0s, 24h);
  if (shared_state.clock_reads > 0) thread.spin.RecordPoll(engine_);
  if (gpu->DrainCommandRing()) {
    thread.polling.syscall_time = {};  // the process itself reset the other two poll times
    thread.spin.RecordProgress();
  }
  const Instant thread_time = std::max(engine_.now(), shared_state.now);
  if (thread_time - engine_.now() > 24h * 365) {
    throw driver::ProtocolError("its clock is more than a year ahead of the virtual time");
  }
  thread.ChargeCpuTime(thread_time - engine_.now());
  return thread_time;
}

Duration ThreadClock::ChargeSyscall(Thread& thread) const {
  const Registers& regs = thread.syscall.entry_regs;
  if (IsTelemetryQuery(regs)) {
    thread.EndPollingLoop();
    return ChargePollCost(thread, kQueryCost);
  }
  if (ReadsClock(regs)) return ChargePoll(thread, thread.polling.clock_time);
  if (regs.number() == SYS_sched_yield) return ChargeEmptyPoll(thread);
  return GetSyscallLoopPenalty(thread);
}

Duration ThreadClock::ChargeInstruction(Thread& thread, const HostInstruction& instruction) const {
  return instruction.kind == HostInstruction::Kind::kRandom
             ? GetSyscallLoopPenalty(thread)
             : ChargePoll(thread, thread.polling.clock_time);
}

Duration ThreadClock::ChargeEmptyPoll(Thread& thread) const {
  return ChargePoll(thread, thread.polling.syscall_time);
}

// Returns the cost of one more poll in a loop that has taken `poll_time`, and adds it to that.
Duration ThreadClock::ChargePoll(Thread& thread, Duration& poll_time) const {
  const Duration cost = std::clamp(poll_time / (1 << kPollGrowthBits), kMinPollCost, kMaxPollCost);
  poll_time += cost;
  return ChargePollCost(thread, cost);
}

Duration ThreadClock::ChargePollCost(Thread& thread, Duration cost) const {
  thread.ChargeCpuTime(cost);
  thread.spin.RecordPoll(engine_);
  return cost;
}

Duration ThreadClock::GetSyscallLoopPenalty(Thread& thread) const {
  if (std::exchange(thread.polling.last_syscall_time, engine_.now()) != engine_.now())
    thread.polling.same_instant_syscall_count = 0;
  return ++thread.polling.same_instant_syscall_count % kSyscallLoopThreshold == 0
             ? kSyscallLoopPenalty
             : 0ns;
}

}  // namespace quotarig::supervisor
