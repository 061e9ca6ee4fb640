#pragma once

#include <atomic>

#include "harness/backend/sim/driver/client.h"
#include "sim/fifo.h"
#include "sim/queue.h"

namespace quotarig::driver {

// Translates one queue's channel commands into model commands, and their completions into signal
// updates.
class ClientQueue final : private sim::Queue::Listener, private SignalWatcher {
 public:
  // `queue_id` identifies the queue in the client's commands.
  ClientQueue(Client& client, GpuDevice& gpu_device, channel::QueueKind kind, uint32_t queue_id);
  ~ClientQueue();

  // Validates the command now, throwing ProtocolError, so that its execution cannot fail.
  void Push(const channel::AsyncCommand& posted_command);
  void SetMask(const CuMask& mask) {
    queue_.SetMask(mask);
    cus_are_counted_ = false;
  }
  void SetPriority(channel::Priority priority);

  const GpuDevice& gpu_device() const { return gpu_device_; }
  CuMask GetBusyCus() const { return queue_.is_running_kernel() ? queue_.cus() : CuMask(); }

  // Completes all pending commands immediately without executing them.
  void AbortCommands();
  // If a `hang` event is armed for the process, hangs the first queued kernel.
  void TriggerHang();

 private:
  struct PendingCommand {
    channel::CommandKind kind{};
    channel::SignalId completion = channel::kNoSignal;
    channel::SignalId transfer_done = channel::kNoSignal;
    uint32_t kernel = 0;
    Duration gpu_time{};
    Instant submitted{};
  };

  void PushKernel(const channel::AsyncCommand& posted_command);
  sim::Command MakeTransferCommand(Instant time, const channel::Transfer& transfer);
  bool IsBarrierSatisfied() override;
  void OnCommandCompleted(Instant start) override;
  void CompleteCommand(Instant start);
  inline void RecordActivity(const PendingCommand& command, Instant start);
  void OnSignalChanged() override { queue_.ScheduleDispatch(); }

  Client& client_;
  Instant last_command_end_;  // of a kernel or copy
  GpuDevice& gpu_device_;
  const uint32_t queue_id_;
  backend::UsageRecorder::ProcessUsage& usage_;
  std::atomic<uint64_t>& commands_done_;
  uint64_t completed_count_ = 0;
  bool cus_are_counted_ = false;  // the current mask's CUs have been added to usage_
  sim::Fifo<PendingCommand> pending_;
  sim::Fifo<channel::Dependencies> barriers_;
  sim::Queue queue_;
};

}  // namespace quotarig::driver
