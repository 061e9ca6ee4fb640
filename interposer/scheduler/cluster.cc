#include "interposer/scheduler/cluster.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/check.h"
#include "interposer/scheduler/admission.h"

namespace quotarig::scheduler {

void PendingPodState::SetNodeReasons(int node, Reasons reasons) {
  const unsigned previous_bits = std::exchange(reasons_by_node_[node], reasons).bits;
  for (unsigned changed = previous_bits ^ reasons.bits; changed != 0; changed &= changed - 1) {
    const int reason = std::countr_zero(changed);
    const int step = ((previous_bits >> reason) & 1) != 0 ? -1 : 1;
    const bool was_present = node_counts_by_reason_[reason] > 0;
    node_counts_by_reason_[reason] += step;
    if (was_present != (node_counts_by_reason_[reason] > 0))
      reasons_.bits ^= static_cast<uint16_t>(1U << reason);
  }
}

Cluster::Cluster(const std::vector<Node>& nodes, Policies policies)
    : policies_(std::move(policies)),
      scores_(nodes.size()),
      changed_nodes_(std::bit_ceil(nodes.size())),
      last_change_(nodes.size()) {
  nodes_.reserve(nodes.size());
  for (const Node& node : nodes) {
    QR_CHECK(node.overcommit >= 1);
    NodeState& state = nodes_.emplace_back();
    for (const Device& device : node.devices) {
      const Geometry& geometry = device.geometry;
      QR_CHECK(geometry.cus >= 0 && geometry.cus <= CuMask::kCapacity);
      QR_CHECK(geometry.cus_per_wgp > 0 && geometry.xcds > 0 && geometry.engines_per_xcd > 0);
      const BalancedMaskPolicy* balanced_policy =
          policies_.cu == CuPolicy::kBalanced
              ? &balanced_policies_.try_emplace(geometry, geometry).first->second
              : nullptr;
      const SchedulableGpu& schedulable_gpu =
          state.gpus.emplace_back(device, node.overcommit, policies_);
      state.allocated.emplace_back();
      state.cu_allocators.emplace_back(geometry, schedulable_gpu.capacity.cus, balanced_policy);
    }
    free_capacities_.emplace_back(state.view());
  }
}

std::variant<Placement, Reasons> Cluster::PlacePod(const PodRequest& pod) {
  PendingPodState pending(pod);
  return PlacePod(pending);
}

std::variant<Placement, Reasons> Cluster::PlacePod(PendingPodState& pending) {
  if (const std::optional<Reasons> admission_reasons = RefreshCandidates(pending))
    return *admission_reasons;
  if (pending.candidate_nodes_.empty()) return pending.reasons_;
  std::optional<int> node = FindBestNode(pending, FitQuality::kDegraded);
  if (!node) return pending.reasons_;
  if (policies_.cu == CuPolicy::kBalanced && !FitsOnNode(pending, *node, FitQuality::kFull)) {
    node = FindBestNode(pending, FitQuality::kFull).value_or(*node);
  }
  return Allocate(pending.pod_, *node, fitter_.slices(), true);
}

// Re-evaluates the nodes that have changed. Returns the reason if admission rejects the pod.
std::optional<Reasons> Cluster::RefreshCandidates(PendingPodState& pending) const {
  if (!pending.preferences_) {
    if (const std::optional<AdmissionError> error = CheckAdmission(pending.pod_, policies_)) {
      Reasons reasons;
      reasons.Add(error->reason);
      return reasons;
    }
    pending.preferences_ = ReadPreferences(pending.pod_, policies_);
    pending.reasons_by_node_.resize(nodes_.size());
    const PodRequest& pod = pending.pod_;
    const auto first = std::ranges::find_if(pod.containers, &ContainerRequest::gpus);
    if (first != pod.containers.end() &&
        NodeFreeCapacity::SupportsPreferences(*pending.preferences_)) {
      pending.first_gpu_request_ = *first;
    }
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      // An excluded node has no reasons, so ReevaluateNode() never makes it a candidate.
      if (pod.node.value_or(node) != node) continue;
      pending.SetNodeReasons(node, PrefilterNode(pending, node));
      if (pending.reasons_by_node_[node].bits == 0) pending.candidate_nodes_.push_back(node);
    }
  } else if (change_count_ - pending.observed_change_count_ > changed_nodes_.size()) {
    for (int node = 0; node < std::ssize(nodes_); ++node) ReevaluateNode(pending, node);
  } else {
    for (uint64_t change = pending.observed_change_count_; change < change_count_; ++change) {
      const int node = changed_nodes_[change & (changed_nodes_.size() - 1)];
      if (last_change_[node] == change) ReevaluateNode(pending, node);
    }
  }
  pending.observed_change_count_ = change_count_;
  return std::nullopt;
}

void Cluster::ReevaluateNode(PendingPodState& pending, int node) const {
  // With thousands of pending pods this entry misses the cache, so it is prefetched and read last.
  __builtin_prefetch(&pending.reasons_by_node_[node]);
  const Reasons reasons = PrefilterNode(pending, node);
  if (pending.reasons_by_node_[node].bits == 0) return;
  pending.SetNodeReasons(node, reasons);
  if (reasons.bits == 0) pending.candidate_nodes_.push_back(node);
}

