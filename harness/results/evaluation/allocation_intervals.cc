#include "harness/results/evaluation/allocation_intervals.h"

#include <algorithm>

#include "harness/results/evaluation/run_index.h"
#include "sim/contention.h"

namespace quotarig::results {
namespace {

CuMask GetEffectiveCus(const RunIndex& run, int index, const run_log::Allocation& allocation) {
  CuMask used;
  for (const run_log::Process* process :
       run.GetProcesses({.pod = scenario::PodAddress{index, allocation.container}})) {
    const auto work = process->gpu_usage.find(allocation.gpu);
    if (work != process->gpu_usage.end()) used = used | work->second.cus;
  }
  if (!used.empty()) return used;

  const scenario::Pod& pod = run.scenario().pods[index];
  const scenario::Gpu& gpu = run.GetSpec(allocation.gpu);
  const bool is_masked = UsesCuMask(pod) && !allocation.cu_mask.empty() &&
                         !SplitsWorkgroupProcessor(gpu, allocation.cu_mask);
  return is_masked ? sim::ComputeOccupiedCus(*gpu.profile, allocation.cu_mask)
                   : CuMask::FirstN(gpu.cus);
}

}  // namespace

AllocationIntervals::AllocationIntervals(const RunIndex& run) {
  for (int index = 0; index < std::ssize(run.log().pods); ++index) {
    const run_log::Pod& pod = run.log().pods[index];
    for (const run_log::Allocation& allocation : pod.allocations) {
      by_gpu_[allocation.gpu].push_back(
          {index, &allocation, pod.started.value_or(kInfiniteTime),
           std::min(pod.ended.value_or(kInfiniteTime), allocation.released.value_or(kInfiniteTime)),
           GetEffectiveCus(run, index, allocation)});
    }
  }
  for (auto& on_gpu : by_gpu_) {
    std::vector<AllocationInterval>& all = on_gpu.second;
    std::ranges::stable_sort(all, {}, &AllocationInterval::from);
    for (const AllocationInterval& interval : all) by_allocation_[interval.allocation] = &interval;
    ForEachOverlap(all, [&all](const AllocationInterval& earlier, const AllocationInterval& later,
                               const CuMask& cus) {
      for (const AllocationInterval* entry : {&earlier, &later})
        all[entry - all.data()].shared_cus = entry->shared_cus | cus;
    });
  }
}

std::span<const AllocationInterval> AllocationIntervals::GetByGpu(run_log::GpuId gpu) const {
  const auto found = by_gpu_.find(gpu);
  return found == by_gpu_.end() ? std::span<const AllocationInterval>() : found->second;
}

bool SplitsWorkgroupProcessor(const scenario::Gpu& gpu, const CuMask& mask) {
  // Uses the profile's topology, regardless of what the device plugin registered.
  if (gpu.profile->cus_per_wgp != 2) return false;
  for (int cu = 0; cu < gpu.cus; cu += 2) {
    if (mask.Has(cu) != mask.Has(cu + 1)) return true;
  }
  return false;
}

}  // namespace quotarig::results
