#include "interposer/scheduler/admission.h"

#include <algorithm>
#include <limits>

#include "interposer/scheduler/preferences.h"

namespace quotarig::scheduler {
namespace {

std::optional<AdmissionError> CheckLimits(const ContainerRequest& request, bool counts_cus) {
  struct Limit {
    const char* name;
    std::optional<int> value;
    int min_value;
    int max_value;
  };
  constexpr int kNoMaximum = std::numeric_limits<int>::max();
  if (request.gpus == 0) return std::nullopt;
  for (const auto& [name, value, min_value, max_value] :
       {Limit{"amd.com/gpu", request.gpus, 0, kNoMaximum},
        Limit{"amd.com/gpumem", request.memory_mib, 0, kNoMaximum},
        Limit{"amd.com/gpumem-percentage", request.memory_percent, 0, 100},
        Limit{"amd.com/gpucores", request.cores, 1, counts_cus ? CuMask::kCapacity : 100}}) {
    if (!value || (*value >= min_value && *value <= max_value)) continue;
    return AdmissionError{Reason::kInvalidLimits, std::string(name) + " must be from " +
                                                      std::to_string(min_value) + " to " +
                                                      std::to_string(max_value) + ", not " +
                                                      std::to_string(*value)};
  }
  return std::nullopt;
}

bool RequestsGpu(const ContainerRequest& request) {
  return request.gpus != 0 || request.memory_mib || request.cores || request.memory_percent;
}

template <typename GetContainerUsage>
QuotaUsage ComputePeakUsage(const PodRequest& pod, GetContainerUsage get_usage) {
  return {ComputePeakAmount(pod, [&](size_t i) { return get_usage(i).memory_mib; }),
          ComputePeakAmount(pod, [&](size_t i) { return get_usage(i).cores; })};
}

}  // namespace

std::optional<AdmissionError> CheckAdmission(const PodRequest& pod, const Policies& policies) {
  if (pod.containers.empty())
    return AdmissionError{Reason::kInvalidLimits, "the pod has no container"};
  for (const ContainerRequest& request : pod.containers) {
    if (std::optional<AdmissionError> error = CheckLimits(request, policies.counts_cus))
      return error;
  }
  if (std::ranges::any_of(pod.containers, RequestsGpu)) {
    if (std::ranges::any_of(pod.containers, &ContainerRequest::privileged)) {
      return AdmissionError{Reason::kPrivilegedContainer,
                            "a pod that asks for a GPU cannot have a privileged container"};
    }
    if (pod.node && !pod.is_pinned) {
      return AdmissionError{
          Reason::kNodeAlreadyAssigned,
          "a pod that asks for a GPU cannot have a nodeName, which bypasses the scheduler"};
    }
  }
  if (ReadPreferences(pod, policies)) return std::nullopt;
  return AdmissionError{
      Reason::kInvalidScoringWeights,
      "hami.io/device-scoring-weights must be like slot=1,core=1,memory=3: all three, as "
      "whole numbers that are not all 0"};
}

QuotaUsage ComputeQuotaUsage(const PodRequest& pod) {
  return ComputePeakUsage(pod, [&pod](size_t i) {
    const ContainerRequest& request = pod.containers[i];
    // No node has more, and the sum of many containers must not overflow.
    const int64_t gpus = std::min(request.gpus, 1 << 12);
    return QuotaUsage{gpus * request.memory_mib.value_or(0), gpus * request.cores.value_or(100)};
  });
}

QuotaUsage ComputeQuotaUsage(const PodRequest& pod, const Slices& slices, bool is_init_finished) {
  return ComputePeakUsage(pod, [&](size_t i) {
    QuotaUsage usage;
    if (is_init_finished && pod.containers[i].init) return usage;
    for (const Slice& slice : slices[i]) {
      usage.memory_mib += static_cast<int64_t>(slice.memory.whole_mib());
      usage.cores += slice.cus;
    }
    return usage;
  });
}

bool ResourceQuota::Allows(const QuotaUsage& used, const QuotaUsage& additional) const {
  if (additional.cores == 0) return true;  // it has no GPU
  return (!memory_mib || used.memory_mib + additional.memory_mib <= *memory_mib) &&
         (!cores || used.cores + additional.cores <= *cores);
}

}  // namespace quotarig::scheduler
