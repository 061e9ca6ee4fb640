#include "interposer/scheduler/pod_fitter.h"

#include <map>
#include <optional>
#include <utility>

namespace quotarig::scheduler {
namespace {

// A GPU's state including the containers of the pod that have been fitted so far.
struct TentativeGpuState {
  ResourceUsage allocated;
  CuAllocator cu_allocator;
};
using TentativeStates = std::map<int, TentativeGpuState>;

TentativeGpuState& GetTentativeState(const NodeView& node, int gpu, TentativeStates& states) {
  if (!states.contains(gpu))
    states.emplace(gpu, TentativeGpuState{node.allocated[gpu], node.cu_allocators[gpu]});
  return states.at(gpu);
}

// One mask that is free on all these GPUs; empty if there is none.
CuMask ChooseCommonMask(const NodeView& node, const std::vector<int>& gpus,
                        const ContainerRequest& request, TentativeStates& states) {
  TentativeGpuState merged = GetTentativeState(node, gpus.front(), states);
  for (const int gpu : gpus) {
    const TentativeGpuState& state = GetTentativeState(node, gpu, states);
    if (!merged.cu_allocator.MergeAllocations(state.cu_allocator)) return {};
    merged.allocated = ComputeElementwiseMax(merged.allocated, state.allocated);
  }
  return merged.cu_allocator.ChooseMask(node.gpus[gpus.front()].ComputeDemand(request),
                                        merged.allocated);
}

}  // namespace

bool PodFitter::TryFit(const NodeView& node, const PodRequest& pod, const Preferences& preferences,
                       FitQuality min_quality, Reasons& reasons) {
  if (!ChooseGpus(node, pod, preferences, min_quality, reasons)) return false;
  if (ChooseCus(node, pod)) return true;
  reasons.Add(Reason::kCardInsufficientCore);
  return false;
}

bool PodFitter::ChooseGpus(NodeView node, const PodRequest& pod, const Preferences& preferences,
                           FitQuality min_quality, Reasons& reasons) {
  const NodeView initial_node = node;
  if (gpus_.size() < pod.containers.size()) gpus_.resize(pod.containers.size());
  for (size_t i = 0; i < pod.containers.size(); ++i) {
    const ContainerRequest& request = pod.containers[i];
    if (!FitContainer(node, request, preferences, min_quality, gpus_[i], reasons)) return false;
    if (request.init) continue;
    if (node.allocated.data() == initial_node.allocated.data()) {
      usage_with_apps_.assign(initial_node.allocated.begin(), initial_node.allocated.end());
      node.allocated = usage_with_apps_;
    }
    for (const int gpu : gpus_[i]) usage_with_apps_[gpu] += node.gpus[gpu].ComputeDemand(request);
  }
  return true;
}

bool PodFitter::ChooseCus(const NodeView& node, const PodRequest& pod) {
  Slices slices(pod.containers.size());
  TentativeStates app_states;
  for (size_t i = 0; i < pod.containers.size(); ++i) {
    const ContainerRequest& request = pod.containers[i];
    TentativeStates init_states = request.init ? app_states : TentativeStates();
    TentativeStates& states = request.init ? init_states : app_states;
    std::optional<CuMask> common_mask;
    if (gpus_[i].size() > 1 && node.gpus[0].counts_cus && request.cores) {
      common_mask = ChooseCommonMask(node, gpus_[i], request, states);
    }
    for (const int gpu : gpus_[i]) {
      TentativeGpuState& state = GetTentativeState(node, gpu, states);
      const ResourceUsage demand = node.gpus[gpu].ComputeDemand(request);
      const CuMask mask =
          common_mask ? *common_mask : state.cu_allocator.ChooseMask(demand, state.allocated);
      if (mask.empty()) return false;
      slices[i].push_back({gpu, MiB(demand.memory_mib), mask.count(), mask});
      state.allocated += demand;
      state.cu_allocator.Allocate(mask);
    }
  }
  slices_ = std::move(slices);
  return true;
}

}  // namespace quotarig::scheduler
