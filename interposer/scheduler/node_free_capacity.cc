#include "interposer/scheduler/node_free_capacity.h"

#include <algorithm>

namespace quotarig::scheduler {

NodeFreeCapacity::NodeFreeCapacity(const NodeView& node)
    : gpu_count_(static_cast<int>(node.gpus.size())) {
  const auto is_identical = [&node](const SchedulableGpu& schedulable_gpu) {
    const Device& first = node.gpus[0].device;
    return schedulable_gpu.is_amd && schedulable_gpu.device.geometry == first.geometry &&
           schedulable_gpu.device.memory == first.memory;
  };
  if (node.gpus.empty() || !std::ranges::all_of(node.gpus, is_identical)) return;
  representative_gpu_ = node.gpus.data();
  for (int gpu = 0; gpu < gpu_count_; ++gpu) {
    ResourceUsage remaining = node.gpus[gpu].capacity;
    remaining -= node.allocated[gpu];
    if (!node.gpus[gpu].device.healthy) {
      unconditional_reasons_.Add(Reason::kCardNotHealth);
    } else if (remaining.slots <= 0) {
      unconditional_reasons_.Add(Reason::kCardTimeSlicingExhausted);
    } else {
      // FitQuality::kNoFit does not depend on the demand.
      const bool is_exhausted =
          node.cu_allocators[gpu].EvaluateFit({}, node.allocated[gpu]) == FitQuality::kNoFit;
      free_resources_.push_back(
          {remaining.memory_mib,
           is_exhausted
               ? 0
               : std::min<int64_t>(remaining.cus, representative_gpu_->device.geometry.cus)});
    }
  }
}

Reasons NodeFreeCapacity::GetRejectionReasons(const ContainerRequest& request) const {
  if (representative_gpu_ == nullptr || request.gpus > gpu_count_) return {};
  const ResourceUsage demand = representative_gpu_->ComputeDemand(request);
  int with_memory = 0;
  int with_both = 0;
  for (const FreeResources& free : free_resources_) {
    const auto has_memory = static_cast<int>(free.memory_mib >= demand.memory_mib);
    with_memory += has_memory;
    with_both += has_memory & static_cast<int>(free.cus >= demand.cus);
  }
  if (with_both >= request.gpus) return {};
  Reasons reasons = unconditional_reasons_;
  if (with_memory < std::ssize(free_resources_)) reasons.Add(Reason::kCardInsufficientMemory);
  if (with_both < with_memory) reasons.Add(Reason::kCardInsufficientCore);
  if (with_both > 0) reasons.Add(Reason::kAllocatedCardsInsufficientRequest);
  return reasons;
}

}  // namespace quotarig::scheduler
