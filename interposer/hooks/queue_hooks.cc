// Keeps every queue inside the container's CUs, and at or below its priority.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "interposer/hooks/hooks.h"
#include "interposer/hooks/queue_descriptor.h"
#include "interposer/hooks/state.h"
#include "interposer/settings/cu_masks.h"
#include "interposer/support/handle_table.h"
#include "interposer/support/message.h"

namespace quotarig::hooks {
namespace {

using hsa::Status;

constexpr int kWordBits = 32;

// Queue creation functions that are newer than abi/hsa.h. Null where the runtime lacks them.
using CreateQueues = Status(hsa::Agent, QueueDescriptor*, uint32_t);
using AcquireQueue = Status(hsa::Agent, hsa::QueueType, hsa::QueuePriority, hsa::QueueErrorHandler,
                            void*, uint64_t, hsa::Queue**);
constinit CreateQueues* original_create_queues = nullptr;
constinit AcquireQueue* original_acquire_queue = nullptr;

constinit support::HandleTable<const Gpu*, 6> masked_queues;

uint64_t GetQueueKey(const hsa::Queue* queue) { return reinterpret_cast<uint64_t>(queue); }

std::optional<hsa::QueuePriority> GetContainerPriority() {
  const char* text = container_settings.FindNonEmpty(settings::kPriorityVariable);
  const auto priority = text != nullptr ? settings::ParsePriority(text) : std::nullopt;
  if (!priority) return std::nullopt;
  return *priority == settings::Priority::kHigh ? hsa::QueuePriority::kHigh
                                                : hsa::QueuePriority::kLow;
}

Status SetMask(const hsa::Queue* queue, const Gpu& gpu, const CuMask& mask) {
  uint32_t words[CuMask::kCapacity / kWordBits] = {};
  for (int cu = 0; cu < gpu.cu_count; ++cu) {
    if (mask.Has(cu)) words[cu / kWordBits] |= 1U << (cu % kWordBits);
  }
  const uint32_t bits = (gpu.cu_count + kWordBits - 1) / kWordBits * kWordBits;
  return original_hsa.hsa_amd_queue_cu_set_mask(queue, bits, words);
}

// The runtime has applied HSA_CU_MASK, but it ignores ROC_GLOBAL_CU_MASK, and discards all of
// HSA_CU_MASK on syntax errors that the interposer accepts.
bool ApplyContainerMask(hsa::Queue* queue, const Gpu& gpu) {
  if (!gpu.cu_mask) return true;
  // Every request for a cooperative queue returns the same queue.
  if (const Gpu** entry = masked_queues.Find(GetQueueKey(queue))) {
    *entry = &gpu;
  } else if (!masked_queues.Insert(GetQueueKey(queue), &gpu)) {
    return false;
  }
  const Status status = SetMask(queue, gpu, *gpu.cu_mask);
  return status == Status::kSuccess || status == Status::kCuMaskReduced;
}

bool ApplyContainerSettings(hsa::Queue* queue, const Gpu& gpu) {
  const std::optional<hsa::QueuePriority> priority = GetContainerPriority();
  return (!priority ||
          original_hsa.hsa_amd_queue_set_priority(queue, *priority) == Status::kSuccess) &&
         ApplyContainerMask(queue, gpu);
}

// For a queue that is created with a priority. kNormal is the default, so it counts as unspecified.
hsa::QueuePriority GetInitialPriority(hsa::QueuePriority requested) {
  const std::optional<hsa::QueuePriority> max_priority = GetContainerPriority();
  if (!max_priority || requested > hsa::QueuePriority::kHigh) return requested;
  return requested == hsa::QueuePriority::kNormal ? *max_priority
                                                  : std::min(requested, *max_priority);
}

void RecordGpuUse(const Gpu& gpu) {
  if (gpu.device_limit.account) quota.ledger().MarkGpuUsed(*gpu.device_limit.account);
}

Status RejectQueue() {
  support::PrintError({"cannot apply the container's CU mask or priority; queue creation fails"});
  return Status::kOutOfResources;
}

void DiscardQueue(hsa::Queue*& queue) {
  masked_queues.Remove(GetQueueKey(queue));
  original_hsa.hsa_queue_destroy(queue);
  queue = nullptr;
}

namespace hook {

Status hsa_queue_create(hsa::Agent agent, uint32_t size, hsa::QueueType type,
                        hsa::QueueErrorHandler on_error, void* data, uint32_t private_size,
                        uint32_t group_size, hsa::Queue** queue) {
  const Status status = original_hsa.hsa_queue_create(agent, size, type, on_error, data,
                                                      private_size, group_size, queue);
  const Gpu* gpu = topology.FindGpu(agent);
  if (status != Status::kSuccess || gpu == nullptr) return status;
  RecordGpuUse(*gpu);
  if (ApplyContainerSettings(*queue, *gpu)) return status;
  DiscardQueue(*queue);
  return RejectQueue();
}

Status hsa_queue_destroy(hsa::Queue* queue) {
  // Removed first: after it is destroyed, another thread may be given the same address.
  if (masked_queues.Find(GetQueueKey(queue)) != nullptr &&
      queue->type != hsa::QueueType::kCooperative) {
    masked_queues.Remove(GetQueueKey(queue));
  }
  return original_hsa.hsa_queue_destroy(queue);
}

// Returns kSuccess where the runtime would return kCuMaskReduced, which HIP 6 treats as an error.
Status hsa_amd_queue_cu_set_mask(const hsa::Queue* queue, uint32_t bits, const uint32_t* words) {
  const Gpu* const* entry = masked_queues.Find(GetQueueKey(queue));
  if (entry == nullptr || !(*entry)->cu_mask || bits % kWordBits != 0 ||
      (bits != 0 && words == nullptr)) {
    return original_hsa.hsa_amd_queue_cu_set_mask(queue, bits, words);
  }
  const Gpu& gpu = **entry;
  CuMask requested;  // empty means a reset, for which RestrictCuMask gives all allowed CUs
  for (int cu = 0; cu < static_cast<int>(std::min<uint32_t>(bits, gpu.cu_count)); ++cu) {
    if ((words[cu / kWordBits] >> (cu % kWordBits) & 1) != 0) requested.Set(cu);
  }
  const CuMask mask = settings::RestrictCuMask(requested, *gpu.cu_mask, gpu.xcd_count);
  if (gpu.has_cu_pairs && settings::SplitsCuPair(mask)) return Status::kInvalidArgument;
  return SetMask(queue, gpu, mask);
}

Status hsa_amd_queue_set_priority(hsa::Queue* queue, hsa::QueuePriority priority) {
  const bool is_valid = priority <= hsa::QueuePriority::kHigh;
  return original_hsa.hsa_amd_queue_set_priority(
      queue, is_valid ? std::min(priority, GetContainerPriority().value_or(priority)) : priority);
}

// Creates the queue without the requested mask, and then sets the restricted mask.
Status CreateQueueFromDescriptor(const Gpu& gpu, QueueDescriptor& requested) {
  if (requested.engine != 0) return original_create_queues(gpu.agent, &requested, 1);
  QueueDescriptor adjusted = requested;
  adjusted.queue = nullptr;
  adjusted.priority = GetInitialPriority(requested.priority);
  const bool needs_restricted_mask =
      gpu.cu_mask && requested.mask_bits != 0 && requested.mask_words != nullptr;
  if (needs_restricted_mask) {
    adjusted.mask_bits = 0;
    adjusted.mask_words = nullptr;
  }
  Status status = original_create_queues(gpu.agent, &adjusted, 1);
  requested.queue = adjusted.queue;
  if (status != Status::kSuccess) return status;
  if (!ApplyContainerMask(requested.queue, gpu)) {
    status = RejectQueue();
  } else if (needs_restricted_mask) {
    status = hsa_amd_queue_cu_set_mask(requested.queue, requested.mask_bits, requested.mask_words);
  }
  if (status != Status::kSuccess) DiscardQueue(requested.queue);
  return status;
}

// As in the runtime, a failure does not stop the remaining queues, and the first one is returned.
Status hsa_amd_queue_create(hsa::Agent agent, QueueDescriptor* descriptors, uint32_t count) {
  const Gpu* gpu = topology.FindGpu(agent);
  if (gpu != nullptr) RecordGpuUse(*gpu);
  if (gpu == nullptr || descriptors == nullptr || count == 0 ||
      (!gpu->cu_mask && !GetContainerPriority())) {
    return original_create_queues(agent, descriptors, count);
  }
  Status result = Status::kSuccess;
  for (QueueDescriptor& descriptor : std::span(descriptors, count)) {
    if (descriptor.version != 1) return RejectQueue();  // even its size is unknown
    const Status status = CreateQueueFromDescriptor(*gpu, descriptor);
    if (result == Status::kSuccess) result = status;
  }
  return result;
}

// A counted queue's mask and priority cannot be changed, so only HSA_CU_MASK can apply to it.
Status hsa_amd_counted_queue_acquire(hsa::Agent agent, hsa::QueueType type,
                                     hsa::QueuePriority priority, hsa::QueueErrorHandler on_error,
                                     void* data, uint64_t flags, hsa::Queue** queue) {
  if (container_settings.FindNonEmpty(settings::kHipMaskVariable) != nullptr) return RejectQueue();
  if (const Gpu* gpu = topology.FindGpu(agent)) RecordGpuUse(*gpu);
  return original_acquire_queue(agent, type, GetInitialPriority(priority), on_error, data, flags,
                                queue);
}

}  // namespace hook
}  // namespace

bool HookQueues(const SymbolTable& library) {
  library.Find("hsa_amd_queue_create", original_create_queues);
  library.Find("hsa_amd_counted_queue_acquire", original_acquire_queue);
  bool hooked =
      library.Redirect<CreateQueues>("hsa_amd_queue_create", hook::hsa_amd_queue_create) &&
      library.Redirect<AcquireQueue>("hsa_amd_counted_queue_acquire",
                                     hook::hsa_amd_counted_queue_acquire);
  QUOTARIG_QUEUE_HOOKS(QUOTARIG_REDIRECT_HSA)
  return hooked;
}

}  // namespace quotarig::hooks
