// Wraps an HSA queue as HIP uses it: every packet has the barrier bit, so packets run in order.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <span>

#include "fakes/hip/core/api.h"
#include "fakes/hip/stream/kernarg_buffer.h"

namespace quotarig::fake_hip {

// The number of a queue's packets known to have completed. Only waits and queries update it,
// because reading the queue's state would cost time on every launch.
using CompletedPacketCount = std::atomic<uint64_t>;

// An HSA signal that changes from 1 to 0 when work completes. Thread-safe. In a forked child,
// completions inherited from the parent count as complete.
class Completion {
 public:
  // Returns null if HSA is out of signals. Observing the completion advances `progress`, unless
  // null, to `position`.
  static std::shared_ptr<Completion> Create(
      std::shared_ptr<CompletedPacketCount> progress = nullptr, uint64_t position = 0);
  Completion() = default;
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;
  ~Completion();

  hsa::Signal signal() const { return signal_; }
  bool inherited() const { return generation_ != fakes::GetForkGeneration(); }

  // Makes no HSA call, so it takes no virtual time.
  bool IsKnownComplete() const;
  bool Poll();
  void Wait();

  // Completes from the host, for a completion that no packet will signal.
  void SignalComplete() const { hsa_signal_store_screlease(signal_, 0); }

 private:
  void RecordCompletion();

  hsa::Signal signal_{};
  uint32_t generation_ = fakes::GetForkGeneration();
  std::shared_ptr<CompletedPacketCount> progress_;
  uint64_t position_ = 0;
};

using CompletionPtr = std::shared_ptr<Completion>;

// Marks the calling thread's dispatches as part of a graph launch for the lifetime of the scope.
class GraphReplayScope {
 public:
  GraphReplayScope();
  GraphReplayScope(const GraphReplayScope&) = delete;
  GraphReplayScope& operator=(const GraphReplayScope&) = delete;
  ~GraphReplayScope();
};

// Not thread-safe. Writing a packet REQUIRES HasFreeSlot().
class HardwareQueue {
 public:
  // Returns null if HSA fails. Destruction REQUIRES that all packets have completed.
  static std::shared_ptr<HardwareQueue> Create(const Device& device, hsa::QueuePriority priority,
                                               const MaskWords& mask);
  explicit HardwareQueue(hsa::Queue* queue) : queue_(queue) {}
  HardwareQueue(const HardwareQueue&) = delete;
  HardwareQueue& operator=(const HardwareQueue&) = delete;
  ~HardwareQueue() { hsa_queue_destroy(queue_); }

  uint64_t written_count() const { return written_count_; }
  uint64_t known_completed_count() const { return *progress_; }

  bool HasFreeSlot() {
    if (retired_count_ != known_completed_count()) RetireCompletedPackets();
    return written_count_ - retired_count_ < queue_->size && !at_signal_limit_;
  }
  // Returns null if there is a free slot, otherwise a completion to wait for before retrying.
  CompletionPtr GetBlockingCompletion();

  // Enqueues `packet` with a copy of `arguments` that is valid until the packet completes.
  Status Dispatch(const hsa::DispatchPacket& packet, std::span<const std::byte> arguments);

  // Enqueues a barrier that waits for `dependency` and keeps it and `retained` alive; either may be
  // null. Returns the barrier's completion, or null without enqueuing if HSA is out of signals.
  CompletionPtr EnqueueBarrier(CompletionPtr dependency = nullptr,
                               CompletionPtr retained = nullptr);

 private:
  // The resources of a packet that has a completion signal. Most kernel packets have none.
  struct InFlightPacket {
    uint64_t position;  // the completed packet count once this packet completes
    CompletionPtr completion;
    CompletionPtr dependency;
    CompletionPtr retained;
  };

  void RetireCompletedPackets();
  void TrackPacket(InFlightPacket in_flight);
  // Reserve a slot, fill it, then publish it. The header is stored last because it makes the packet
  // valid.
  hsa::DispatchPacket& ReserveSlot(uint64_t& index);
  void PublishPacket(hsa::DispatchPacket& slot, uint64_t index, hsa::PacketType type);

  hsa::Queue* queue_;
  std::shared_ptr<CompletedPacketCount> progress_ = std::make_shared<CompletedPacketCount>(0);
  uint64_t written_count_ = 0;
  uint64_t retired_count_ = 0;
  std::deque<InFlightPacket> in_flight_packets_;
  KernargBuffer arguments_;
  bool at_signal_limit_ = false;
};

}  // namespace quotarig::fake_hip