Reasons Cluster::PrefilterNode(const PendingPodState& pending, int node) const {
  return pending.first_gpu_request_
             ? free_capacities_[node].GetRejectionReasons(*pending.first_gpu_request_)
             : Reasons();
}

// Tries the candidate nodes in score order, and removes those that reject the pod.
std::optional<int> Cluster::FindBestNode(PendingPodState& pending, FitQuality min_quality) {
  const bool spread = pending.preferences_->spread_nodes;
  const auto is_worse = [&](int a, int b) {
    return scores_[a] == scores_[b] ? a > b : (scores_[a] > scores_[b]) == spread;
  };
  std::vector<int>& candidates = pending.candidate_nodes_;
  std::optional<int> best;
  std::make_heap(candidates.begin(), candidates.end(), is_worse);
  for (auto end = candidates.end(); !best && end != candidates.begin(); --end) {
    std::pop_heap(candidates.begin(), end, is_worse);
    if (FitsOnNode(pending, end[-1], min_quality)) best = end[-1];
  }
  std::erase_if(candidates, [&](int node) { return pending.reasons_by_node_[node].bits != 0; });
  // Frees the vector, which had capacity for every node, since many pods may be pending.
  constexpr size_t kMaxRetainedCapacity = 64;
  if (candidates.empty() && candidates.capacity() > kMaxRetainedCapacity)
    candidates = std::vector<int>();
  return best;
}

bool Cluster::FitsOnNode(PendingPodState& pending, int node, FitQuality min_quality) {
  Reasons reasons;
  if (fitter_.TryFit(nodes_[node].view(), pending.pod_, *pending.preferences_, min_quality,
                     reasons)) {
    return true;
  }
  if (min_quality == FitQuality::kDegraded) pending.SetNodeReasons(node, reasons);
  return false;
}

Placement Cluster::RestorePlacement(const PodRequest& pod, int node, const Slices& slices) {
  return Allocate(pod, node, slices, false);
}

Placement Cluster::Allocate(const PodRequest& pod, int node_index, const Slices& slices,
                            bool as_requested) {
  NodeState& node = nodes_[node_index];
  const AllocationId id{placement_count_++};
  PodAllocation& pod_allocation = allocations_[id];
  pod_allocation.node = node_index;
  for (size_t i = 0; i < pod.containers.size(); ++i) {
    for (const Slice& slice : slices[i]) {
      const ResourceUsage usage =
          as_requested ? node.gpus[slice.device].ComputeDemand(pod.containers[i])
                       : ResourceUsage{1, slice.cus, static_cast<int64_t>(slice.memory.whole_mib()),
                                       slice.cus * 100L};
      DeviceAllocation& allocation = pod_allocation.device_allocations[slice.device];
      allocation.usage.AddContainer(usage, pod.containers[i].init);
      if (pod.containers[i].init) {
        allocation.init_only_mask = allocation.init_only_mask | slice.mask;
      } else {
        allocation.app_masks.push_back(slice.mask);
      }
    }
  }
  for (auto& [gpu, allocation] : pod_allocation.device_allocations) {
    node.allocated[gpu] += allocation.usage.peak;
    for (const CuMask& mask : allocation.app_masks) {
      node.cu_allocators[gpu].Allocate(mask);
      allocation.init_only_mask = allocation.init_only_mask.Without(mask);
    }
    node.cu_allocators[gpu].Allocate(allocation.init_only_mask);
  }
  RecordNodeChange(node_index);
  return {id, node_index, slices};
}

void Cluster::FinishInit(AllocationId id) {
  QR_CHECK(allocations_.contains(id));
  PodAllocation& pod_allocation = allocations_.at(id);
  NodeState& node = nodes_[pod_allocation.node];
  for (auto& [gpu, allocation] : pod_allocation.device_allocations) {
    node.allocated[gpu] -= std::exchange(allocation.usage.peak, allocation.usage.after_init);
    node.allocated[gpu] += allocation.usage.after_init;
    node.cu_allocators[gpu].Release(std::exchange(allocation.init_only_mask, {}));
  }
  RecordNodeChange(pod_allocation.node);
}

void Cluster::Release(AllocationId id) {
  FinishInit(id);
  const PodAllocation& pod_allocation = allocations_.at(id);
  NodeState& node = nodes_[pod_allocation.node];
  for (const auto& [gpu, allocation] : pod_allocation.device_allocations) {
    node.allocated[gpu] -= allocation.usage.after_init;
    for (const CuMask& mask : allocation.app_masks) node.cu_allocators[gpu].Release(mask);
  }
  RecordNodeChange(pod_allocation.node);
  allocations_.erase(id);
}

void Cluster::SetHealth(int node, int gpu, bool healthy) {
  nodes_[node].gpus[gpu].device.healthy = healthy;
  RecordNodeChange(node);
}

void Cluster::RecordNodeChange(int node) {
  ResourceUsage allocated;
  ResourceUsage capacity;
  for (const ResourceUsage& usage : nodes_[node].allocated) allocated += usage;
  for (const SchedulableGpu& schedulable_gpu : nodes_[node].gpus)
    capacity += schedulable_gpu.capacity;
  free_capacities_[node] = NodeFreeCapacity(nodes_[node].view());
  scores_[node] = ComputeScore(allocated, capacity);
  last_change_[node] = change_count_;
  changed_nodes_[change_count_++ & (changed_nodes_.size() - 1)] = node;
}

}  // namespace quotarig::scheduler
