// The checks of HAMi's admission webhook, and ResourceQuota accounting.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "interposer/scheduler/reasons.h"
#include "interposer/scheduler/request.h"
#include "interposer/scheduler/resource_usage.h"

namespace quotarig::scheduler {

struct AdmissionError {
  Reason reason;
  std::string message;
};

// Returns nullopt if `pod` is admitted. The result does not depend on the cluster's allocations.
std::optional<AdmissionError> CheckAdmission(const PodRequest& pod, const Policies& policies);

// The maximum over time of the sum of `get_amount(container_index)` for the running containers.
template <typename GetAmount>
int64_t ComputePeakAmount(const PodRequest& pod, GetAmount get_amount) {
  PodUsage<int64_t> usage;
  for (size_t i = 0; i < pod.containers.size(); ++i)
    usage.AddContainer(get_amount(i), pod.containers[i].init);
  return usage.peak;
}

// A pod's peak usage, which counts against a ResourceQuota. As in HAMi, `cores` is in percent for a
// request and in CUs for a placed pod.
struct QuotaUsage {
  int64_t memory_mib = 0;
  int64_t cores = 0;
};
QuotaUsage ComputeQuotaUsage(const PodRequest& pod);
QuotaUsage ComputeQuotaUsage(const PodRequest& pod, const Slices& slices, bool is_init_finished);

struct ResourceQuota {
  std::optional<int> memory_mib;
  std::optional<int> cores;

  bool Allows(const QuotaUsage& used, const QuotaUsage& additional) const;
};

}  // namespace quotarig::scheduler
