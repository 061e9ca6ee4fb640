#include "interposer/limiter/limiter.h"

#include <algorithm>
#include <ctime>
#include <new>

#include "interposer/limiter/gpu_dispatcher.h"
#include "interposer/support/gpus.h"
#include "interposer/support/message.h"
#include "interposer/support/process_local.h"

namespace quotarig::limiter {
namespace {

constexpr int64_t kUserSignal = 1;

struct ProcessState {
  support::Mutex mutex;
  GpuDispatcher* dispatchers[support::kMaxGpus];
};

constinit ProcessState* process_state = nullptr;  // process-local
// Inherited across fork, so that a child's new queue never reuses an inherited queue's address.
constinit bool in_use[kMaxQueueCount] = {};

InterceptQueue* RejectQueue(std::string_view cause) {
  support::PrintError({"cannot limit GPU time, so queue creation fails: ", cause});
  return nullptr;
}

bool HasAllRuntimeFunctions() {
#define QUOTARIG_IS_THERE(name) runtime.name != nullptr&&
  return QUOTARIG_LIMITER_CALLS(QUOTARIG_IS_THERE) runtime.start_thread != nullptr;
#undef QUOTARIG_IS_THERE
}

// REQUIRES: `process_state->mutex` is held.
void DestroyInterceptQueue(InterceptQueue& queue) {
  queue.dispatcher->RemoveForwarder(*queue.forwarder);
  PacketForwarder::Destroy(queue.forwarder);
  new (&queue) InterceptQueue{};
  in_use[&queue - intercept_queues] = false;
}

}  // namespace

bool Initialize() {
  if (process_state != nullptr) return true;
  intercept_queues = support::MapProcessLocal<InterceptQueue>(kMaxQueueCount);
  process_state = support::MapProcessLocal<ProcessState>();
  return intercept_queues != nullptr && process_state != nullptr;
}

InterceptQueue* OpenQueue(hsa::Queue* hardware_queue, const GpuLimitConfig& config) {
  const support::Lock lock(process_state->mutex);
  if (InterceptQueue* existing = FindInterceptQueueFor(hardware_queue)) {
    ++existing->reference_count;
    return existing;
  }
  if (!HasAllRuntimeFunctions() ||
      runtime.hsa_amd_profiling_set_profiler_enabled(hardware_queue, 1) != hsa::Status::kSuccess) {
    return RejectQueue("HSA does not support dispatch timestamps");
  }
  size_t index = 0;
  while (index < kMaxQueueCount && in_use[index]) ++index;
  if (index == kMaxQueueCount || config.gpu_index >= support::kMaxGpus)
    return RejectQueue("too many queues or GPUs");
  GpuDispatcher*& dispatcher = process_state->dispatchers[config.gpu_index];
  if (dispatcher == nullptr) dispatcher = GpuDispatcher::Create(config);
  if (dispatcher == nullptr) return RejectQueue("the dispatcher for the GPU cannot be started");

  InterceptQueue& queue = intercept_queues[index];
  static_cast<hsa::Queue&>(queue) = *hardware_queue;
  queue.forwarder = PacketForwarder::Create(queue, *hardware_queue, config.agent);
  if (queue.forwarder == nullptr) return RejectQueue("out of memory");
  queue.doorbell[0] = kUserSignal;
  queue.doorbell_signal = {reinterpret_cast<uint64_t>(queue.doorbell)};
  queue.hardware_queue = hardware_queue;
  queue.dispatcher = dispatcher;
  queue.reference_count = 1;
  in_use[index] = true;
  dispatcher->AddForwarder(*queue.forwarder);
  return &queue;
}

void CloseQueue(InterceptQueue& queue) {
  const support::Lock lock(process_state->mutex);
  if (queue.reference_count > 0 && --queue.reference_count == 0) DestroyInterceptQueue(queue);
}

void CloseAllQueues() {
  const support::Lock lock(process_state->mutex);
  for (size_t index = 0; index < kMaxQueueCount; ++index) {
    if (in_use[index] && intercept_queues[index].reference_count > 0)
      DestroyInterceptQueue(intercept_queues[index]);
  }
  for (GpuDispatcher* dispatcher : process_state->dispatchers) {
    if (dispatcher != nullptr) dispatcher->DiscardSignals();
  }
}

InterceptQueue* FindInterceptQueueFor(const hsa::Queue* hardware_queue) {
  for (size_t index = 0; index < kMaxQueueCount; ++index) {
    if (in_use[index] && intercept_queues[index].hardware_queue == hardware_queue)
      return &intercept_queues[index];
  }
  return nullptr;
}

void RecordReservation(InterceptQueue& queue, uint64_t first, uint64_t count) {
  // The thread pointer. pthread_self gives 0 in an old glibc's namespace that has no libpthread.
  uintptr_t thread_id = 0;  // NOLINT(misc-const-correctness): the asm writes it
  asm("mov %%fs:0, %0" : "=r"(thread_id));
  if (queue.forwarder != nullptr)
    queue.forwarder->doorbell().RecordReservation(first, count, thread_id);
}

void RingDoorbell(InterceptQueue& queue, uint64_t last_index) {
  queue.poll_count.store(0, std::memory_order_relaxed);
  if (queue.dispatcher == nullptr) return;
  queue.dispatcher->HandleDoorbell(*queue.forwarder,
                                   std::min(last_index + 1, queue.write_index.load()));
}

// HIP reads the index twice for each packet, and spins on it when the ring is full.
uint64_t PollReadIndex(InterceptQueue& queue) {
  constexpr uint32_t kMaxPollsWithoutSleep = 16;
  constexpr uint64_t kNanosecondsPerPacket = 100;  // far below any packet's execution time
  const uint32_t poll_count = queue.poll_count.load(std::memory_order_relaxed);
  queue.poll_count.store(poll_count + 1, std::memory_order_relaxed);
  if (poll_count >= kMaxPollsWithoutSleep) {
    const uint64_t read = queue.read_index;
    const uint64_t pending_count = std::min<uint64_t>(queue.write_index - read, queue.size);
    const timespec sleep_duration = {.tv_nsec =
                                         static_cast<long>(pending_count * kNanosecondsPerPacket)};
    if (pending_count > 0) nanosleep(&sleep_duration, nullptr);
  }
  return queue.read_index;
}

}  // namespace quotarig::limiter
