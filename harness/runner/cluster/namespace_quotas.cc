#include "harness/runner/cluster/namespace_quotas.h"

#include <algorithm>
#include <limits>

#include "harness/runner/allocator/requests.h"
#include "interposer/scheduler/admission.h"
#include "interposer/scheduler/fit.h"

namespace quotarig::runner {
namespace {

using QuotaResource = scenario::QuotaLimit::Resource;

// 0 if the scenario has no GPU.
int GetMinGpuMemoryMib(const scenario::Scenario& scenario) {
  int min_mib = 0;
  for (const scenario::Node& node : scenario.nodes) {
    for (const scenario::Gpu& gpu : node.gpus) {
      if (min_mib == 0 || gpu.memory_mib < min_mib) min_mib = gpu.memory_mib;
    }
  }
  return min_mib;
}

// A request for a percentage or a whole GPU counts as that part of `gpu_memory_mib`.
int64_t ComputeRequestedAmount(const scheduler::PodRequest& pod, QuotaResource resource,
                               int gpu_memory_mib) {
  if (resource == QuotaResource::kPods) return 1;
  if (resource == QuotaResource::kAllocatedCores) return scheduler::ComputeQuotaUsage(pod).cores;
  return scheduler::ComputePeakAmount(pod, [&](size_t index) -> int64_t {
    const scheduler::ContainerRequest& container = pod.containers[index];
    switch (resource) {
      case QuotaResource::kGpus:
        return container.gpus;
      case QuotaResource::kRequestedMemory:
        return container.memory_mib.value_or(0);
      case QuotaResource::kRequestedMemoryPercent:
        return container.memory_percent.value_or(0);
      case QuotaResource::kRequestedCores:
        return container.cores.value_or(0);
      default:
        // The cap exceeds every limit and keeps the sum over containers from overflowing.
        return std::min(container.gpus * scheduler::ComputeMemoryDemand(container, gpu_memory_mib),
                        int64_t{std::numeric_limits<int>::max()} + 1);
    }
  });
}

}  // namespace

NamespaceQuotas::NamespaceQuotas(const scenario::Scenario& scenario)
    : scenario_(scenario), requested_amounts_(scenario.pods.size()) {
  const int gpu_memory_mib = GetMinGpuMemoryMib(scenario);
  for (size_t pod = 0; pod < scenario.pods.size(); ++pod) {
    for (const scenario::QuotaLimit& quota : scenario.pods[pod].quota_limits) {
      if (quota.id >= std::ssize(usage_)) usage_.resize(quota.id + 1);
      requested_amounts_[pod].push_back(ComputeRequestedAmount(
          allocator::MakePodRequest(scenario.pods[pod]), quota.resource, gpu_memory_mib));
    }
  }
}

bool NamespaceQuotas::HasCapacityFor(int pod) const {
  const std::vector<scenario::QuotaLimit>& quotas = scenario_.pods[pod].quota_limits;
  for (size_t i = 0; i < quotas.size(); ++i) {
    const int64_t amount = requested_amounts_[pod][i];
    if (amount > 0 && usage_[quotas[i].id] + amount > quotas[i].limit) return false;
  }
  return true;
}

void NamespaceQuotas::ChargePod(int pod, const scheduler::Slices& slices, bool init_finished) {
  const std::vector<scenario::QuotaLimit>& quotas = scenario_.pods[pod].quota_limits;
  if (quotas.empty()) return;
  UnchargePod(pod);
  const scheduler::QuotaUsage allocated = scheduler::ComputeQuotaUsage(
      allocator::MakePodRequest(scenario_.pods[pod]), slices, init_finished);
  std::vector<int64_t>& amounts = charged_amounts_[pod] = requested_amounts_[pod];
  for (size_t i = 0; i < quotas.size(); ++i) {
    if (quotas[i].resource == QuotaResource::kAllocatedMemory) amounts[i] = allocated.memory_mib;
    if (quotas[i].resource == QuotaResource::kAllocatedCores) amounts[i] = allocated.cores;
    usage_[quotas[i].id] += amounts[i];
  }
}

void NamespaceQuotas::UnchargePod(int pod) {
  const auto charged = charged_amounts_.extract(pod);
  if (!charged) return;
  const std::vector<scenario::QuotaLimit>& quotas = scenario_.pods[pod].quota_limits;
  for (size_t i = 0; i < quotas.size(); ++i) usage_[quotas[i].id] -= charged.mapped()[i];
}

}  // namespace quotarig::runner
