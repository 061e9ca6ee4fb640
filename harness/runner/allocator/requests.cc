#include "harness/runner/allocator/requests.h"

#include <algorithm>

#include "sim/device_profile.h"

namespace quotarig::allocator {

scheduler::Policies GetPolicies(const scenario::Cluster& cluster) {
  return {cluster.node_policy, cluster.gpu_policy,
          cluster.cu_policy == "balanced" ? scheduler::CuPolicy::kBalanced
                                          : scheduler::CuPolicy::kLowestFree,
          cluster.counts_cus};
}

scheduler::PodRequest MakePodRequest(const scenario::Pod& pod) {
  scheduler::PodRequest request{
      .annotations = pod.annotations, .node = pod.node, .is_pinned = pod.is_pinned};
  for (const scenario::Container& container : pod.containers) {
    const scenario::Limits& limits = container.limits;
    request.containers.push_back({container.init, limits.gpus, limits.memory_mib, limits.cores,
                                  limits.memory_percent, container.privileged});
  }
  return request;
}

scheduler::Geometry GetGeometry(const scenario::Gpu& gpu) {
  if (!gpu.profile) return {gpu.cus, gpu.cus_per_wgp};
  return {gpu.cus, std::max(gpu.cus_per_wgp, gpu.profile->cus_per_wgp), gpu.profile->xcd_count,
          gpu.profile->engines_per_xcd, gpu.larger_engines_come_first};
}

}  // namespace quotarig::allocator
