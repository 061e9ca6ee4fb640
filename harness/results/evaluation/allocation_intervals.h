// The time intervals of each GPU's allocations, and their effective CUs.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "base/cu_mask.h"
#include "base/time.h"
#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::results {

class RunIndex;

// One container's allocation on one GPU during [`from`, `to`).
struct AllocationInterval {
  int pod = 0;
  const run_log::Allocation* allocation = nullptr;
  Instant from;
  Instant to;  // kInfiniteTime if the run ended first
  // The CUs that its kernels could run on or, if it ran none, that its mask would enable.
  CuMask cus;
  CuMask shared_cus;  // the subset of `cus` that another pod had at the same time

  bool Contains(Instant time) const { return from <= time && time < to; }
};

class AllocationIntervals {
 public:
  AllocationIntervals() = default;
  explicit AllocationIntervals(const RunIndex& run);
  AllocationIntervals(AllocationIntervals&&) = default;
  AllocationIntervals& operator=(AllocationIntervals&&) = default;

  // Each GPU's intervals are sorted by `from`, then by pod, then by container.
  const std::map<run_log::GpuId, std::vector<AllocationInterval>>& by_gpu() const {
    return by_gpu_;
  }
  std::span<const AllocationInterval> GetByGpu(run_log::GpuId gpu) const;
  const AllocationInterval& GetByAllocation(const run_log::Allocation& allocation) const {
    return *by_allocation_.at(&allocation);
  }

 private:
  std::map<run_log::GpuId, std::vector<AllocationInterval>> by_gpu_;
  std::map<const run_log::Allocation*, const AllocationInterval*> by_allocation_;
};

// Calls visit(earlier, later, common_cus) for each pair of intervals of different pods that overlap
// in time and in CUs. REQUIRES: `intervals` is sorted by `from`.
template <typename Visit>
void ForEachOverlap(std::span<const AllocationInterval> intervals, Visit visit) {
  std::vector<const AllocationInterval*> active;
  for (const AllocationInterval& later : intervals) {
    if (!later.Contains(later.from)) continue;
    std::erase_if(active,
                  [&](const AllocationInterval* entry) { return !entry->Contains(later.from); });
    for (const AllocationInterval* earlier : active) {
      const CuMask cus = earlier->cus & later.cus;
      if (earlier->pod != later.pod && !cus.empty()) visit(*earlier, later, cus);
    }
    active.push_back(&later);
  }
}

// Whether the pod's containers get the CU masks of their allocations.
inline bool UsesCuMask(const scenario::Pod& pod) {
  return pod.compute == scenario::ComputeMode::kMask || pod.cus;
}

// Whether the mask has one CU of a workgroup processor without the other. ROCm ignores such a mask.
bool SplitsWorkgroupProcessor(const scenario::Gpu& gpu, const CuMask& mask);

}  // namespace quotarig::results
