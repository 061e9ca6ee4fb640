#include "fakes/hsa/memory/copies.h"

#include <algorithm>
#include <bit>
#include <map>
#include <span>
#include <tuple>

#include "fakes/hsa/core/signals.h"
#include "fakes/hsa/memory/memory.h"

namespace quotarig::fake_hsa {
namespace {

using channel::kNoSignal;
using channel::SignalId;

// Each GPU has one copy engine (a device queue) per pair of endpoints. Blocking calls use separate
// engines, so that they never wait behind another copy's dependencies.
struct CopyEngines {
  std::mutex mutex;
  std::map<std::tuple<const Agent*, const Agent*, const Agent*, bool>, DeviceQueue> queues;
};

struct SubmitOptions {
  std::span<const hsa::Signal> wait_signals;
  SignalId completion;
  bool blocking = false;
};

Status SubmitToCopyEngine(const Agent& gpu, const TransferDescriptor& transfer,
                          const SubmitOptions& options) {
  const auto [from, to] = GetEndpoints(transfer);
  if (gpu.has_fault() || (to != nullptr && to->has_fault())) return Status::kError;
  CopyEngines& engines = fakes::GetPerProcess<CopyEngines>();
  const std::lock_guard lock(engines.mutex);
  const std::tuple key(&gpu, from, to, options.blocking);
  if (!engines.queues.contains(key)) {
    const std::optional<DeviceQueue> created = CreateDeviceQueue(gpu, channel::QueueKind::kCopy);
    if (!created) return Status::kOutOfResources;
    engines.queues[key] = *created;
  }
  const DeviceQueue& queue = engines.queues[key];
  for (hsa::Signal signal : options.wait_signals) {
    channel::SendCommand({.kind = channel::CommandKind::kBarrier,
                          .queue = queue.queue_id,
                          .dependencies = MakeZeroDependency(GetSignalId(signal))});
  }
  SubmitTransfer(queue, transfer, options.completion);
  return Status::kSuccess;
}

// Returns the GPU whose engine executes `transfer`, or null if it involves only host memory.
const Agent* SelectCopyGpu(const TransferDescriptor& transfer) {
  const auto [from, to] = GetEndpoints(transfer);
  return from != nullptr ? from : to;
}

Status StartCopy(const TransferDescriptor& transfer, hsa::Agent destination_agent,
                 hsa::Agent source_agent, uint32_t dependency_count,
                 const hsa::Signal* dependencies, hsa::Signal completion) {
  if (transfer.source == nullptr || !IsInBounds(transfer) ||
      (dependency_count > 0 && dependencies == nullptr)) {
    return Status::kInvalidArgument;
  }
  const Agent* to = FindAgent(destination_agent.handle);
  const Agent* from = FindAgent(source_agent.handle);
  if (to == nullptr || from == nullptr) return Status::kInvalidAgent;
  const std::span wait_signals(dependencies, dependency_count);
  if (GetSignalId(completion) == kNoSignal ||
      std::ranges::count(wait_signals, kNoSignal, GetSignalId) != 0) {
    return Status::kInvalidSignal;
  }
  if (transfer.empty()) return Status::kSuccess;  // as in ROCr, `completion` is unchanged
  const Agent* gpu = SelectCopyGpu(transfer);
  if (gpu == nullptr) gpu = from->is_gpu() ? from : to;
  if (!gpu->is_gpu())
    return ReportUnsupported("hsa_amd_memory_async_copy with no GPU on either side");
  return SubmitToCopyEngine(*gpu, transfer, {wait_signals, GetSignalId(completion)});
}

char* GetPitchedAddress(const hsa::PitchedPointer& memory, const hsa::Dim3& offset) {
  return static_cast<char*>(memory.base) + offset.x + offset.y * memory.pitch +
         offset.z * memory.slice;
}

// Applies ROCr's validation to the source or destination of a rectangular copy.
bool IsValidRect(const hsa::PitchedPointer* memory, const hsa::Dim3* offset,
                 const hsa::Dim3& range) {
  if (memory == nullptr || offset == nullptr || memory->base == nullptr) return false;
  const size_t rows = size_t{offset->y} + range.y;
  return (memory->pitch | memory->slice) % 4 == 0 && size_t{offset->x} + range.x <= memory->pitch &&
         (memory->slice == 0 ? range.z <= 1 : memory->pitch * rows <= memory->slice);
}

}  // namespace

Status TransferAndWait(const TransferDescriptor& transfer) {
  if (!IsInBounds(transfer)) return Status::kInvalidArgument;
  if (transfer.empty()) return Status::kSuccess;
  const Agent* gpu = SelectCopyGpu(transfer);
  if (gpu == nullptr) {
    TransferOnHost(transfer);
    return Status::kSuccess;
  }
  const SignalId completion = AllocateSignal(1);
  if (completion == kNoSignal) return Status::kOutOfResources;
  const Status status =
      SubmitToCopyEngine(*gpu, transfer, {.completion = completion, .blocking = true});
  if (status == Status::kSuccess) channel::WaitUntil(MakeZeroDependency(completion), kInfiniteTime);
  FreeSignal(completion);
  ApplyCompletedTransfers();
  return gpu->has_fault() ? Status::kError : status;
}

extern "C" {

Status hsa_amd_memory_async_copy(void* destination, hsa::Agent destination_agent,
                                 const void* source, hsa::Agent source_agent, size_t size,
                                 uint32_t dependency_count, const hsa::Signal* dependencies,
                                 hsa::Signal completion) {
  QUOTARIG_ENTER();
  return StartCopy({destination, source, size}, destination_agent, source_agent, dependency_count,
                   dependencies, completion);
}

// `engine` is only validated: the endpoints select the engine.
Status hsa_amd_memory_async_copy_on_engine(void* destination, hsa::Agent destination_agent,
                                           const void* source, hsa::Agent source_agent, size_t size,
                                           uint32_t dependency_count,
                                           const hsa::Signal* dependencies, hsa::Signal completion,
                                           uint32_t engine, bool /*force_engine*/) {
  QUOTARIG_ENTER();
  if (!std::has_single_bit(engine)) return Status::kInvalidArgument;
  return StartCopy({destination, source, size}, destination_agent, source_agent, dependency_count,
                   dependencies, completion);
}

Status hsa_amd_memory_copy_engine_status(hsa::Agent destination_agent, hsa::Agent source_agent,
                                         uint32_t* free_engines) {
  QUOTARIG_ENTER();
  const Agent* to = FindAgent(destination_agent.handle);
  const Agent* from = FindAgent(source_agent.handle);
  if (to == nullptr || from == nullptr || !(to->is_gpu() || from->is_gpu())) {
    return Status::kInvalidAgent;
  }
  if (free_engines == nullptr) return Status::kInvalidArgument;
  *free_engines = (1U << std::clamp((from->is_gpu() ? from : to)->gpu.copy_engines, 1U, 16U)) - 1;
  return Status::kSuccess;
}

Status hsa_amd_memory_async_copy_rect(const hsa::PitchedPointer* destination,
                                      const hsa::Dim3* destination_offset,
                                      const hsa::PitchedPointer* source,
                                      const hsa::Dim3* source_offset, const hsa::Dim3* range,
                                      hsa::Agent agent, hsa::CopyDirection direction,
                                      uint32_t dependency_count, const hsa::Signal* dependencies,
                                      hsa::Signal completion) {
  QUOTARIG_ENTER();
  if (range == nullptr || direction == hsa::CopyDirection::kHostToHost ||
      !IsValidRect(destination, destination_offset, *range) ||
      !IsValidRect(source, source_offset, *range)) {
    return Status::kInvalidArgument;
  }
  if (FindGpu(agent.handle) == nullptr) return Status::kInvalidAgent;
  const TransferDescriptor transfer{
      .destination = GetPitchedAddress(*destination, *destination_offset),
      .source = GetPitchedAddress(*source, *source_offset),
      .size = range->x,
      .rows = range->y,
      .slices = range->z,
      .destination_pitches = {destination->pitch, destination->slice},
      .source_pitches = {source->pitch, source->slice}};
  return StartCopy(transfer, agent, agent, dependency_count, dependencies, completion);
}

Status hsa_memory_copy(void* destination, const void* source, size_t size) {
  QUOTARIG_ENTER();
  return source == nullptr ? Status::kInvalidArgument
                           : TransferAndWait({destination, source, size});
}

Status hsa_amd_memory_fill(void* destination, uint32_t value, size_t count) {
  QUOTARIG_ENTER();
  if (destination == nullptr || ToAddress(destination) % sizeof value != 0 ||
      count > SIZE_MAX / sizeof value) {
    return Status::kInvalidArgument;
  }
  if (!FindBlock(destination)) return Status::kInvalidAllocation;
  return TransferAndWait({destination, nullptr, count * sizeof value,
                          *MakePattern(destination, &value, sizeof value)});
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
