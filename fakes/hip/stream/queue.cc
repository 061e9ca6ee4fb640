#include "fakes/hip/stream/queue.h"

#include <algorithm>
#include <cstring>

#include "fakes/hip/core/version.h"

namespace quotarig::fake_hip {
namespace {

// Ring sizes are powers of two, so indices wrap with a bit mask.
constexpr uint32_t kRingSize = 16384;
// Every Nth kernel has a completion signal, so that a full ring can be waited for without polling.
constexpr uint64_t kSignalInterval = 1024;
// Per queue. Leaves enough HSA signals for many busy queues.
constexpr size_t kMaxSignalsInFlight = 2048;

// ROCm 6.1 and 6.2 copy a graph's packet into the ring with its header already valid.
constinit thread_local bool writes_header_first = false;

void StoreHeader(hsa::DispatchPacket& slot, hsa::PacketType type) {
  std::atomic_ref(slot.header)
      .store(static_cast<uint16_t>(type) | hsa::kHeaderBarrierBit | hsa::kHeaderSystemFences,
             std::memory_order_release);
}

// In virtual time, a thread can be preempted only when it reads the clock or waits.
void AllowPreemption() {
  uint64_t ticks = 0;
  hsa_system_get_info(hsa::SystemInfo::kTimestamp, &ticks);
}

void CopyPacketBody(const void* packet, hsa::DispatchPacket& slot) {
  std::memcpy(reinterpret_cast<char*>(&slot) + sizeof slot.header,
              static_cast<const char*>(packet) + sizeof slot.header,
              sizeof slot - sizeof slot.header);
}

}  // namespace

GraphReplayScope::GraphReplayScope() {
  const int release = GetNodeVersion() / 100'000;
  writes_header_first = release == 601 || release == 602;
}

GraphReplayScope::~GraphReplayScope() { writes_header_first = false; }

CompletionPtr Completion::Create(std::shared_ptr<CompletedPacketCount> progress,
                                 uint64_t position) {
  auto completion = std::make_shared<Completion>();
  if (hsa_signal_create(1, 0, nullptr, &completion->signal_) != hsa::Status::kSuccess)
    return nullptr;
  completion->progress_ = std::move(progress);
  completion->position_ = position;
  return completion;
}

Completion::~Completion() {
  if (signal_.handle != 0 && !inherited()) hsa_signal_destroy(signal_);
}

bool Completion::IsKnownComplete() const {
  return inherited() || (progress_ != nullptr && *progress_ >= position_);
}

bool Completion::Poll() {
  if (inherited()) return true;
  if (hsa_signal_load_scacquire(signal_) > 0) return false;
  RecordCompletion();
  return true;
}

void Completion::Wait() {
  if (IsKnownComplete()) return;
  while (hsa_signal_wait_scacquire(signal_, hsa::Condition::kLt, 1, UINT64_MAX,
                                   hsa::WaitState::kBlocked) > 0) {
  }
  RecordCompletion();
}

void Completion::RecordCompletion() {
  if (progress_ == nullptr) return;
  uint64_t known = *progress_;
  while (known < position_ && !progress_->compare_exchange_weak(known, position_)) {
  }
}

std::shared_ptr<HardwareQueue> HardwareQueue::Create(const Device& device,
                                                     hsa::QueuePriority priority,
                                                     const MaskWords& mask) {
  hsa::Queue* handle = nullptr;
  if (hsa_queue_create(device.agent, kRingSize, hsa::QueueType::kMulti, nullptr, nullptr,
                       UINT32_MAX, UINT32_MAX, &handle) != hsa::Status::kSuccess) {
    return nullptr;
  }
  auto queue = std::make_shared<HardwareQueue>(handle);
  if (priority != hsa::QueuePriority::kNormal) hsa_amd_queue_set_priority(handle, priority);
  hsa_amd_profiling_set_profiler_enabled(handle, 1);
  if (mask.empty()) return queue;
  const MaskWords cus = device.has_wgps ? ExpandWgpMask(mask) : mask;
  const hsa::Status status =
      hsa_amd_queue_cu_set_mask(handle, static_cast<uint32_t>(32 * cus.size()), cus.data());
  if (status == hsa::Status::kCuMaskReduced) {
    if (IsRocmAtLeast(7)) return queue;
    quotarig_report_warning(
        "HIP's CU mask enables CUs outside HSA_CU_MASK, so before ROCm 7 the stream gets no queue");
  }
  return status == hsa::Status::kSuccess ? queue : nullptr;
}

CompletionPtr HardwareQueue::GetBlockingCompletion() {
  return HasFreeSlot() ? nullptr : in_flight_packets_.front().completion;
}

Status HardwareQueue::Dispatch(const hsa::DispatchPacket& packet,
                               std::span<const std::byte> arguments) {
  hsa::Signal signal = packet.completion_signal;
  if (((written_count_ + 1) & (std::min<uint64_t>(kSignalInterval, queue_->size / 2) - 1)) == 0) {
    CompletionPtr completion = Completion::Create(progress_, written_count_ + 1);
    if (completion == nullptr) return kErrorOutOfMemory;
    signal = completion->signal();
    TrackPacket({written_count_ + 1, std::move(completion)});
  }
  void* const copy = arguments_.Add(arguments, written_count_ + 1);
  uint64_t index = 0;
  hsa::DispatchPacket& slot = ReserveSlot(index);
  if (writes_header_first) [[unlikely]] {
    StoreHeader(slot, hsa::PacketType::kKernelDispatch);
    AllowPreemption();
  }
  CopyPacketBody(&packet, slot);
  slot.kernarg_address = copy;
  slot.completion_signal = signal;
  PublishPacket(slot, index, hsa::PacketType::kKernelDispatch);
  return kSuccess;
}

CompletionPtr HardwareQueue::EnqueueBarrier(CompletionPtr dependency, CompletionPtr retained) {
  CompletionPtr completion = Completion::Create(progress_, written_count_ + 1);
  if (completion == nullptr) return nullptr;
  hsa::BarrierPacket packet{.completion_signal = completion->signal()};
  if (dependency != nullptr) packet.dep_signal[0] = dependency->signal();
  TrackPacket({written_count_ + 1, completion, std::move(dependency), std::move(retained)});
  uint64_t index = 0;
  hsa::DispatchPacket& slot = ReserveSlot(index);
  CopyPacketBody(&packet, slot);
  PublishPacket(slot, index, hsa::PacketType::kBarrierAnd);
  return completion;
}

void HardwareQueue::RetireCompletedPackets() {
  retired_count_ = known_completed_count();
  while (!in_flight_packets_.empty() && in_flight_packets_.front().position <= retired_count_)
    in_flight_packets_.pop_front();
  at_signal_limit_ = in_flight_packets_.size() >= kMaxSignalsInFlight;
  arguments_.ReleaseCompleted(retired_count_);
}

void HardwareQueue::TrackPacket(InFlightPacket in_flight) {
  in_flight_packets_.push_back(std::move(in_flight));
  at_signal_limit_ = in_flight_packets_.size() >= kMaxSignalsInFlight;
}

inline hsa::DispatchPacket& HardwareQueue::ReserveSlot(uint64_t& index) {
  constexpr uint64_t kPrefetchDistance = 4;  // the ring is larger than the cache
  ++written_count_;
  index = hsa_queue_add_write_index_screlease(queue_, 1);
  auto* const ring = static_cast<hsa::DispatchPacket*>(queue_->base_address);
  __builtin_prefetch(&ring[(index + kPrefetchDistance) & (queue_->size - 1)]);
  return ring[index & (queue_->size - 1)];
}

inline void HardwareQueue::PublishPacket(hsa::DispatchPacket& slot, uint64_t index,
                                         hsa::PacketType type) {
  StoreHeader(slot, type);
  hsa_signal_store_screlease(queue_->doorbell_signal, static_cast<int64_t>(index));
}

}  // namespace quotarig::fake_hip
