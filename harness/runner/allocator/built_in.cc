#include <map>
#include <unordered_map>
#include <utility>

#include "harness/runner/allocator/allocator.h"
#include "harness/runner/allocator/requests.h"
#include "interposer/scheduler/cluster.h"

namespace quotarig::allocator {
namespace {

std::vector<scheduler::Node> MakeNodes(const scenario::Scenario& scenario) {
  const bool is_hami = GetPolicies(scenario.cluster).cu == scheduler::CuPolicy::kLowestFree;
  std::vector<scheduler::Node> nodes;
  for (const scenario::Node& node : scenario.nodes) {
    scheduler::Node& added = nodes.emplace_back(scheduler::Node{.overcommit = node.overcommit});
    for (const scenario::Gpu& gpu : node.gpus) {
      // HAMi is aware of WGPs (CU pairs) only if the device plugin registered them.
      const scheduler::Geometry geometry =
          is_hami ? scheduler::Geometry{gpu.cus, gpu.cus_per_wgp} : GetGeometry(gpu);
      added.devices.push_back({gpu.id, gpu.type, gpu.index, gpu.slots, MiB(gpu.memory_mib),
                               geometry, gpu.numa, gpu.healthy, gpu.xgmi_peers});
    }
  }
  return nodes;
}

class BuiltInAllocator final : public Allocator {
 public:
  explicit BuiltInAllocator(const scenario::Scenario& scenario)
      : scenario_(scenario), cluster_(MakeNodes(scenario), GetPolicies(scenario.cluster)) {
    std::map<scheduler::PodRequest, std::shared_ptr<EquivalenceClass>> pod_classes;
    for (const scenario::Pod& pod : scenario.pods) {
      const auto [pod_class, is_new] = pod_classes.try_emplace(MakePodRequest(pod));
      if (is_new) pod_class->second = std::make_shared<EquivalenceClass>(pod_class->first);
      pod_classes_.push_back(pod_class->second);
    }
  }

  std::variant<Placement, Reasons> PlacePod(int pod, Instant /*now*/) override {
    EquivalenceClass& pod_class = *pod_classes_[pod];
    if (pod_class.rejected_generation == generation_) return pod_class.reasons;
    auto result = cluster_.PlacePod(pod_class.pending_state);
    if (auto* placement = std::get_if<scheduler::Placement>(&result)) {
      RecordAllocation(pod, placement->id);
      return Placement{placement->node, std::move(placement->containers)};
    }
    const auto reasons = std::get<scheduler::Reasons>(result);
    const auto [names, is_new] = reason_names_.try_emplace(reasons.bits);
    if (is_new) names->second = reasons.GetSortedNames();
    pod_class.rejected_generation = generation_;
    return pod_class.reasons = &names->second;
  }

  void AdoptPod(int pod, const Placement& placement) override {
    RecordAllocation(pod, cluster_
                              .RestorePlacement(MakePodRequest(scenario_.pods[pod]), placement.node,
                                                placement.slices)
                              .id);
  }

  void RemovePod(int pod) override {
    pod_classes_[pod].reset();
    if (const auto entry = allocation_ids_.extract(pod)) {
      cluster_.Release(entry.mapped());
      ++generation_;
    }
  }

  void FinishInit(int pod) override {
    cluster_.FinishInit(allocation_ids_.at(pod));
    ++generation_;
  }

  void SetHealth(scenario::GpuId gpu, bool healthy) override {
    cluster_.SetHealth(gpu.node, gpu.gpu, healthy);
    ++generation_;
  }

 private:
  // Scheduling state shared by all pods with identical requests.
  struct EquivalenceClass {
    explicit EquivalenceClass(const scheduler::PodRequest& request) : pending_state(request) {}

    std::optional<uint64_t> rejected_generation;  // `generation_` at the last rejection
    Reasons reasons = nullptr;
    scheduler::PendingPodState pending_state;
  };

  void RecordAllocation(int pod, scheduler::AllocationId id) {
    pod_classes_[pod].reset();
    allocation_ids_[pod] = id;
    ++generation_;
  }

  const scenario::Scenario& scenario_;
  scheduler::Cluster cluster_;
  uint64_t generation_ = 0;
  std::vector<std::shared_ptr<EquivalenceClass>>
      pod_classes_;  // by pod; null once placed or removed
  std::map<int, scheduler::AllocationId> allocation_ids_;
  std::unordered_map<unsigned, std::vector<std::string>> reason_names_;
};

}  // namespace

std::unique_ptr<Allocator> MakeBuiltInAllocator(const scenario::Scenario& scenario) {
  return std::make_unique<BuiltInAllocator>(scenario);
}

}  // namespace quotarig::allocator
