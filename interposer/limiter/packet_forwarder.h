// Copies one queue's packets from the program's ring to the hardware ring, in order, and attaches
// signals with which the GPU timestamps the kernels. Not thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "interposer/limiter/doorbell_tracker.h"
#include "interposer/limiter/limiter.h"
#include "interposer/limiter/policy/governor.h"
#include "interposer/limiter/timing.h"

namespace quotarig::limiter {

// The objects that all forwarders of one GPU share.
struct ForwardContext {
  policy::Governor& controller;
  policy::Estimates& estimates;
  SignalPool& signals;
  const HsaClock& clock;
};

class PacketForwarder {
 public:
  // Allocates the ring of `queue` and its forwarder. Returns null when out of memory.
  static PacketForwarder* Create(InterceptQueue& queue, hsa::Queue& hardware_queue,
                                 hsa::Agent agent);
  static void Destroy(PacketForwarder* forwarder);

  DoorbellTracker& doorbell() { return doorbell_; }

  // Forwards packets until one stalls, or until their estimated duration reaches `max_work`.
  // Returns whether any packet was forwarded.
  bool Forward(const ForwardContext& context, Duration max_work = Duration::max());
  // Whether the last Forward stalled on a packet.
  bool has_pending_packets() const { return stall_reason_ != StallReason::kNone; }

  // The end time of the oldest timed dispatch, or nullopt if it has not completed.
  std::optional<Instant> GetOldestEndTime(const ForwardContext& context, Instant now);
  // Reports that dispatch to the controller. REQUIRES: GetOldestEndTime has just returned a time.
  void RetireOldest(const ForwardContext& context, const policy::Neighbours& peers);
  // Treats all work in flight as ending now.
  void AbandonInFlight(const ForwardContext& context, Instant now, const policy::Neighbours& peers);

  // Charges for a kernel that is overdue, since the process may not live to see it end.
  void ChargeOverdue(const ForwardContext& context, Instant now, const policy::Neighbours& peers);

  void AddToLoad(policy::Load& load, Instant now, const policy::Neighbours& peers);
  // When to poll again: before the hardware queue runs empty, and with `is_awaited` as soon as it
  // has.
  Instant GetNextPollTime(Instant now, bool is_awaited) const;

  PacketForwarder* next = nullptr;  // in GpuDispatcher's list

 private:
  static constexpr size_t kMaxTimedDispatches = 2048;

  enum class StallReason { kNone, kNoCapacity, kThrottled, kThrottledWithoutEstimate };

  struct TimedDispatch {
    TimingSignal signal;
    TimingSignal start_marker;  // set if the kernel is between two marker packets
    policy::Work work;
    Duration untimed_duration;  // estimate for the untimed kernels since the previous one
    Duration min_duration;      // lower bound for this kernel and those
    bool may_wait;              // at a barrier, without using the GPU
    Duration precharged;        // by ChargeOverdue
  };

  PacketForwarder(InterceptQueue& queue, hsa::Queue& hardware_queue, hsa::Agent agent,
                  DoorbellTracker doorbell)
      : queue_(queue), hardware_queue_(hardware_queue), agent_(agent), doorbell_(doorbell) {}

  // Returns null unless the program has finished writing packet `index`.
  const hsa::DispatchPacket* GetCompletePacket(uint64_t index) const;
  policy::Work EstimateWork(const ForwardContext& context, const hsa::DispatchPacket& packet) const;
  bool HasFreeSlots(uint64_t count);
  bool HasCapacityForKernel(const ForwardContext& context);
  StallReason ForwardKernel(const ForwardContext& context, const hsa::DispatchPacket& packet,
                            Duration& max_work);
  bool CanSkipTiming(const ForwardContext& context, const hsa::DispatchPacket& packet,
                     const policy::Work& work);
  void WritePacket(const hsa::DispatchPacket& packet, hsa::Signal completion);
  TimedDispatch& GetOldest() { return timed_dispatches_[retired_count_ % kMaxTimedDispatches]; }
  const TimedDispatch& GetOldest() const {
    return timed_dispatches_[retired_count_ % kMaxTimedDispatches];
  }

  InterceptQueue& queue_;
  hsa::Queue& hardware_queue_;
  hsa::Agent agent_;
  DoorbellTracker doorbell_;
  StallReason stall_reason_ = StallReason::kNone;
  Duration throttled_duration_{};  // estimate for the kernel throttled last
  uint64_t read_index_ = 0;        // in the program's ring
  uint64_t hardware_write_index_ = 0;
  uint64_t hardware_read_index_ = 0;  // cached
  uint64_t rng_state_ = 1;

  uint64_t timed_count_ = 0;
  uint64_t retired_count_ = 0;
  Duration expected_in_flight_{};
  Duration min_in_flight_{};
  Duration untimed_duration_{};  // since the last timed dispatch
  bool follows_timed_dispatch_ = false;
  bool follows_wait_ = false;

  Instant last_end_time_;
  Instant oldest_running_since_ = kInfiniteTime;  // the earliest possible start
  bool is_overdue_ = false;                       // the oldest dispatch, as of the last AddToLoad
  bool is_stalled_ = false;
  bool has_timestamps_ = false;  // whether the next two are set for the oldest dispatch
  Instant start_time_;
  Instant end_time_;

  TimedDispatch timed_dispatches_[kMaxTimedDispatches];
};

}  // namespace quotarig::limiter
