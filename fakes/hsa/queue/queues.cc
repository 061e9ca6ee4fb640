#include "fakes/hsa/queue/queues.h"

#include <algorithm>
#include <bit>

#include "fakes/common/mutex.h"
#include "fakes/hsa/core/signals.h"
#include "fakes/hsa/memory/transfers.h"
#include "fakes/hsa/queue/packets.h"

namespace quotarig::fake_hsa {
namespace {

using channel::RequestKind;

constexpr auto kInvalidHeader = static_cast<uint16_t>(hsa::PacketType::kInvalid);
constexpr uint32_t kWordBits = 32;
constexpr uint64_t kMaxStaleReads = 4;  // per packet

struct alignas(hsa::kPacketSize) Slot {
  std::atomic<uint16_t> header = kInvalidHeader;
  std::byte rest[hsa::kPacketSize - sizeof header];
};

struct Queue : hsa::Queue {
  const Agent* agent = nullptr;
  uint32_t queue_id = 0;  // assigned by the device
  uint32_t generation = fakes::GetForkGeneration();
  hsa::QueueErrorHandler on_error = nullptr;
  void* on_error_data = nullptr;
  std::unique_ptr<Slot[]> ring;
  mutable std::atomic<uint64_t> write_index = 0;
  mutable std::atomic<uint64_t> stale_reads = 0;

  fakes::Mutex mutex;
  int64_t doorbell_index = -1;                 // the highest index written to the doorbell
  std::atomic<int64_t> next_submit_index = 0;  // the first packet not yet submitted
  bool stopped = false;
  CuMask mask;
  CuMask effective_mask;

  channel::Signal doorbell{.kind = kDoorbellSignal};

