#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "fakes/channel/protocol.h"

namespace quotarig::cpu {

// Returns CLOCK_MONOTONIC as an offset from kStartTime.
Instant ReadClock();

// Executes a process's queues as fakes/channel/protocol.h specifies, one thread per queue. Every
// process pins these threads to the last allowed CPU, so all queues share one core as they would
// share a GPU. Thread-safe, and never destroyed.
class QueueExecutor {
 public:
  explicit QueueExecutor(channel::SharedState& shared_state) : shared_state_(shared_state) {}

  std::optional<uint32_t> CreateQueue();
  // Waits for a running kernel to finish, and discards the remaining commands.
  void DestroyQueue(uint32_t queue_id);

  // A launch's kernel id is a cpu::Kernel. `arguments` must stay valid until the kernel completes.
  void Push(const channel::AsyncCommand& async_command, const void* arguments = nullptr);

  void OnSignalChanged();
  bool WaitUntil(const channel::Dependencies& condition, Instant deadline);

 private:
  struct Command {
    channel::AsyncCommand async_command;
    const void* arguments;
  };
  struct Queue {
    std::deque<Command> commands;
    std::condition_variable command_pushed;
    bool is_closing = false;
    std::thread thread;
  };

  void RunQueue(Queue& queue);
  // REQUIRES: mutex_ is held.
  void CompleteCommand(const channel::AsyncCommand& async_command, Instant start);
  void NotifyWaiters(channel::SignalId signal);

  channel::SharedState& shared_state_;
  std::mutex mutex_;
  std::condition_variable signal_changed_;
  std::map<uint32_t, Queue> queues_;
};

}  // namespace quotarig::cpu
