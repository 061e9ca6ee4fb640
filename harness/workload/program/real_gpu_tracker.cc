#include "harness/workload/program/real_gpu_tracker.h"

#include <algorithm>

#include "base/check.h"

namespace quotarig::workload {
namespace {

using EntryKind = GpuActivityEntry::Kind;

enum class MemoryEffect { kNone, kAllocates, kAllocatesWholeMib, kFrees, kUntracked };

MemoryEffect GetMemoryEffect(scenario::RuntimeFunction call) {
  using enum scenario::RuntimeFunction;
  switch (call) {
    case kMalloc:
    case kExtMallocWithFlags:
    case kHsaPoolAllocate:
    case kHsaMemoryAllocate:
    case kHsaHandleCreate:
      return MemoryEffect::kAllocates;
    case kMallocPitch:
    case kMemAllocPitch:
    case kMalloc3D:
    case kMallocArray:
    case kMalloc3DArray:
    case kArrayCreate:
    case kArray3DCreate:
    case kMallocMipmappedArray:
    case kMipmappedArrayCreate:
      return MemoryEffect::kAllocatesWholeMib;
    case kFree:
    case kHostFree:
    case kFreeArray:
    case kArrayDestroy:
    case kFreeMipmappedArray:
    case kMipmappedArrayDestroy:
    case kHsaPoolFree:
    case kHsaMemoryFree:
    case kHsaHandleRelease:
      return MemoryEffect::kFrees;
    // Managed pages migrate, pools retain freed memory, and mappings and importers extend a block's
    // lifetime.
    case kMallocManaged:
    case kMallocAsync:
    case kMallocFromPoolAsync:
    case kFreeAsync:
    case kGraphAddMemAllocNode:
    case kMemCreate:
    case kIpcGetMemHandle:
      return MemoryEffect::kUntracked;
    default:
      return MemoryEffect::kNone;
  }
}

}  // namespace

void StreamTracker::RecordLaunched(const LaunchRequest& request, uint64_t count) {
  if (in_flight_.empty()) interval_start_ = system_.Now();
  if (in_flight_.empty() || in_flight_.back().kernel != request.kernel ||
      in_flight_.back().time != request.time) {
    GpuActivityEntry& entry = in_flight_.emplace_back(entry_template_);
    entry.kernel = request.kernel;
    entry.time = request.time;
  }
  in_flight_.back().count += count;
}

void StreamTracker::RecordCompleted(uint64_t count) {
  const auto get_weight = [](const GpuActivityEntry& entry) {
    return static_cast<double>(entry.count) * static_cast<double>(entry.time.count() + 1);
  };
  std::vector<GpuActivityEntry> completed;
  double weight = 0;
  while (count > 0 && !in_flight_.empty()) {
    GpuActivityEntry& part = completed.emplace_back(in_flight_.front());
    part.count = std::min(part.count, count);
    weight += get_weight(part);
    count -= part.count;
    if ((in_flight_.front().count -= part.count) == 0) in_flight_.pop_front();
  }
  if (completed.empty()) return;
  const Instant start = interval_start_;
  const Duration span = system_.Now() - start;
  double cumulative_weight = 0;
  for (GpuActivityEntry& part : completed) {
    cumulative_weight += get_weight(part);
    part.from = interval_start_;
    part.to = interval_start_ =
        start + std::chrono::duration_cast<Duration>(span * (cumulative_weight / weight));
    activity_log_.Append(part);
  }
}

RealKernel RealGpuTracker::PrepareKernel(const HipApi& api, int gpu, const LaunchRequest& request) {
  const std::lock_guard lock(mutex_);
  const KernelConfig& kernel_config = activity_log_.kernel_config();
  const uint32_t index = GetLogGpuIndex(&api, gpu);
  const GpuKernelConfig& gpu_config = kernel_config.gpus[index];
  const LaunchShape shape =
      ComputeLaunchShape(request, kernel_config.memory_bounds[request.kernel], gpu_config.grid);
  const auto calibrations = kernel_config.calibrations.subspan(gpu_config.first_calibration,
                                                               gpu_config.calibration_count);
  const auto calibration =
      std::ranges::lower_bound(calibrations, shape, {}, &KernelCalibration::shape);
  QR_CHECK(calibration != calibrations.end() && calibration->shape == shape);

  KernelLauncher& launcher = *GetDevice(api, gpu).launcher;
  if (shape.memory_bound > 0 && launcher.buffer_size() == Bytes()) {
    launcher.AllocateBuffer(kernel_config.buffer_size);
    if (launcher.buffer_size() < kernel_config.buffer_size) {
      activity_log_.Append({EntryKind::kBufferReduced, index, launcher.buffer_size().count()});
    }
  }
  return {&launcher, shape.workgroups, calibration->ComputeRounds(request.time)};
}

StreamTracker RealGpuTracker::TrackStream(const HipApi& api, int gpu, hip::Stream stream) {
  const std::lock_guard lock(mutex_);
  const uint32_t index = GetLogGpuIndex(&api, gpu);
  Device& device = GetDevice(api, gpu);
  if (!device.streams.contains(stream)) {
    const uint32_t cus = activity_log_.kernel_config().gpus[index].grid.cu_count;
    for (const uint32_t cu_id : device.launcher->ProbeCuIds(stream, cus)) {
      activity_log_.Append({EntryKind::kCuVisited, index, cu_id});
    }
    device.streams[stream] = stream_count_++;
  }
  return {activity_log_,
          system_,
          {.kind = EntryKind::kKernels, .gpu = index, .stream = device.streams[stream]}};
}

RealGpuTracker::Device& RealGpuTracker::GetDevice(const HipApi& api, int gpu) {
  Device& device = devices_[gpu];
  if (!device.launcher) device.launcher.emplace(api, code_);
  return device;
}

void RealGpuTracker::RecordCall(const HipApi* api, int gpu, scenario::RuntimeFunction call,
                                const Block& block) {
  const MemoryEffect effect = GetMemoryEffect(call);
  if (effect == MemoryEffect::kNone || block.pointer == nullptr) return;
  if (effect == MemoryEffect::kUntracked)
    return activity_log_.Append({EntryKind::kUntrackedMemory});
  const std::lock_guard lock(mutex_);
  if (effect == MemoryEffect::kFrees) {
    if (const auto found = allocations_.find(block.pointer); found != allocations_.end())
      RecordFree(found);
    return;
  }
  const Bytes size = effect == MemoryEffect::kAllocates
                         ? block.size
                         : MiB((block.size + MiB(1) - Bytes(1)).whole_mib());
  // Another thread may have freed a block at this address without having logged it yet.
  if (allocations_.contains(block.pointer))
    return activity_log_.Append({EntryKind::kUntrackedMemory});
  const TrackedAllocation& allocation =
      allocations_[block.pointer] = {gpu, GetLogGpuIndex(api, gpu), size};
  activity_log_.Append(
      {EntryKind::kAllocated, allocation.log_gpu_index, size.count(), {}, system_.Now()});
}

void RealGpuTracker::HandleDeviceReset(int gpu) {
  const std::lock_guard lock(mutex_);
  devices_.erase(gpu);
  for (auto next = allocations_.begin(); next != allocations_.end();) {
    if (const auto block = next++; block->second.gpu == gpu) RecordFree(block);
  }
}

void RealGpuTracker::PrepareForExit() {
  const std::lock_guard lock(mutex_);
  // A wait can return before HIP's internal thread has processed the completion. HIP 6.3 crashes if
  // that thread wakes while the exit handlers run.
  if (!devices_.empty()) system_.Sleep(std::chrono::milliseconds(2));
  while (!allocations_.empty()) RecordFree(allocations_.begin());
}

void RealGpuTracker::RecordFree(std::map<void*, TrackedAllocation>::iterator block) {
  const TrackedAllocation& allocation = block->second;
  activity_log_.Append(
      {EntryKind::kFreed, allocation.log_gpu_index, allocation.size.count(), {}, system_.Now()});
  allocations_.erase(block);
}

// The process may have changed *_VISIBLE_DEVICES, so identify the GPU by its unique id.
uint32_t RealGpuTracker::GetLogGpuIndex(const HipApi* api, int gpu) {
  if (const auto known = log_gpu_indices_.find(gpu); known != log_gpu_indices_.end())
    return known->second;
  const std::span gpus = activity_log_.kernel_config().gpus;
  if (const uint64_t id = api != nullptr ? QueryUniqueId(*api, gpu) : 0) {
    const auto found = std::ranges::find(gpus, id, &GpuKernelConfig::unique_id);
    if (found != gpus.end())
      return log_gpu_indices_[gpu] = static_cast<uint32_t>(found - gpus.begin());
  }
  if (gpu >= std::ssize(gpus)) {
    throw std::runtime_error("HIP device " + std::to_string(gpu) +
                             " is not one of the scenario's GPUs");
  }
  return gpu;
}

}  // namespace quotarig::workload
