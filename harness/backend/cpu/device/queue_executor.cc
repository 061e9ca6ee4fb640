#include "harness/backend/cpu/device/queue_executor.h"

#include <sched.h>
#include <unistd.h>

#include <csignal>

#include "harness/backend/cpu/device/kernels.h"

namespace quotarig::cpu {
namespace {

using channel::CommandKind;

void PinToLastCpu() {
  cpu_set_t cpus;
  if (sched_getaffinity(getpid(), sizeof cpus, &cpus) != 0) return;
  for (int cpu = 0; CPU_COUNT(&cpus) > 1; ++cpu) CPU_CLR(cpu, &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

// Blocks all signals for its lifetime, so that threads created meanwhile never receive the
// program's signals.
class ScopedSignalBlock {
 public:
  ScopedSignalBlock() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_mask_);
  }
  ~ScopedSignalBlock() { pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr); }

 private:
  sigset_t previous_mask_;
};

}  // namespace

Instant ReadClock() { return kStartTime + std::chrono::steady_clock::now().time_since_epoch(); }

std::optional<uint32_t> QueueExecutor::CreateQueue() {
  const std::lock_guard lock(mutex_);
  uint32_t queue_id = 0;
  while (queues_.contains(queue_id)) ++queue_id;
  if (queue_id == channel::kMaxQueues) return std::nullopt;
  shared_state_.commands_done[queue_id] = 0;
  Queue& queue = queues_[queue_id];
  try {
    const ScopedSignalBlock blocked;
    queue.thread = std::thread([this, &queue] { RunQueue(queue); });
  } catch (const std::system_error&) {
    queues_.erase(queue_id);
    return std::nullopt;
  }
  return queue_id;
}

void QueueExecutor::DestroyQueue(uint32_t queue_id) {
  std::unique_lock lock(mutex_);
  Queue& queue = queues_.at(queue_id);
  queue.is_closing = true;
  queue.command_pushed.notify_one();
  signal_changed_.notify_all();
  lock.unlock();
  queue.thread.join();
  lock.lock();
  queues_.erase(queue_id);
}

void QueueExecutor::Push(const channel::AsyncCommand& async_command, const void* arguments) {
  const std::lock_guard lock(mutex_);
  const auto found = queues_.find(async_command.queue);
  if (found == queues_.end()) return;
  found->second.commands.push_back({async_command, arguments});
  found->second.command_pushed.notify_one();
}

void QueueExecutor::OnSignalChanged() {
  const std::lock_guard lock(mutex_);
  signal_changed_.notify_all();
}

bool QueueExecutor::WaitUntil(const channel::Dependencies& condition, Instant deadline) {
  const auto is_satisfied = [&] { return condition.AreSatisfied(shared_state_.signals); };
  std::unique_lock lock(mutex_);
  return signal_changed_.wait_until(
      lock, std::chrono::steady_clock::time_point(deadline - kStartTime), is_satisfied);
}

void QueueExecutor::RunQueue(Queue& queue) {
  PinToLastCpu();
  std::unique_lock lock(mutex_);
  while (true) {
    queue.command_pushed.wait(lock, [&] { return queue.is_closing || !queue.commands.empty(); });
    if (queue.is_closing) return;
    const Command command = queue.commands.front();
    const channel::AsyncCommand& async_command = command.async_command;
    queue.commands.pop_front();
    if (async_command.kind == CommandKind::kBarrier) {
      signal_changed_.wait(lock, [&] {
        return queue.is_closing || async_command.dependencies.AreSatisfied(shared_state_.signals);
      });
      if (queue.is_closing) return;
    }
    const Instant start = ReadClock();
    if (async_command.kind == CommandKind::kKernel) {
      lock.unlock();
      RunKernel(static_cast<Kernel>(async_command.launch.kernel),
                static_cast<uint32_t>(async_command.launch.workgroups), command.arguments);
      lock.lock();
    }
    CompleteCommand(async_command, start);
  }
}

void QueueExecutor::CompleteCommand(const channel::AsyncCommand& async_command, Instant start) {
  if (async_command.kind == CommandKind::kTransfer) {
    const uint64_t sequence_number = shared_state_.transfers_done + 1;
    if (async_command.transfer.transfer_done != channel::kNoSignal) {
      shared_state_.signals[async_command.transfer.transfer_done].value =
          static_cast<int64_t>(sequence_number);
    }
    shared_state_.transfers_done = sequence_number;
    NotifyWaiters(async_command.transfer.transfer_done);
  }
  ++shared_state_.commands_done[async_command.queue];
  if (async_command.completion == channel::kNoSignal) return;
  channel::Signal& signal = shared_state_.signals[async_command.completion];
  signal.start = start;
  signal.end = ReadClock();
  --signal.value;
  NotifyWaiters(async_command.completion);
}

void QueueExecutor::NotifyWaiters(channel::SignalId signal) {
  if (shared_state_.signals[signal].notifies_wakeup != 0)
    ++shared_state_.signals[channel::kWakeupSignal].value;
  signal_changed_.notify_all();
}

}  // namespace quotarig::cpu
