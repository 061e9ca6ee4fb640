#include "interposer/limiter/packet_forwarder.h"

#include <xmmintrin.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <new>
#include <utility>

#include "interposer/limiter/policy/tuning.h"
#include "interposer/support/process_local.h"

namespace quotarig::limiter {
namespace {

using hsa::DispatchPacket;  // all packet types have the header and signal at the same offsets
using hsa::PacketType;

constexpr auto kInvalidHeader = static_cast<uint16_t>(PacketType::kInvalid);
constexpr DispatchPacket kMarker = {.header = static_cast<uint16_t>(PacketType::kBarrierAnd) |
                                              hsa::kHeaderBarrierBit};
constexpr uint64_t kSlotsPerKernel = 3;    // with its markers
constexpr uint64_t kPrefetchDistance = 4;  // in slots; a ring is larger than the cache
// One mapping has the ring's packets, and then their producers.
constexpr size_t kBytesPerSlot = hsa::kPacketSize + sizeof(DoorbellTracker::Producer);

PacketType GetPacketType(const DispatchPacket& packet) {
  return static_cast<PacketType>(packet.header & 0xff);
}

// Whatever is not known to be a barrier counts as work.
bool IsBarrier(const DispatchPacket& packet) {
  const PacketType type = GetPacketType(packet);
  return type == PacketType::kBarrierAnd || type == PacketType::kBarrierOr ||
         (type == PacketType::kVendorSpecific &&
          (packet.setup & 0xff) == hsa::BarrierValuePacket::kFormat);
}

bool HasDependencies(const DispatchPacket& barrier) {
  const auto signals = std::bit_cast<hsa::BarrierPacket>(barrier);
  return std::ranges::any_of(signals.dep_signal,
                             [](hsa::Signal dependency) { return dependency.handle != 0; });
}

bool CanAttachTimingSignal(const DispatchPacket& packet) {
  return GetPacketType(packet) == PacketType::kKernelDispatch &&
         packet.completion_signal.handle == 0;
}

bool IsOrderedDispatch(const DispatchPacket& packet) {
  return CanAttachTimingSignal(packet) && (packet.header & hsa::kHeaderBarrierBit) != 0;
}

DispatchPacket& GetRingSlot(const hsa::Queue& queue, uint64_t index) {
  return static_cast<DispatchPacket*>(queue.base_address)[index & (queue.size - 1)];
}

// Hashes two words with no long chain of multiplications.
uint64_t HashWordPair(uint64_t first, uint64_t second, uint64_t salt) {
  const __uint128_t product = __uint128_t{first ^ salt} * (second ^ 0x9e3779b97f4a7c15);
  return static_cast<uint64_t>(product ^ product >> 64) * salt;
}

bool IsSignalComplete(const TimingSignal& signal) {
  return __atomic_load_n(signal.value, __ATOMIC_ACQUIRE) <= 0;
}

}  // namespace

PacketForwarder* PacketForwarder::Create(InterceptQueue& queue, hsa::Queue& hardware_queue,
                                         hsa::Agent agent) {
  auto* ring = reinterpret_cast<DispatchPacket*>(
      support::MapProcessLocal<std::byte>(hardware_queue.size * kBytesPerSlot));
  if (ring == nullptr) return nullptr;
  PacketForwarder* memory = support::MapProcessLocal<PacketForwarder>();
  if (memory == nullptr) {
    munmap(ring, hardware_queue.size * kBytesPerSlot);
    return nullptr;
  }
  for (uint32_t slot = 0; slot < hardware_queue.size; ++slot) ring[slot].header = kInvalidHeader;
  queue.base_address = ring;
  auto* producers = reinterpret_cast<DoorbellTracker::Producer*>(ring + hardware_queue.size);
  return new (memory) PacketForwarder(queue, hardware_queue, agent,
                                      DoorbellTracker({producers, hardware_queue.size}));
}

void PacketForwarder::Destroy(PacketForwarder* forwarder) {
  munmap(forwarder->queue_.base_address, forwarder->queue_.size * kBytesPerSlot);
  munmap(forwarder, sizeof(PacketForwarder));
}

bool PacketForwarder::Forward(const ForwardContext& context, Duration max_work) {
  const uint64_t first = read_index_;
  follows_timed_dispatch_ = false;
  stall_reason_ = StallReason::kNone;
  while (const DispatchPacket* packet = GetCompletePacket(read_index_)) {
    if (!IsBarrier(*packet)) {
      stall_reason_ = ForwardKernel(context, *packet, max_work);
    } else if (HasFreeSlots(1)) {
      WritePacket(*packet, packet->completion_signal);
      follows_timed_dispatch_ = false;
      follows_wait_ |= HasDependencies(*packet);
    } else {
      stall_reason_ = StallReason::kNoCapacity;
    }
    if (has_pending_packets()) break;
    GetRingSlot(queue_, read_index_++).header = kInvalidHeader;
  }
  if (read_index_ == first) return false;
  queue_.read_index.store(read_index_, std::memory_order_release);
  runtime.hsa_signal_store_screlease(hardware_queue_.doorbell_signal,
                                     static_cast<int64_t>(hardware_write_index_ - 1));
  return true;
}

const DispatchPacket* PacketForwarder::GetCompletePacket(uint64_t index) const {
  if (index >= doorbell_.complete_count()) return nullptr;
  DispatchPacket& slot = GetRingSlot(queue_, index);
  const uint16_t header = std::atomic_ref(slot.header).load(std::memory_order_acquire);
  return (header & 0xff) == kInvalidHeader ? nullptr : &slot;
}

// The estimate's key is the kernel object, the launch dimensions, and the queue, which may have its
// own CU mask.
inline policy::Work PacketForwarder::EstimateWork(const ForwardContext& context,
                                                  const DispatchPacket& packet) const {
  const auto read_word = [&](size_t index) {
    uint64_t value = 0;
    std::memcpy(&value, reinterpret_cast<const char*>(&packet) + 8 * index, sizeof(value));
    return value;
  };
  const uint64_t shape = read_word(0) >> 16;  // without the header
  const uint64_t key = HashWordPair(shape, read_word(1), 0xbf58476d1ce4e5b9) ^
                       HashWordPair(read_word(2), read_word(3), 0x94d049bb133111eb) ^
                       HashWordPair(read_word(4), hardware_queue_.id, 0xd6e8feb86659fd93);
  return context.controller.Expect(context.estimates.Of(key | 1));
}

// Like HIP, it leaves one slot free.
inline bool PacketForwarder::HasFreeSlots(uint64_t count) {
  if (hardware_write_index_ + count - hardware_read_index_ < hardware_queue_.size) return true;
  hardware_read_index_ = runtime.hsa_queue_load_read_index_scacquire(&hardware_queue_);
  return hardware_write_index_ + count - hardware_read_index_ < hardware_queue_.size;
}

bool PacketForwarder::HasCapacityForKernel(const ForwardContext& context) {
  const uint64_t in_flight_count = timed_count_ - retired_count_;
  return (in_flight_count == 0 ||
          (!is_overdue_ && expected_in_flight_ - GetOldest().work.expected < policy::kWindow)) &&
         in_flight_count < kMaxTimedDispatches && HasFreeSlots(kSlotsPerKernel + 1) &&
         context.signals.Reserve(2);
}

PacketForwarder::StallReason PacketForwarder::ForwardKernel(const ForwardContext& context,
                                                            const DispatchPacket& packet,
                                                            Duration& max_work) {
  const policy::Work work = EstimateWork(context, packet);
  // After an untimed kernel the next one is already admitted, and must be forwarded to time both.
  if (untimed_duration_ == Duration(0)) {
    if (!HasCapacityForKernel(context)) return StallReason::kNoCapacity;
    if (max_work <= Duration(0) || !context.controller.Admits(work)) {
      throttled_duration_ = work.expected;
      return work.known ? StallReason::kThrottled : StallReason::kThrottledWithoutEstimate;
    }
  }
  context.controller.Send(work);
  max_work -= work.expected;
  expected_in_flight_ += work.expected;
  if (CanSkipTiming(context, packet, work)) {
    untimed_duration_ += work.expected;
    WritePacket(packet, {});
    return StallReason::kNone;
  }

  TimedDispatch& dispatch = timed_dispatches_[timed_count_++ % kMaxTimedDispatches];
  const Duration untimed_duration = std::exchange(untimed_duration_, {});
  dispatch.signal = context.signals.Acquire();
  dispatch.start_marker = {};
  dispatch.work = work;
  dispatch.untimed_duration = untimed_duration;
  dispatch.min_duration = work.estimate->least + untimed_duration / 2;
  dispatch.may_wait = std::exchange(follows_wait_, false);
  dispatch.precharged = {};
  min_in_flight_ += dispatch.min_duration;
  follows_timed_dispatch_ = IsOrderedDispatch(packet);
  if (CanAttachTimingSignal(packet)) {
    WritePacket(packet, dispatch.signal.handle);
  } else {
    // The program may reuse its own signal before we have read it.
    dispatch.start_marker = context.signals.Acquire();
    WritePacket(kMarker, dispatch.start_marker.handle);
    WritePacket(packet, packet.completion_signal);
    WritePacket(kMarker, dispatch.signal.handle);
  }
  return StallReason::kNone;
}

// The queue is busy between two timed dispatches of a contiguous sequence, so kernels between them
// need no signal. The choice is random so that every kernel of a loop is eventually timed.
bool PacketForwarder::CanSkipTiming(const ForwardContext& context, const DispatchPacket& packet,
                                    const policy::Work& work) {
  if (!follows_timed_dispatch_ || !work.known || work.expected > policy::kShortKernel ||
      !IsOrderedDispatch(packet)) {
    return false;
  }
  rng_state_ = rng_state_ * 6364136223846793005 + 1442695040888963407;
  if ((rng_state_ >> 40) % policy::kStampOneIn == 0) return false;
  const DispatchPacket* next_packet = GetCompletePacket(read_index_ + 1);
  if (next_packet == nullptr || !IsOrderedDispatch(*next_packet) || !HasFreeSlots(2)) return false;
  return context.controller.Admits(EstimateWork(context, *next_packet));
}

inline void PacketForwarder::WritePacket(const DispatchPacket& packet, hsa::Signal completion) {
  constexpr size_t kHeaderWordSize =
      sizeof(uint32_t);  // the header, and the field that is stored with it
  const uint64_t index = runtime.hsa_queue_add_write_index_relaxed(&hardware_queue_, 1);
  hardware_write_index_ = index + 1;
  __builtin_prefetch(&GetRingSlot(hardware_queue_, index + kPrefetchDistance));
  DispatchPacket& slot = GetRingSlot(hardware_queue_, index);
  std::memcpy(reinterpret_cast<char*>(&slot) + kHeaderWordSize,
              reinterpret_cast<const char*>(&packet) + kHeaderWordSize,
              offsetof(DispatchPacket, completion_signal) - kHeaderWordSize);
  slot.completion_signal = completion;
  _mm_sfence();  // the ring may be in device memory, where stores are combined
  __atomic_store_n(reinterpret_cast<uint32_t*>(&slot), packet.header | uint32_t{packet.setup} << 16,
                   __ATOMIC_RELEASE);
}

std::optional<Instant> PacketForwarder::GetOldestEndTime(const ForwardContext& context,
                                                         Instant now) {
  if (has_timestamps_) return end_time_;
  if (retired_count_ == timed_count_ || !IsSignalComplete(GetOldest().signal)) return std::nullopt;
  const auto get_timestamps = [&](const TimingSignal& signal) {
    hsa::ProfilingTime times{};
    runtime.hsa_amd_profiling_get_dispatch_time(agent_, signal.handle, &times);
    return times;
  };
  const TimedDispatch& dispatch = GetOldest();
  const hsa::ProfilingTime times = get_timestamps(dispatch.signal);
  start_time_ = context.clock.ToInstant(
      dispatch.start_marker.value ? get_timestamps(dispatch.start_marker).end : times.start);
  end_time_ = context.clock.ToInstant(times.end);
  // If the timestamps are implausible, charges the whole interval in which the kernel may have run.
  const Instant earliest = std::min(oldest_running_since_, now);
  if (end_time_ < start_time_ || end_time_ > now + policy::kStall ||
      end_time_ < earliest - policy::kCompanySpan) {
    start_time_ = earliest;
    end_time_ = now;
  }
  has_timestamps_ = true;
  return end_time_;
}

void PacketForwarder::RetireOldest(const ForwardContext& context, const policy::Neighbours& peers) {
  const TimedDispatch& dispatch = GetOldest();
  context.controller.Advance(-dispatch.precharged);
  if (dispatch.untimed_duration > Duration(0)) {
    context.controller.Ended({nullptr, dispatch.untimed_duration, true}, last_end_time_,
                             start_time_, peers);
  }
  context.controller.Ended(dispatch.work, start_time_, end_time_, peers);
  context.signals.Release(dispatch.signal);
  if (dispatch.start_marker.value != nullptr) context.signals.Release(dispatch.start_marker);
  expected_in_flight_ -= dispatch.work.expected + dispatch.untimed_duration;
  min_in_flight_ -= dispatch.min_duration;
  last_end_time_ = end_time_;
  has_timestamps_ = false;
  is_overdue_ = false;
  oldest_running_since_ = ++retired_count_ == timed_count_ ? kInfiniteTime : end_time_;
}

// The signals are not used again, since the GPU may yet write to them.
void PacketForwarder::AbandonInFlight(const ForwardContext& context, Instant now,
                                      const policy::Neighbours& peers) {
  if (retired_count_ == timed_count_) return;
  context.controller.Advance(-GetOldest().precharged);
  const Instant start = GetOldest().may_wait ? now : std::min(oldest_running_since_, now);
  context.controller.Ended({nullptr, expected_in_flight_, false}, start, now, peers);
  retired_count_ = timed_count_;
}

void PacketForwarder::ChargeOverdue(const ForwardContext& context, Instant now,
                                    const policy::Neighbours& peers) {
  if (retired_count_ == timed_count_ || oldest_running_since_ > now || GetOldest().may_wait) return;
  TimedDispatch& dispatch = GetOldest();
  const Duration used = (now - oldest_running_since_) / (1 + peers.queues);
  const Duration extra_charge =
      used - dispatch.work.expected - dispatch.untimed_duration - dispatch.precharged;
  if (extra_charge < policy::kLinger) return;
  dispatch.precharged += extra_charge;
  context.controller.Advance(extra_charge);
}

void PacketForwarder::AddToLoad(policy::Load& load, Instant now, const policy::Neighbours& peers) {
  const bool is_throttled = stall_reason_ == StallReason::kThrottled ||
                            stall_reason_ == StallReason::kThrottledWithoutEstimate;
  if (is_throttled || retired_count_ != timed_count_) ++load.active;
  if (is_throttled) {
    load.waiting = true;
    load.next = std::max(load.next, throttled_duration_);
  }
  load.waiting_unknown |= stall_reason_ == StallReason::kThrottledWithoutEstimate;
  is_stalled_ = false;
  if (retired_count_ == timed_count_) return;
  oldest_running_since_ = std::min(oldest_running_since_, now);
  const Duration expected = GetOldest().work.expected + GetOldest().untimed_duration;
  const Duration delay = now - oldest_running_since_ - 2 * expected * (1 + peers.queues);
  is_overdue_ = delay > policy::kOverdueMargin && !GetOldest().may_wait;
  is_stalled_ = delay > policy::kStall;
  if (is_stalled_) return;
  ++load.running;
  load.in_flight += std::max(expected_in_flight_ - (now - oldest_running_since_), Duration(0));
}

Instant PacketForwarder::GetNextPollTime(Instant now, bool is_awaited) const {
  if (retired_count_ == timed_count_) {
    return stall_reason_ == StallReason::kNoCapacity ? now + policy::kLinger : kInfiniteTime;
  }
  const Duration age = now - std::min(oldest_running_since_, now);
  if (is_stalled_) return now + std::min(age / 32, policy::kTick);
  const TimedDispatch& oldest = GetOldest();
  const bool is_urgent = is_awaited || stall_reason_ == StallReason::kNoCapacity;
  if (!oldest.work.known) {
    return now +
           std::clamp(age / 8, is_urgent ? policy::kShortestSleep : policy::kLinger, policy::kTick);
  }
  if (!is_urgent) return now + policy::kTick;
  // Only the oldest dispatch can have made progress, whatever its age.
  const Duration expected = oldest.work.expected + oldest.untimed_duration;
  const Duration min_remaining = min_in_flight_ - std::min(age, oldest.min_duration);
  const Duration expected_remaining = expected_in_flight_ - std::min(age, expected);
  const Duration remaining = std::max(min_remaining, expected_remaining / 4);
  return now + std::max({is_awaited ? remaining : remaining * 3 / 4, (age - expected) / 4,
                         policy::kShortestSleep});
}

}  // namespace quotarig::limiter
