// Places pods as HAMi's scheduler and AMD device plugin do, and tracks their allocations.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "interposer/scheduler/node_free_capacity.h"
#include "interposer/scheduler/pod_fitter.h"
#include "interposer/scheduler/reasons.h"
#include "interposer/scheduler/request.h"

namespace quotarig::scheduler {

// A pod request with its cached rejections by node, so that a retry evaluates only the nodes that
// have changed. Pods with equal requests can share one. Use it with only one Cluster.
class PendingPodState {
 public:
  explicit PendingPodState(PodRequest pod) : pod_(std::move(pod)) {}

 private:
  friend class Cluster;

  // Empty `reasons` mean that `node` is still a candidate.
  void SetNodeReasons(int node, Reasons reasons);

  uint64_t observed_change_count_ = 0;
  std::vector<int> candidate_nodes_;  // the nodes not known to reject the pod
  Reasons reasons_;                   // the union over all other nodes
  std::array<int, kReasonNames.size()> node_counts_by_reason_{};
  std::optional<ContainerRequest> first_gpu_request_;  // set if NodeFreeCapacity applies
  std::vector<Reasons> reasons_by_node_;               // empty for a candidate
  std::optional<Preferences> preferences_;             // set once the pod is admitted
  PodRequest pod_;
};

class Cluster {
 public:
  explicit Cluster(const std::vector<Node>& nodes, Policies policies = {});
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  // Allocates the pod on the best node that fits it; ties go to the lowest index. A pod that
  // requests no GPU fits every node and allocates nothing. On failure, changes nothing and returns
  // the union of all nodes' reasons, or the reason of CheckAdmission(). The balanced policy uses a
  // GPU with FitQuality::kDegraded only if no node offers kFull.
  std::variant<Placement, Reasons> PlacePod(PendingPodState& pending);
  std::variant<Placement, Reasons> PlacePod(const PodRequest& pod);

  // Allocates the `slices` that `pod` already has without checking capacity, as the scheduler does
  // when it restarts. REQUIRES: `node` has those devices.
  Placement RestorePlacement(const PodRequest& pod, int node, const Slices& slices);

  // Releases the resources that only the pod's init containers needed. Idempotent.
  // REQUIRES: `id` was placed and not released.
  void FinishInit(AllocationId id);

  // REQUIRES: `id` was placed and not released.
  void Release(AllocationId id);

  // An unhealthy GPU keeps its allocations and receives no new ones.
  void SetHealth(int node, int gpu, bool healthy);

 private:
  // The vectors are parallel.
  struct NodeState {
    std::vector<SchedulableGpu> gpus;
    std::vector<ResourceUsage> allocated;
    std::vector<CuAllocator> cu_allocators;

    NodeView view() const { return {gpus, allocated, cu_allocators}; }
  };

  // A pod's allocation on one GPU.
  struct DeviceAllocation {
    PodUsage<ResourceUsage> usage;  // `peak` is allocated; FinishInit lowers it to `after_init`
    std::vector<CuMask> app_masks;
    CuMask init_only_mask;
  };

  struct PodAllocation {
    int node = 0;
    std::map<int, DeviceAllocation> device_allocations;  // by index in Node::devices
  };

  std::optional<Reasons> RefreshCandidates(PendingPodState& pending) const;
  void ReevaluateNode(PendingPodState& pending, int node) const;
  Reasons PrefilterNode(const PendingPodState& pending, int node) const;
  std::optional<int> FindBestNode(PendingPodState& pending, FitQuality min_quality);
  bool FitsOnNode(PendingPodState& pending, int node, FitQuality min_quality);
  Placement Allocate(const PodRequest& pod, int node_index, const Slices& slices,
                     bool as_requested);
  void RecordNodeChange(int node);

  Policies policies_;
  std::map<Geometry, BalancedMaskPolicy> balanced_policies_;
  std::vector<NodeState> nodes_;
  std::vector<float> scores_;  // of the nodes
  std::vector<NodeFreeCapacity> free_capacities_;
  std::map<AllocationId, PodAllocation> allocations_;
  uint64_t placement_count_ = 0;
  // A ring buffer of recently changed nodes: change n is at index n modulo the size.
  std::vector<int> changed_nodes_;
  std::vector<uint64_t> last_change_;  // of each node
  uint64_t change_count_ = 0;
  PodFitter fitter_;
};

}  // namespace quotarig::scheduler
