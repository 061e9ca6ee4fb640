// API functions for device selection, configuration and contexts. A context is an alias of a
// device.
#include <algorithm>
#include <array>

#include "fakes/hip/device/device_limits.h"
#include "fakes/hip/graph/capture.h"
#include "fakes/hip/memory/memory.h"
#include "fakes/hip/memory/pools.h"
#include "fakes/hip/memory/virtual_memory.h"

namespace quotarig::fake_hip {
namespace {

constexpr unsigned kScheduleSpin = 0x1;
constexpr unsigned kScheduleFlags = 0x7;
constexpr unsigned kDeviceFlags = 0x1f;
constexpr size_t kMaxStackBytes = (128 << 10) - 16;
constexpr int kFourByteBanks = 1;

// Stored only so that the program can read them back.
struct DeviceSettings {
  std::atomic<unsigned> flags = kScheduleSpin;
  std::atomic<size_t> stack_bytes = 1 << 10;
  std::atomic<size_t> heap_bytes = 8 << 20;
};

DeviceSettings& GetDeviceSettings(const Device& device) {
  return fakes::GetForkInherited<std::array<DeviceSettings, kMaxDevices>>()[device.index];
}

// A fixed array needs no destructor, so it still works in exit handlers.
constinit thread_local const Device* context_stack[64];
constinit thread_local size_t context_depth = 0;

const Device* FindContextDevice(hip::Context context) {
  for (const Device& device : GetPlatform().devices) {
    if (ToAddress(&device) == ToAddress(context)) return &device;
  }
  return nullptr;
}

Status PushContext(const Device& device) {
  if (context_depth == std::size(context_stack))
    return ReportUnsupported("more than 64 nested contexts");
  context_stack[context_depth++] = &device;
  return kSuccess;
}

Status CheckEnumRange(int value, int end) { return CheckArgument(value >= 0 && value < end); }

// Selects the first device that meets the most criteria of `requested`.
template <typename Layout>
Status ChooseDevice(int* index, const Layout* requested) {
  if (requested == nullptr) return kErrorInvalidValue;
  const auto score = [&](const Device& device) {
    return (device.major >= requested->major) + (device.minor >= requested->minor) +
           (device.total_memory >= requested->totalGlobalMem) +
           (CountUsableMultiprocessors(device) >= requested->multiProcessorCount);
  };
  return WriteOutput(index, std::ranges::max_element(GetPlatform().devices, {}, score)->index);
}

}  // namespace

extern "C" {

Status hipInit(unsigned flags) {
  return RunApi<Precondition::kAnyDevice>([&] { return CheckArgument(flags == 0); });
}

Status hipDriverGetVersion(int* version) {
  return RunApi<Precondition::kNone>([&] { return WriteOutput(version, GetNodeVersion()); });
}

Status hipRuntimeGetVersion(int* version) {
  return RunApi<Precondition::kNone>([&] { return WriteOutput(version, GetNodeVersion()); });
}

Status hipGetDeviceCount(int* count) {
  WriteOptionalOutput(count, 0);
  return RunApi<Precondition::kAnyDevice>(
      [&] { return WriteOutput(count, static_cast<int>(GetPlatform().devices.size())); });
}

Status hipGetDevice(int* index) {
  return RunApi<Precondition::kAnyDevice>(
      [&] { return WriteOutput(index, GetCurrentDevice().index); });
}

Status hipSetDevice(int index) {
  return RunDeviceApi(index, [](const Device& device) {
    SetCurrentDevice(device);
    return kSuccess;
  });
}

Status hipDeviceGet(int* out, int index) {
  return RunDeviceApi(index, [&](const Device&) { return WriteOutput(out, index); });
}

Status hipChooseDevice(int* index, const hip::DevicePropertiesR0000* requested) {
  return RunApi([&] { return ChooseDevice(index, requested); });
}

Status hipChooseDeviceR0000(int* index, const hip::DevicePropertiesR0000* requested) {
  return RunApi([&] { return ChooseDevice(index, requested); });
}

Status hipChooseDeviceR0600(int* index, const hip::DevicePropertiesR0600* requested) {
  return RunApi([&] { return ChooseDevice(index, requested); });
}

Status hipGetDeviceFlags(unsigned* flags) {
  return RunApi([&] { return WriteOutput(flags, GetDeviceSettings(GetCurrentDevice()).flags); });
}

// The flags select spinning or sleeping waits, which take the same virtual time.
Status hipSetDeviceFlags(unsigned flags) {
  return RunApi([&] {
    const unsigned schedule = flags & kScheduleFlags;
    if ((flags & ~kDeviceFlags) != 0 || (schedule & (schedule - 1)) != 0) return kErrorInvalidValue;
    GetDeviceSettings(GetCurrentDevice()).flags = schedule;
    return kSuccess;
  });
}

Status hipDeviceGetLimit(size_t* value, hip::Limit limit) {
  return RunApi([&] {
    const DeviceSettings& settings = GetDeviceSettings(GetCurrentDevice());
    if (limit == hip::Limit::kStackSize) return WriteOutput(value, settings.stack_bytes);
    if (limit == hip::Limit::kMallocHeapSize) return WriteOutput(value, settings.heap_bytes);
    return value != nullptr && limit == hip::Limit::kPrintfFifoSize ? kErrorUnsupportedLimit
                                                                    : kErrorInvalidValue;
  });
}

Status hipDeviceSetLimit(hip::Limit limit, size_t value) {
  return RunApi([&] {
    DeviceSettings& settings = GetDeviceSettings(GetCurrentDevice());
    if (limit == hip::Limit::kStackSize && value <= kMaxStackBytes) {
      settings.stack_bytes = value;
    } else if (limit == hip::Limit::kMallocHeapSize && value < GetCurrentDevice().total_memory) {
      settings.heap_bytes = value;
    } else {
      return limit == hip::Limit::kPrintfFifoSize ? kErrorUnsupportedLimit : kErrorInvalidValue;
    }
    return kSuccess;
  });
}

// AMD GPUs have no cache or bank configuration, so HIP only validates the arguments.
Status hipDeviceGetCacheConfig(int* config) {
  return RunApi([&] { return WriteOutput(config, 0); });
}

Status hipDeviceSetCacheConfig(int config) {
  return RunApi(
      [&] { return IsRocmAtLeast(7) ? CheckEnumRange(config, kCacheConfigCount) : kSuccess; });
}

Status hipDeviceGetSharedMemConfig(int* config) {
  return RunApi([&] { return WriteOutput(config, kFourByteBanks); });
}

Status hipDeviceSetSharedMemConfig(int config) {
  return RunApi([&] { return CheckEnumRange(config, kBankSizeCount); });
}

Status hipCtxGetSharedMemConfig(int* config) {
  return RunApi([&] { return WriteOutput(config, kFourByteBanks); });
}

Status hipDeviceSynchronize() {
  return RunApi([] {
    HIP_TRY(RejectDuringAnyCapture(kErrorStreamCaptureUnsupported));
    return Synchronize(GetCurrentDevice());
  });
}

Status hipDeviceReset() {
  return RunApi([] {
    const Device& device = GetCurrentDevice();
    HIP_TRY(Synchronize(device));
    DestroyStreams(device);
    DestroyPools(device);
    FreeBlocks(device);
    ReleasePhysicalMemory(device);
    GetDeviceSettings(device).flags = kScheduleSpin;
    return kSuccess;
  });
}

// As in ROCm, creating or popping a context does not change the current device.
Status hipCtxCreate(hip::Context* context, unsigned flags, int index) {
  return RunApi([&] {
    const Device* device = FindDevice(index);
    if (device == nullptr) return kErrorInvalidValue;
    HIP_TRY(WriteHandle(context, device));
    GetDeviceSettings(*device).flags = flags;
    return PushContext(*device);
  });
}

Status hipCtxDestroy(hip::Context context) {
  return RunApi([&] {
    const Device* device = FindContextDevice(context);
    if (context_depth > 0 && context_stack[context_depth - 1] == device) --context_depth;
    return CheckArgument(device != nullptr);
  });
}

Status hipCtxPushCurrent(hip::Context context) {
  return RunApi<Precondition::kAnyDevice>([&] {
    const Device* device = FindContextDevice(context);
    if (device == nullptr) return kErrorInvalidContext;
    SetCurrentDevice(*device);
    return PushContext(*device);
  });
}

Status hipCtxPopCurrent(hip::Context* context) {
  return RunApi<Precondition::kAnyDevice>([&] {
    if (context_depth == 0) return kErrorInvalidContext;
    const Device* top = context_stack[--context_depth];
    return context == nullptr ? kSuccess : WriteHandle(context, top);
  });
}

Status hipCtxSetCurrent(hip::Context context) {
  return RunApi<Precondition::kAnyDevice>([&] {
    const Device* device = FindContextDevice(context);
    if (device == nullptr && context != nullptr) return kErrorInvalidContext;
    if (context_depth > 0) --context_depth;
    if (device == nullptr) return kSuccess;
    SetCurrentDevice(*device);
    return PushContext(*device);
  });
}

Status hipCtxGetCurrent(hip::Context* context) {
  return RunApi<Precondition::kAnyDevice>(
      [&] { return WriteHandle(context, &GetCurrentDevice()); });
}

Status hipCtxGetDevice(int* index) {
  return RunApi<Precondition::kAnyDevice>(
      [&] { return WriteOutput(index, GetCurrentDevice().index); });
}

Status hipDevicePrimaryCtxRetain(hip::Context* context, int index) {
  return RunDeviceApi(index, [&](const Device& device) { return WriteHandle(context, &device); });
}

Status hipDevicePrimaryCtxRelease(int index) {
  return RunDeviceApi(index, [](const Device&) { return kSuccess; });
}

Status hipDevicePrimaryCtxReset(int /*index*/) {
  return RunApi([] { return kSuccess; });
}

Status hipDevicePrimaryCtxSetFlags(int index, unsigned /*flags*/) {
  return RunDeviceApi(index, [](const Device&) { return kErrorContextAlreadyInUse; });
}

Status hipDevicePrimaryCtxGetState(int index, unsigned* flags, int* active) {
  return RunDeviceApi(index, [&](const Device& device) {
    WriteOptionalOutput(flags, 0);
    WriteOptionalOutput(active, HasAllocated(device) || Scheduler::ForDevice(device).HasStreams());
    return kSuccess;
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
