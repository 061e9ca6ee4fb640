// Reads the allocation annotations that HAMi writes on scheduled pods.
#include <fmt/core.h>

#include <algorithm>

#include "abi/hami_annotations.h"
#include "harness/scenario/loader/kubernetes/workloads.h"

namespace quotarig::scenario {
namespace {

using hami::kAssignedNode;
using hami::kCusAllocated;
using hami::kDevicesAllocated;

CuMask SelectLowestCus(const CuMask& mask, int count) {
  CuMask lowest;
  for (int cu = 0; cu < CuMask::kCapacity && count > 0; ++cu) {
    if (!mask.Has(cu)) continue;
    lowest.Set(cu);
    --count;
  }
  return lowest;
}

// The annotation has the union of the containers' CU lists, so this splits it in HAMi's allocation
// order.
void DistributeCus(Pod& pod, int gpu, CuMask remaining) {
  std::vector<std::pair<bool, DeviceAssignment*>> assignments;
  for (Container& container : pod.containers) {
    for (DeviceAssignment& assignment : container.assignments) {
      if (assignment.gpu == gpu) assignments.emplace_back(container.init, &assignment);
    }
  }
  for (const auto& [init, assignment] : assignments) {
    assignment->cu_mask =
        assignments.size() == 1 ? remaining : SelectLowestCus(remaining, assignment->cus);
    if (!init) remaining = remaining.Without(assignment->cu_mask);
  }
}

int FindGpuIndex(const std::string& id, const Node& node, const Origin& origin) {
  const auto gpu = std::ranges::find(node.gpus, id, &Gpu::id);
  if (gpu == node.gpus.end()) {
    ThrowInputError(origin,
                    fmt::format("the pod's annotations allocate GPU {}, which node {} does not "
                                "have; set the key \"register\" of that [[node]]",
                                Quote(id), Quote(node.name)));
  }
  return static_cast<int>(gpu - node.gpus.begin());
}

void ReadBoundCus(const Origin& origin, const Node& node, Pod& pod) {
  const auto annotation = pod.annotations.find(kCusAllocated);
  if (annotation == pod.annotations.end()) return;
  const auto cus = hami::ParseAllocatedCus(annotation->second);
  if (!cus) {
    ThrowInputError(origin, fmt::format(R"({} must be JSON such as {{"id":"0-3,8"}}, not {})",
                                        kCusAllocated, Quote(annotation->second)));
  }
  for (const auto& [id, mask] : *cus) {
    const int gpu = FindGpuIndex(id, node, origin);
    if (!mask.Without(CuMask::FirstN(node.gpus[gpu].cus)).empty()) {
      ThrowInputError(origin,
                      fmt::format("{} names CUs that {} does not have", kCusAllocated, Quote(id)));
    }
    DistributeCus(pod, gpu, mask);
  }
}

}  // namespace

void ReadBinding(const Origin& origin, Pod& pod, const ScenarioBuilder& builder) {
  const auto annotation = pod.annotations.find(kDevicesAllocated);
  if (annotation == pod.annotations.end()) return;
  if (!pod.node && pod.annotations.contains(kAssignedNode)) {
    const DocumentNode name{origin, DocumentNode::Kind::kString, "",
                            pod.annotations.at(kAssignedNode)};
    pod.node = builder.nodes.Resolve(FieldValue(name, kAssignedNode));
  }
  if (!pod.node) {
    ThrowInputError(origin,
                    fmt::format("{} needs a nodeName or {}", kDevicesAllocated, kAssignedNode));
  }
  const auto devices = hami::ParseAllocatedDevices(annotation->second);
  if (!devices || devices->size() != pod.containers.size()) {
    ThrowInputError(
        origin, fmt::format(R"({} must have "id,type,MiB,CUs:" for each GPU and ";" for each of )"
                            "the pod's {} containers, not {}",
                            kDevicesAllocated, pod.containers.size(), Quote(annotation->second)));
  }
  const Node& node = builder.scenario.nodes[*pod.node];
  for (size_t i = 0; i < devices->size(); ++i) {
    std::vector<DeviceAssignment>& assignments = pod.containers[i].assignments;
    for (const hami::AllocatedDevice& device : (*devices)[i]) {
      const int gpu = FindGpuIndex(device.id, node, origin);
      if (std::ranges::count(assignments, gpu, &DeviceAssignment::gpu) > 0) {
        ThrowInputError(origin, fmt::format("{} lists GPU {} twice for one container",
                                            kDevicesAllocated, Quote(device.id)));
      }
      // Newer plugins write no CU list for a whole GPU.
      const bool is_whole = device.cus == node.gpus[gpu].cus;
      assignments.push_back(
          {gpu, device.memory_mib, device.cus, CuMask::FirstN(is_whole ? device.cus : 0)});
    }
  }
  ReadBoundCus(origin, node, pod);
  pod.is_bound = true;
}

}  // namespace quotarig::scenario
