#include "harness/results/evaluation/cu_metrics.h"

#include <algorithm>
#include <map>

#include "harness/results/evaluation/usage_metrics.h"

namespace quotarig::results {
namespace {

using CusByGpu = std::map<run_log::GpuId, CuMask>;

Measurement CountCus(const CusByGpu& masks) {
  double count = 0;
  for (const auto& [gpu, mask] : masks) count += mask.count();
  return {count};
}

CuMask GetSharedCusAt(const RunIndex& run, const AllocationInterval& interval, Instant time) {
  CuMask others;
  if (!interval.Contains(time)) return others;
  for (const AllocationInterval& other :
       run.allocation_intervals().GetByGpu(interval.allocation->gpu)) {
    if (other.pod != interval.pod && other.Contains(time)) others = others | other.cus;
  }
  return interval.cus & others;
}

bool WasNeverPlaced(const RunIndex& run, const Subject& subject) {
  return subject.pod && !run.log().pods[subject.pod->pod].node;
}

}  // namespace

double GetRequestedShare(const RunIndex& run, const AllocationInterval& interval,
                         double whole_gpu) {
  const scenario::Limits& limits =
      run.scenario().pods[interval.pod].containers[interval.allocation->container].limits;
  if (!limits.cores) return whole_gpu;
  return whole_gpu * *limits.cores /
         (run.scenario().cluster.counts_cus ? run.GetSpec(interval.allocation->gpu).cus : 100.0);
}

Measurement MeasureCusUsed(const RunIndex& run, const MetricQuery& query) {
  CusByGpu used;
  for (const run_log::Process* process : run.GetProcesses(query.subject)) {
    for (const auto& [gpu, work] : process->gpu_usage) {
      if (query.subject.IncludesGpu(gpu)) used[gpu] = used[gpu] | work.cus;
    }
  }
  return used.empty() ? MakeUndefined("no kernel completed") : CountCus(used);
}

Measurement MeasureSharedCus(const RunIndex& run, const MetricQuery& query) {
  if (WasNeverPlaced(run, query.subject)) return MakeUndefined("the pod was never placed");
  CusByGpu shared;
  for (const PodAllocation& entry : run.GetAllocations(query.subject)) {
    const AllocationInterval& interval =
        run.allocation_intervals().GetByAllocation(*entry.allocation);
    CuMask& cus = shared[entry.allocation->gpu];
    cus = cus | (query.at ? GetSharedCusAt(run, interval, *query.at) : interval.shared_cus);
  }
  return CountCus(shared);
}

Measurement MeasureDelivered(const RunIndex& run, const MetricQuery& query) {
  if (WasNeverPlaced(run, query.subject)) return MakeUndefined("the pod was never placed");
  double allocated_s = 0;
  for (const PodAllocation& entry : run.GetAllocations(query.subject)) {
    const AllocationInterval& interval =
        run.allocation_intervals().GetByAllocation(*entry.allocation);
    // Uses the pod's request, so that an allocator cannot improve the metric by rounding down.
    allocated_s += GetRequestedShare(run, interval, 1) *
                   ToSeconds(std::min(interval.to, run.log().end) - interval.from);
  }
  if (allocated_s <= 0) return MakeUndefined("no GPU time was booked");
  const Measurement work = MeasureGpuUsage(run, {scenario::Metric::kGpuTime, query.subject});
  return {100 * std::get<double>(*work.value) / allocated_s};
}

Measurement MeasureHealth(const RunIndex& run, const MetricQuery& query) {
  bool has_no_fault = true;
  for (const run_log::HealthChange& change : run.log().health_changes) {
    if (change.gpu == query.subject.gpu && change.time <= query.at.value_or(kInfiniteTime)) {
      has_no_fault = change.has_no_fault;
    }
  }
  return {has_no_fault && run.GetSpec(*query.subject.gpu).healthy};
}

}  // namespace quotarig::results
