// Replaces fakes/channel/client.cc under the fake HSA with an in-process device.
#include "fakes/channel/client.h"

#include <pthread.h>
#include <sys/mman.h>

#include <new>
#include <string>
#include <utility>

#include "abi/work_kernels.h"
#include "harness/backend/cpu/device/device_slot.h"
#include "harness/backend/cpu/device/kernels.h"
#include "harness/backend/cpu/device/queue_executor.h"

namespace quotarig::channel {
namespace {

using cpu::Kernel;

constexpr Response kSuccessResponse{ResponseStatus::kOk};
constexpr Response kRejectedResponse{ResponseStatus::kRejected};
constexpr uint32_t kUnknownKernel = UINT32_MAX;

struct Device {
  Device(std::unique_ptr<cpu::DeviceSlot> acquired_slot, SharedState& memory)
      : slot(std::move(acquired_slot)), shared_state(memory), executor(memory) {
    shared_state.node = slot->state().node;
    shared_state.gpus[0] = slot->state().gpu;
    shared_state.gpu_count = 1;
  }

  // The harness then stops the scenario and skips it.
  void ReportUnsupported(std::string_view reason) {
    if (!has_reported_unsupported.exchange(true))
      slot->AppendMessage(cpu::MessageKind::kUnsupportedScenario, reason);
  }

  std::unique_ptr<cpu::DeviceSlot> slot;
  SharedState& shared_state;
  cpu::QueueExecutor executor;
  std::atomic<bool> is_masked[kMaxQueues] = {};
  std::atomic<bool> has_reported_unsupported = false;
};

// Never destroyed: programs call the runtime from their own exit handlers.
constinit std::atomic<Device*> device = nullptr;
constinit std::mutex attach_mutex;

Device& GetDevice() { return *device; }

void* MapSharedState(void* address, int flags) {
  return mmap(address, sizeof(SharedState), PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

void ResetAfterFork() {
  attached_state = nullptr;
  if (Device* parent = device.exchange(nullptr)) {
    MapSharedState(&parent->shared_state, MAP_FIXED);
    parent->slot.reset();
  }
  new (&attach_mutex) std::mutex;  // its holder, if any, does not exist here
}

// Returns kUnknownKernel, and reports the scenario as unsupported, for any other symbol.
uint32_t GetKernelId(std::string_view symbol) {
  if (symbol == abi::kWorkSymbol) return static_cast<uint32_t>(Kernel::kWork);
  if (symbol == abi::kProbeSymbol) return static_cast<uint32_t>(Kernel::kProbe);
  GetDevice().ReportUnsupported("it launches " + std::string(symbol) +
                                ", and the cpu backend has only the kernels of steps");
  return kUnknownKernel;
}

}  // namespace

SharedState* AttachOnce() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, ResetAfterFork);
  const std::lock_guard lock(attach_mutex);
  if (device != nullptr) return GetAttachedState();
  std::unique_ptr<cpu::DeviceSlot> slot = cpu::DeviceSlot::Acquire();
  void* memory = slot == nullptr ? MAP_FAILED : MapSharedState(nullptr, 0);
  if (memory == MAP_FAILED) return nullptr;
  device = new Device(std::move(slot), *static_cast<SharedState*>(memory));
  return attached_state = &GetDevice().shared_state;
}

bool ExecutesKernelCode() { return true; }

Instant Now() { return cpu::ReadClock(); }
void AdvanceClock(Duration /*cost*/) {}
void PollDevice(bool /*is_pending*/) {}
int GetInjectedStatus(std::string_view /*function*/) { return 0; }

void SendCommand(const AsyncCommand& async_command) { GetDevice().executor.Push(async_command); }

void SendKernel(uint32_t queue, SignalId completion, const KernelLaunch& launch,
                const void* arguments) {
  if (GetDevice().is_masked[queue])
    GetDevice().ReportUnsupported("it launches under a CU mask, and a CPU has no CUs");
  // An unknown kernel becomes a barrier that never completes, so that it is not reported as
  // executed.
  if (launch.kernel == kUnknownKernel) {
    return SendCommand({.kind = CommandKind::kBarrier,
                        .queue = queue,
                        .dependencies = {.count = 1, .conditions = {{.value = 1, .mask = 0}}}});
  }
  GetDevice().executor.Push(
      {.kind = CommandKind::kKernel, .queue = queue, .completion = completion, .launch = launch},
      arguments);
}

void NotifySignalChanged(SignalId /*signal*/) { GetDevice().executor.OnSignalChanged(); }

bool WaitUntil(const Dependencies& dependencies, Instant deadline) {
  return GetDevice().executor.WaitUntil(dependencies, deadline);
}

// A buffer's handle is its size, which is all that kFree needs.
Response SendRequest(Request request) {
  Device& self = GetDevice();
  switch (request.kind) {
    case RequestKind::kAllocate:
      return self.slot->Allocate(request.size) ? Response{ResponseStatus::kOk, request.size.count()}
                                               : kRejectedResponse;
    case RequestKind::kFree:
      self.slot->Free(Bytes(request.value));
      return kSuccessResponse;
    case RequestKind::kGetFreeMemory:
      return {.status = ResponseStatus::kOk, .size = self.slot->GetFreeMemory()};
    case RequestKind::kExportBlock:
    case RequestKind::kImportBlock:
      self.ReportUnsupported(
          "it shares device memory between processes, which the cpu backend cannot");
      return kRejectedResponse;
    case RequestKind::kCreateQueue:
      if (const std::optional<uint32_t> queue_id = self.executor.CreateQueue()) {
        self.is_masked[*queue_id] = false;
        return {ResponseStatus::kOk, *queue_id};
      }
      return kRejectedResponse;
    case RequestKind::kDestroyQueue:
      self.executor.DestroyQueue(static_cast<uint32_t>(request.value));
      return kSuccessResponse;
    case RequestKind::kSetCuMask:
      self.is_masked[request.value] =
          std::cmp_less(request.mask.count(), self.shared_state.gpus[0].cu_count);
      return kSuccessResponse;
    case RequestKind::kSetPriority:
      if (request.priority != Priority::kNormal) {
        self.slot->AppendMessage(cpu::MessageKind::kUnsupported, "the priority of a queue");
      }
      return kSuccessResponse;
    case RequestKind::kRegisterKernel:
      return {ResponseStatus::kOk, GetKernelId(request.text)};
    case RequestKind::kReportUnsupported:
      self.slot->AppendMessage(cpu::MessageKind::kUnsupported, request.text);
      return kSuccessResponse;
    case RequestKind::kReportWarning:
      self.slot->AppendMessage(cpu::MessageKind::kWarning, request.text);
      return kSuccessResponse;
    // Only fakes/channel/client.cc issues these.
    case RequestKind::kAttach:
    case RequestKind::kSyncClock:
    case RequestKind::kWait:
    case RequestKind::kGetInjectedStatus:
      break;
  }
  return kRejectedResponse;
}

Response SendRequest(RequestKind kind, std::string_view text) {
  Request request{.kind = kind};
  text.copy(request.text, kMaxNameLength);
  return SendRequest(request);
}

}  // namespace quotarig::channel