  bool is_inherited() const { return generation != fakes::GetForkGeneration(); }
};

auto& GetQueues() { return fakes::GetForkInherited<fakes::HandleTable<Queue>>(); }

// The device reuses queue IDs. This mutex ensures that a destroyed queue's transfers are discarded
// before its ID is reused.
std::mutex& GetQueueIdMutex() {
  struct QueueIdLock {
    std::mutex mutex;
  };
  return fakes::GetPerProcess<QueueIdLock>().mutex;
}

// The index functions cannot return an error, so, as in ROCr, `handle` is not validated.
const Queue& GetQueueUnchecked(const hsa::Queue* handle) {
  return *static_cast<const Queue*>(handle);
}

std::shared_ptr<Queue> FindOwnQueue(const hsa::Queue* handle) {
  auto queue = GetQueues().Find(ToAddress(handle));
  return queue == nullptr || queue->is_inherited() ? nullptr : queue;
}

CuMask GetFullCuMask(const Agent& agent) {
  return CuMask::FirstN(static_cast<int>(agent.gpu.cu_count));
}

bool SplitsWgp(const Agent& agent, const CuMask& mask) {
  for (int cu = 0; agent.gpu.cus_per_wgp == 2 && cu < CuMask::kCapacity; cu += 2) {
    if (mask.Has(cu) != mask.Has(cu + 1)) return true;
  }
  return false;
}

// If `update_reported_mask` is false, hsa_amd_queue_cu_get_mask keeps returning the previous mask.
Status SetMask(Queue& queue, const CuMask& requested, bool update_reported_mask = true) {
  const Agent& agent = *queue.agent;
  const CuMask mask = requested & agent.allowed_cus.value_or(requested) & GetFullCuMask(agent);
  if (SplitsWgp(agent, mask)) return Status::kInvalidArgument;
  if (agent.has_fault()) return Status::kError;
  if (mask.empty()) {
    ReportWarning(
        "a queue's CU mask enables no CUs: on a real GPU it would hang; the simulator runs it "
        "unmasked");
  }
  const std::lock_guard lock(queue.mutex);
  if (update_reported_mask) queue.mask = mask;
  queue.effective_mask = mask;
  SendRequest({.kind = RequestKind::kSetCuMask,
               .value = queue.queue_id,
               .mask = mask.empty() ? GetFullCuMask(agent) : mask});
  return Status::kSuccess;
}

Status DestroyQueue(const hsa::Queue* handle) {
  const auto queue = GetQueues().Remove(ToAddress(handle));
  if (queue == nullptr) return Status::kInvalidQueue;
  if (queue->is_inherited()) return Status::kSuccess;
  const std::lock_guard lock(GetQueueIdMutex());
  SendRequest({.kind = RequestKind::kDestroyQueue, .value = queue->queue_id});
  DiscardTransfersOnQueue(queue->queue_id);
  return Status::kSuccess;
}

uint64_t LoadReadIndex(const hsa::Queue* handle) {
  const Queue& queue = GetQueueUnchecked(handle);
  if (queue.is_inherited()) return queue.write_index;
  // A producer that has reserved a slot is only checking for capacity, so a stale value suffices.
  const uint64_t written = queue.write_index;
  const bool has_capacity =
      written - GetSharedState().commands_done[queue.queue_id] < queue.size / 2;
  if (!has_capacity || written != static_cast<uint64_t>(queue.next_submit_index) + 1 ||
      fakes::FetchAdd(queue.stale_reads, uint64_t{1}) >= kMaxStaleReads) {
    channel::PollDevice(written != GetSharedState().commands_done[queue.queue_id]);
  }
  const uint64_t done = GetSharedState().commands_done[queue.queue_id];
  ApplyCompletedTransfers();
  return done;
}

// REQUIRES: queue.mutex is held.
Status SubmitWrittenPackets(Queue& queue) {
  for (int64_t next = queue.next_submit_index; !queue.stopped && next <= queue.doorbell_index;) {
    Slot& slot = queue.ring[next & (queue.size - 1)];
    if ((slot.header & 0xff) == kInvalidHeader) break;  // its writer will ring again
    Packet packet;
    std::memcpy(&packet, static_cast<const void*>(&slot), sizeof packet);
    slot.header.store(kInvalidHeader, std::memory_order_release);
    queue.stale_reads.store(0, std::memory_order_relaxed);
    const Status status =
        SubmitPacket({queue.agent, queue.queue_id, &queue.effective_mask}, next, packet);
    if (status != Status::kSuccess) {
      queue.stopped = true;
      return status;
    }
    queue.next_submit_index.store(++next, std::memory_order_release);
  }
  return Status::kSuccess;
}

}  // namespace

std::optional<DeviceQueue> CreateDeviceQueue(const Agent& gpu, channel::QueueKind kind) {
  if (gpu.has_fault()) return std::nullopt;
  const std::lock_guard lock(GetQueueIdMutex());
  const channel::Response response = SendRequest({.kind = RequestKind::kCreateQueue,
                                                  .gpu = *gpu.device_index(),
                                                  .value = static_cast<uint64_t>(kind)});
  if (response.status != channel::ResponseStatus::kOk) return std::nullopt;
  return DeviceQueue{&gpu, static_cast<uint32_t>(response.value)};
}

void RingDoorbell(hsa::Queue* handle, int64_t index) {
  Queue& queue = *static_cast<Queue*>(handle);
  if (queue.is_inherited()) {
    return quotarig_report_unsupported("using a parent's HSA queue after fork");
  }
  std::unique_lock lock(queue.mutex);
  queue.doorbell_index = std::max(queue.doorbell_index, index);
  const Status status = SubmitWrittenPackets(queue);
  lock.unlock();
  if (status != Status::kSuccess && queue.on_error != nullptr) {
    queue.on_error(status, handle, queue.on_error_data);
  }
}

void DestroyAllQueues() {
  for (const auto& [sequence, queue] : GetQueues().ListByInsertionOrder())
    DestroyQueue(queue.get());
}

extern "C" {

Status hsa_queue_create(hsa::Agent handle, uint32_t size, hsa::QueueType type,
                        hsa::QueueErrorHandler on_error, void* data,
                        uint32_t /*private_segment_size*/, uint32_t /*group_segment_size*/,
                        hsa::Queue** created) {
  static constinit std::atomic<uint64_t> next_id = 0;
  QUOTARIG_ENTER();
  if (created == nullptr || !std::has_single_bit(size) || size > kMaxQueueSize ||
      type > hsa::QueueType::kCooperative) {
    return Status::kInvalidArgument;
  }
  const Agent* agent = FindAgent(handle.handle);
  if (agent == nullptr) return Status::kInvalidAgent;
  if (!agent->is_gpu()) return Status::kInvalidQueueCreation;
  ChargeHostCost(&channel::HostCosts::create_queue);
  const std::optional<DeviceQueue> device_queue =
      CreateDeviceQueue(*agent, channel::QueueKind::kCompute);
  if (!device_queue) return Status::kOutOfResources;

  const auto queue = std::make_shared<Queue>();
  queue->agent = agent;
  queue->queue_id = device_queue->queue_id;
  queue->on_error = on_error;
  queue->on_error_data = data;
  queue->mask = GetFullCuMask(*agent);
  queue->type = type;
  queue->features = hsa::kKernelDispatchFeature;
  queue->size = std::max(size, kMinQueueSize);
  queue->ring = std::make_unique<Slot[]>(queue->size);
  queue->base_address = queue->ring.get();
  queue->doorbell.owner = ToAddress(queue.get());
  queue->doorbell_signal = {ToAddress(&queue->doorbell)};
  queue->id = next_id++;
  if (agent->masks_new_queues && SetMask(*queue, queue->mask) == Status::kInvalidArgument) {
    ReportWarning(
        "HSA_CU_MASK splits a pair of CUs, so ROCm ignores it and queues use the whole GPU");
  }
  *created = GetQueues().Add(queue);
  return Status::kSuccess;
}

Status hsa_queue_destroy(hsa::Queue* handle) {
  QUOTARIG_ENTER();
  return handle == nullptr ? Status::kInvalidArgument : DestroyQueue(handle);
}

#define LOAD_READ(name, ...) \
  uint64_t name(const hsa::Queue* queue) { return LoadReadIndex(queue); }
#define LOAD_WRITE(name, ...) \
  uint64_t name(const hsa::Queue* queue) { return GetQueueUnchecked(queue).write_index; }
#define STORE_WRITE(name, ...)                         \
  void name(const hsa::Queue* queue, uint64_t index) { \
    GetQueueUnchecked(queue).write_index = index;      \
  }
#define ADD_WRITE(name, ...)                                             \
  uint64_t name(const hsa::Queue* queue, uint64_t count) {               \
    return fakes::FetchAdd(GetQueueUnchecked(queue).write_index, count); \
  }
#define CAS_WRITE(name, ...)                                                       \
  uint64_t name(const hsa::Queue* queue, uint64_t expected, uint64_t index) {      \
    GetQueueUnchecked(queue).write_index.compare_exchange_strong(expected, index); \
    return expected;                                                               \
  }

QUOTARIG_HSA_ACQUIRING(LOAD_READ, hsa_queue_load_read_index, )
QUOTARIG_HSA_ACQUIRING(LOAD_WRITE, hsa_queue_load_write_index, )
QUOTARIG_HSA_RELEASING(STORE_WRITE, hsa_queue_store_write_index, )
QUOTARIG_HSA_ANY_ORDER(ADD_WRITE, hsa_queue_add_write_index, )
QUOTARIG_HSA_ANY_ORDER(CAS_WRITE, hsa_queue_cas_write_index, )

Status hsa_amd_queue_cu_set_mask(const hsa::Queue* handle, uint32_t bits, const uint32_t* words) {
  QUOTARIG_ENTER();
  const auto queue = FindOwnQueue(handle);
  if (queue == nullptr) return Status::kInvalidQueue;
  if (bits % kWordBits != 0 || (bits != 0 && words == nullptr)) return Status::kInvalidArgument;
  if (bits == 0) return SetMask(*queue, GetFullCuMask(*queue->agent));
  CuMask requested;
  for (uint32_t cu = 0; cu < std::min<uint32_t>(bits, CuMask::kCapacity); ++cu) {
    if ((words[cu / kWordBits] >> (cu % kWordBits) & 1) != 0) requested.Set(static_cast<int>(cu));
  }
  const bool reduced = !requested.Without(queue->agent->allowed_cus.value_or(requested)).empty();
  if (reduced && GetRocmVersion().major >= 7) {
    ReportWarning(
        "HSA_CU_MASK reduced a queue's CU mask, which ROCm 7 does not report to the program");
    return SetMask(*queue, requested, /*update_reported_mask=*/false);
  }
  const Status status = SetMask(*queue, requested);
  return status == Status::kSuccess && reduced ? Status::kCuMaskReduced : status;
}

Status hsa_amd_queue_cu_get_mask(const hsa::Queue* handle, uint32_t bits, uint32_t* words) {
  QUOTARIG_ENTER();
  const auto queue = FindOwnQueue(handle);
  if (queue == nullptr) return Status::kInvalidQueue;
  if (bits == 0 || bits % kWordBits != 0 || words == nullptr) return Status::kInvalidArgument;
  std::fill_n(words, bits / kWordBits, 0);
  const std::lock_guard lock(queue->mutex);
  for (uint32_t cu = 0; cu < std::min<uint32_t>(bits, CuMask::kCapacity); ++cu) {
    if (queue->mask.Has(static_cast<int>(cu))) words[cu / kWordBits] |= 1U << (cu % kWordBits);
  }
  return Status::kSuccess;
}

Status hsa_amd_queue_set_priority(hsa::Queue* handle, hsa::QueuePriority priority) {
  QUOTARIG_ENTER();
  const auto queue = FindOwnQueue(handle);
  if (queue == nullptr) return Status::kInvalidQueue;
  if (priority > hsa::QueuePriority::kHigh) return Status::kInvalidArgument;
  if (queue->agent->has_fault()) return Status::kOutOfResources;
  constexpr channel::Priority kPriorities[] = {channel::Priority::kLow, channel::Priority::kNormal,
                                               channel::Priority::kHigh};
  SendRequest({.kind = RequestKind::kSetPriority,
               .value = queue->queue_id,
               .priority = kPriorities[static_cast<size_t>(priority)]});
  return Status::kSuccess;
}

Status hsa_amd_queue_get_info(hsa::Queue* handle, hsa::QueueInfo attribute, void* value) {
  QUOTARIG_ENTER();
  const auto queue = FindOwnQueue(handle);
  if (queue == nullptr) return Status::kInvalidQueue;
  if (value == nullptr) return Status::kInvalidArgument;
  switch (attribute) {
    case hsa::QueueInfo::kAgent:
      return WriteValue<hsa::Agent>(value, queue->agent->handle());
    case hsa::QueueInfo::kDoorbellId:
      return WriteValue<uint64_t>(value, queue->queue_id);
  }
  return ReportUnknownAttribute(__func__, static_cast<uint32_t>(attribute));
}

Status hsa_amd_profiling_set_profiler_enabled(hsa::Queue* handle, int /*enable*/) {
  QUOTARIG_ENTER();
  return FindOwnQueue(handle) == nullptr ? Status::kInvalidQueue : Status::kSuccess;
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
