// Gives the program an InterceptQueue in place of each hardware queue, for the GPU time limiter.
// These hooks wrap the other groups', which still see the hardware queues.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>

#include "interposer/hooks/hooks.h"
#include "interposer/hooks/queue_descriptor.h"
#include "interposer/hooks/state.h"
#include "interposer/limiter/limiter.h"

namespace quotarig::hooks {
namespace launches {
namespace {

using hsa::Status;
using limiter::InterceptQueue;

InterceptQueue* AsInterceptQueue(const hsa::Queue* queue) {
  return limiter::FindInterceptQueueAt(reinterpret_cast<uint64_t>(queue));
}

// The function that `Hook` replaced: another hook, or the runtime's own.
template <auto Hook>
constinit decltype(Hook) next_function = nullptr;

template <auto Hook>
bool Install(const SymbolTable& library, std::string_view name) {
  library.Find(name, next_function<Hook>);
  return library.Redirect(name, reinterpret_cast<void*>(Hook));
}

// `kId` gives each exported name a separate instantiation, since each has its own memory order.
template <int kId>
void StoreSignal(hsa::Signal signal, int64_t value) {
  InterceptQueue* queue = limiter::FindInterceptQueueAt(signal.handle);
  queue != nullptr ? limiter::RingDoorbell(*queue, static_cast<uint64_t>(value))
                   : next_function<StoreSignal<kId>>(signal, value);
}

template <int kId>
uint64_t LoadReadIndex(const hsa::Queue* queue) {
  InterceptQueue* intercept = AsInterceptQueue(queue);
  return intercept != nullptr ? limiter::PollReadIndex(*intercept)
                              : next_function<LoadReadIndex<kId>>(queue);
}

template <int kId>
uint64_t LoadWriteIndex(const hsa::Queue* queue) {
  InterceptQueue* intercept = AsInterceptQueue(queue);
  return intercept != nullptr ? intercept->write_index.load()
                              : next_function<LoadWriteIndex<kId>>(queue);
}

template <int kId>
void StoreWriteIndex(const hsa::Queue* queue, uint64_t index) {
  InterceptQueue* intercept = AsInterceptQueue(queue);
  if (intercept == nullptr) return next_function<StoreWriteIndex<kId>>(queue, index);
  const uint64_t first = intercept->write_index.exchange(index);
  if (index > first) limiter::RecordReservation(*intercept, first, index - first);
}

template <int kId>
uint64_t AddWriteIndex(const hsa::Queue* queue, uint64_t count) {
  InterceptQueue* intercept = AsInterceptQueue(queue);
  if (intercept == nullptr) return next_function<AddWriteIndex<kId>>(queue, count);
  const uint64_t first = intercept->write_index.fetch_add(count);
  limiter::RecordReservation(*intercept, first, count);
  return first;
}

template <int kId>
uint64_t CompareExchangeWriteIndex(const hsa::Queue* queue, uint64_t expected, uint64_t index) {
  InterceptQueue* intercept = AsInterceptQueue(queue);
  if (intercept == nullptr)
    return next_function<CompareExchangeWriteIndex<kId>>(queue, expected, index);
  if (intercept->write_index.compare_exchange_strong(expected, index) && index > expected) {
    limiter::RecordReservation(*intercept, expected, index - expected);
  }
  return expected;
}

// For a function that takes a queue and up to three more integers or pointers.
template <int kId>
Status CallOnHardwareQueue(hsa::Queue* queue, uint64_t second, uint64_t third, uint64_t fourth) {
  const InterceptQueue* intercept = AsInterceptQueue(queue);
  return next_function<CallOnHardwareQueue<kId>>(
      intercept != nullptr ? intercept->hardware_queue : queue, second, third, fourth);
}

Status SetProfiling(hsa::Queue* queue, int enable) {
  const InterceptQueue* intercept = AsInterceptQueue(queue);
  return intercept != nullptr ? next_function<SetProfiling>(intercept->hardware_queue, 1)
                              : next_function<SetProfiling>(queue, enable);
}

template <int kId>
Status ReleaseQueue(hsa::Queue* queue) {
  InterceptQueue* intercept = AsInterceptQueue(queue);
  if (intercept == nullptr) return next_function<ReleaseQueue<kId>>(queue);
  hsa::Queue* hardware_queue = intercept->hardware_queue;
  if (hardware_queue == nullptr) return Status::kSuccess;  // inherited across fork
  limiter::CloseQueue(*intercept);
  return next_function<ReleaseQueue<kId>>(hardware_queue);
}

constexpr auto kDestroy = ReleaseQueue<0>;
constexpr auto kRelease = ReleaseQueue<1>;

// Replaces `queue` with its InterceptQueue. On failure, passes it to `release_queue`.
Status InterceptNewQueue(hsa::Agent agent, hsa::Queue*& queue,
                         hsa::fn::hsa_queue_destroy* release_queue) {
  const Gpu* gpu = topology.FindGpu(agent);
  if (gpu == nullptr) return Status::kSuccess;
  const size_t gpu_index = gpu - topology.gpus().data();
  hsa::Queue* hardware_queue = queue;
  queue = limiter::OpenQueue(
      hardware_queue, {.agent = agent,
                       .gpu_index = gpu_index,
                       .pci_address = gpu->pci_address,
                       .limit_percent = *container_settings.time_limit(),
                       .ledger_path = container_settings.ledger_path(),
                       .shared_directory = container_settings.FindSharedDirectory(gpu_index)});
  if (queue != nullptr) return Status::kSuccess;
  release_queue(hardware_queue);
  return Status::kOutOfResources;
}

struct ErrorHandler {
  hsa::QueueErrorHandler function;
  void* data;
};

// Returns a handler that passes the InterceptQueue to `handler`. Entries are never freed; once the
// table is full, `handler` is returned unchanged and receives the hardware queue.
ErrorHandler WrapErrorHandler(ErrorHandler handler) {
  static constinit ErrorHandler handlers[limiter::kMaxQueueCount] = {};
  static constinit std::atomic<size_t> count = 0;
  if (handler.function == nullptr) return handler;
  const std::span registered_handlers(handlers, std::min(count.load(), std::size(handlers)));
  size_t index = std::ranges::find_if(registered_handlers,
                                      [&](const ErrorHandler& other) {
                                        return other.function == handler.function &&
                                               other.data == handler.data;
                                      }) -
                 registered_handlers.begin();
  if (index == registered_handlers.size()) {
    index = count++;
    if (index >= std::size(handlers)) return handler;
    handlers[index] = handler;
  }
  const auto forward = [](Status status, hsa::Queue* hardware_queue, void* data) {
    const auto& wrapped = *static_cast<const ErrorHandler*>(data);
    InterceptQueue* intercept = limiter::FindInterceptQueueFor(hardware_queue);
    wrapped.function(status, intercept != nullptr ? intercept : hardware_queue, wrapped.data);
  };
  return {forward, &handlers[index]};
}

Status CreateQueue(hsa::Agent agent, uint32_t size, hsa::QueueType type,
                   hsa::QueueErrorHandler on_error, void* data, uint32_t private_size,
                   uint32_t group_size, hsa::Queue** queue) {
  const ErrorHandler handler = WrapErrorHandler({on_error, data});
  const Status status = next_function<CreateQueue>(agent, size, type, handler.function,
                                                   handler.data, private_size, group_size, queue);
  return status == Status::kSuccess ? InterceptNewQueue(agent, *queue, next_function<kDestroy>)
                                    : status;
}

Status AcquireCountedQueue(hsa::Agent agent, hsa::QueueType type, hsa::QueuePriority priority,
                           hsa::QueueErrorHandler on_error, void* data, uint64_t flags,
                           hsa::Queue** queue) {
  const Status status =
      next_function<AcquireCountedQueue>(agent, type, priority, on_error, data, flags, queue);
  return status == Status::kSuccess ? InterceptNewQueue(agent, *queue, next_function<kRelease>)
                                    : status;
}

Status CreateQueuesFromDescriptors(hsa::Agent agent, QueueDescriptor* descriptors, uint32_t count) {
  if (descriptors == nullptr || count == 0)
    return next_function<CreateQueuesFromDescriptors>(agent, nullptr, count);
  Status result = Status::kSuccess;
  for (QueueDescriptor& descriptor : std::span(descriptors, count)) {
    if (descriptor.version != 1) return Status::kOutOfResources;  // even its size is unknown
    Status status = next_function<CreateQueuesFromDescriptors>(agent, &descriptor, 1);
    if (status == Status::kSuccess && descriptor.engine == 0) {
      status = InterceptNewQueue(agent, descriptor.queue, next_function<kDestroy>);
    }
    if (result == Status::kSuccess) result = status;
  }
  return result;
}

constinit std::atomic<int> runtime_reference_count = 0;

Status InitRuntime() {
  const Status status = next_function<InitRuntime>();
  if (status == Status::kSuccess) ++runtime_reference_count;
  return status;
}

Status ShutDownRuntime() {
  if (runtime_reference_count > 0 && --runtime_reference_count == 0) limiter::CloseAllQueues();
  return next_function<ShutDownRuntime>();
}

}  // namespace
}  // namespace launches

void ResolveThreadFunctions(const SymbolTable& library) {
  if (limiter::runtime.start_thread == nullptr) {
    library.Find("pthread_create", limiter::runtime.start_thread);
  }
}

bool HookLaunches(const SymbolTable& library) {
  using namespace launches;
  runtime_reference_count = 0;
#define QUOTARIG_FIND_CALL(name) library.Find(#name, limiter::runtime.name);
  QUOTARIG_LIMITER_CALLS(QUOTARIG_FIND_CALL)
#undef QUOTARIG_FIND_CALL

  bool hooked = limiter::Initialize();
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a template's name
#define QUOTARIG_INSTALL(name, Hook) hooked &= Install<Hook<__COUNTER__>>(library, #name);
  QUOTARIG_HSA_RELEASING(QUOTARIG_INSTALL, hsa_signal_store, StoreSignal)
  QUOTARIG_INSTALL(hsa_signal_silent_store_relaxed, StoreSignal)
  QUOTARIG_INSTALL(hsa_signal_silent_store_screlease, StoreSignal)
  QUOTARIG_HSA_ACQUIRING(QUOTARIG_INSTALL, hsa_queue_load_read_index, LoadReadIndex)
  QUOTARIG_HSA_ACQUIRING(QUOTARIG_INSTALL, hsa_queue_load_write_index, LoadWriteIndex)
  QUOTARIG_HSA_RELEASING(QUOTARIG_INSTALL, hsa_queue_store_write_index, StoreWriteIndex)
  QUOTARIG_HSA_ANY_ORDER(QUOTARIG_INSTALL, hsa_queue_add_write_index, AddWriteIndex)
  QUOTARIG_HSA_ANY_ORDER(QUOTARIG_INSTALL, hsa_queue_cas_write_index, CompareExchangeWriteIndex)
  QUOTARIG_INSTALL(hsa_queue_inactivate, CallOnHardwareQueue)
  QUOTARIG_INSTALL(hsa_amd_queue_cu_set_mask, CallOnHardwareQueue)
  QUOTARIG_INSTALL(hsa_amd_queue_cu_get_mask, CallOnHardwareQueue)
  QUOTARIG_INSTALL(hsa_amd_queue_set_priority, CallOnHardwareQueue)
  QUOTARIG_INSTALL(hsa_amd_queue_get_info, CallOnHardwareQueue)
#undef QUOTARIG_INSTALL
  return hooked && Install<SetProfiling>(library, "hsa_amd_profiling_set_profiler_enabled") &&
         Install<CreateQueue>(library, "hsa_queue_create") &&
         Install<CreateQueuesFromDescriptors>(library, "hsa_amd_queue_create") &&
         Install<AcquireCountedQueue>(library, "hsa_amd_counted_queue_acquire") &&
         Install<kDestroy>(library, "hsa_queue_destroy") &&
         Install<kRelease>(library, "hsa_amd_counted_queue_release") &&
         Install<InitRuntime>(library, "hsa_init") &&
         Install<ShutDownRuntime>(library, "hsa_shut_down");
}

}  // namespace quotarig::hooks
