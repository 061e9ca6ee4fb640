#include "harness/workload/program/runtime.h"

#include <algorithm>
#include <utility>

#include "abi/timed_kernels.h"

namespace quotarig::workload {
namespace {

hip::Stream CreateStream(const HipApi& api, const scenario::StreamOptions& kind) {
  if (!kind.cu_mask.empty()) {
    return api.hipExtStreamCreateWithCUMask.CallForResult(
        static_cast<uint32_t>(kind.cu_mask.size()), kind.cu_mask.data());
  }
  if (kind.priority.value_or(scenario::Priority::kNormal) == scenario::Priority::kNormal) {
    return api.hipStreamCreateWithFlags.CallForResult(hip::kStreamNonBlocking);
  }
  int greatest = 0;
  const int least = api.hipDeviceGetStreamPriorityRange.CallForResult(&greatest);
  return api.hipStreamCreateWithPriority.CallForResult(
      hip::kStreamNonBlocking, kind.priority == scenario::Priority::kHigh ? greatest : least);
}

}  // namespace

HipResourceCache::HipResourceCache(System& system, std::vector<int> kernels)
    : system_(system), kernels_(std::move(kernels)) {
  if (const GpuActivityLog* activity_log = system.activity_log())
    gpu_tracker_.emplace(*activity_log, system);
}

const HipApi& HipResourceCache::GetApi() {
  const std::lock_guard lock(mutex_);
  if (!api_) api_ = system_.LoadHip();
  return *api_;
}

int HipResourceCache::AcquireThreadSlot() {
  const std::lock_guard lock(mutex_);
  int thread_slot = 0;
  while (!used_thread_slots_.insert(thread_slot).second) ++thread_slot;
  return thread_slot;
}

void HipResourceCache::ReleaseThreadSlot(int thread_slot) {
  const std::lock_guard lock(mutex_);
  used_thread_slots_.erase(thread_slot);
}

hip::Function HipResourceCache::GetFunction(int gpu, int kernel) {
  const HipApi& api = GetApi();
  const std::lock_guard lock(mutex_);
  DeviceResources& resources = gpus_[gpu];
  if (resources.module == nullptr) resources.module = LoadModule(api, gpu);
  hip::Function& function = resources.functions[kernel];
  if (function == nullptr) {
    function = api.hipModuleGetFunction.CallForResult(resources.module,
                                                      abi::FormatKernelSymbol(kernel).c_str());
  }
  return function;
}

hip::Stream HipResourceCache::GetStream(int gpu, int thread_slot, const std::string& name,
                                        const scenario::StreamOptions& kind) {
  const HipApi& api = GetApi();
  const std::lock_guard lock(mutex_);
  DeviceResources& resources = gpus_[gpu];
  if (name.empty()) {
    std::vector<CachedStream>& slot_streams = resources.thread_streams[thread_slot];
    const auto found = std::ranges::find(slot_streams, kind, &CachedStream::kind);
    if (found != slot_streams.end()) return found->stream;
    slot_streams.push_back({kind, CreateStream(api, kind)});
    return slot_streams.back().stream;
  }
  if (!resources.named_streams.contains(name)) {
    resources.named_streams.emplace(name, CachedStream{kind, CreateStream(api, kind)});
  }
  const CachedStream& cached = resources.named_streams.at(name);
  if (kind != scenario::StreamOptions() && kind != cached.kind) {
    throw std::runtime_error("the stream \"" + name +
                             "\" was created with a different priority or CU mask");
  }
  return cached.stream;
}

EventPair HipResourceCache::GetEvents(int gpu, int thread_slot) {
  const HipApi& api = GetApi();
  const std::lock_guard lock(mutex_);
  EventPair& events = gpus_[gpu].events[thread_slot];
  for (hip::Event& event : events) {
    if (event == nullptr)
      event = api.hipEventCreateWithFlags.CallForResult(hip::kEventDisableTiming);
  }
  return events;
}

hip::GraphExec HipResourceCache::GetGraph(int gpu, int thread_slot, const void* source,
                                          uint64_t count,
                                          const std::function<hip::GraphExec()>& capture) {
  const std::lock_guard lock(mutex_);
  hip::GraphExec& graph = gpus_[gpu].graphs[{thread_slot, source, count}];
  if (graph == nullptr) graph = capture();
  return graph;
}

hip::MemPool HipResourceCache::GetPool(int gpu) {
  const HipApi& api = GetApi();
  const std::lock_guard lock(mutex_);
  hip::MemPool& pool = gpus_[gpu].pool;
  if (pool != nullptr) return pool;
  const hip::MemPoolProps properties{.allocType = hip::kMemAllocationPinned,
                                     .location = {hip::kMemLocationDevice, gpu}};
  pool = api.hipMemPoolCreate.CallForResult(&properties);
  uint64_t threshold = UINT64_MAX;
  api.hipMemPoolSetAttribute(pool, hip::PoolAttribute::kReleaseThreshold, &threshold);
  return pool;
}

void HipResourceCache::InvalidatePool(int gpu) {
  const std::lock_guard lock(mutex_);
  gpus_[gpu].pool = nullptr;
}

void HipResourceCache::HandleDeviceReset(int gpu) {
  if (gpu_tracker_) gpu_tracker_->HandleDeviceReset(gpu);
  const std::lock_guard lock(mutex_);
  gpus_.erase(gpu);
}

hip::Module HipResourceCache::LoadModule(const HipApi& api, int gpu) {
  const std::string gfx = QueryDevice(api, gpu).gfx;
  KernelCode& code = code_[gfx];
  if (code.empty()) code = MakeKernelCode(gfx, kernels_);
  return api.hipModuleLoadData.CallForResult(code.data());
}

HipThread::HipThread(HipResourceCache& runtime, const HipThread& parent) : HipThread(runtime) {
  default_device_ = parent.default_device_;
  // After a fork, a runtime may keep the parent's current device or reset it to 0.
  if (parent.current_device_ != 0) current_device_.reset();
}

int HipThread::ActivateDevice(std::optional<int> gpu) {
  const int requested = ResolveDevice(gpu);
  if (current_device_ != requested) SetDevice(requested);
  return requested;
}

hip::Stream HipThread::GetThreadStream(std::optional<int> gpu) {
  hip::Stream stream = runtime_.GetStream(ActivateDevice(gpu), thread_slot_);
  ActivateDevice(std::nullopt);
  return stream;
}

void HipThread::SetDefaultDevice(int gpu) {
  SetDevice(gpu);
  default_device_ = gpu;
}

void HipThread::SetDevice(int gpu) {
  runtime_.GetApi().hipSetDevice(gpu);
  current_device_ = gpu;
}

}  // namespace quotarig::workload
