#include "harness/results/evaluation/allocation_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>
#include <tuple>

#include "base/cu_list.h"
#include "harness/results/evaluation/units.h"
#include "sim/cu_occupancy.h"

namespace quotarig::results {
namespace {

const scenario::Pod& GetPodSpec(const RunIndex& run, const AllocationInterval& interval) {
  return run.scenario().pods[interval.pod];
}

Check MakeGpuCheck(const RunIndex& run, run_log::GpuId gpu, std::string_view name_suffix,
                   const AllocationInterval& added, std::string message) {
  return {.name = fmt::format("{} {}", run.GetSpec(gpu).id, name_suffix),
          .status = Status::kFailed,
          .location = GetPodSpec(run, added).location,
          .subject = run.GetSpec(gpu).id,
          .pod = GetPodSpec(run, added).name,
          .message = std::move(message)};
}

// `amd.com/gpumem` takes precedence over `amd.com/gpumem-percentage`, and 0 is the same as unset.
int64_t GetRequestedMib(const scenario::Limits& limits, const scenario::Gpu& gpu) {
  const int mib = limits.memory_mib.value_or(0);
  const int percent = limits.memory_percent.value_or(0);
  if (mib != 0) return mib;
  if (percent == 0) return gpu.memory_mib;
  return std::max<int64_t>(int64_t{gpu.memory_mib} * percent / 100, 1);
}

// Describes how the container's GPUs fail to satisfy its request; empty if they satisfy it.
std::string FindAllocationError(const RunIndex& run, int pod, int container) {
  const scenario::Limits& limits = run.scenario().pods[pod].containers[container].limits;
  const std::vector<PodAllocation> allocations =
      run.GetAllocations({.pod = scenario::PodAddress{pod, container}});
  if (std::ssize(allocations) != limits.gpus) {
    return fmt::format("asked for amd.com/gpu = {} and got {}", limits.gpus, allocations.size());
  }
  for (const auto& [pod_log, allocation] : allocations) {
    const scenario::Gpu& gpu = run.GetSpec(allocation->gpu);
    const int64_t requested = GetRequestedMib(limits, gpu);
    if (allocation->memory_mib < requested) {
      return fmt::format("asked for {} MiB and got {} on {}", requested, allocation->memory_mib,
                         gpu.id);
    }
    // A health change at the pod's start time may precede or follow its placement.
    bool was_healthy = true;
    bool is_healthy = true;
    for (const run_log::HealthChange& change : run.log().health_changes) {
      if (change.gpu != allocation->gpu) continue;
      if (change.time < pod_log->started) was_healthy = change.has_no_fault;
      if (change.time <= pod_log->started) is_healthy = change.has_no_fault;
    }
    if (!gpu.healthy || (!was_healthy && !is_healthy)) {
      return fmt::format("got {}, which was unhealthy", gpu.id);
    }
  }
  return "";
}

void CheckPlacement(const RunIndex& run, int index, std::vector<Check>& checks) {
  const scenario::Pod& pod = run.scenario().pods[index];
  if (!run.log().pods[index].node || pod.is_bound) return;
  const bool is_on_wrong_node = pod.is_pinned && run.log().pods[index].node != pod.node;
  for (int container = 0; container < std::ssize(pod.containers); ++container) {
    const std::string error = is_on_wrong_node
                                  ? "must run on node " + run.scenario().nodes[*pod.node].name
                                  : FindAllocationError(run, index, container);
    if (error.empty()) continue;
    checks.push_back({.name = pod.name + " gets what it asked for",
                      .status = Status::kFailed,
                      .location = pod.location,
                      .subject = pod.name,
                      .pod = pod.name,
                      .message = fmt::format("{} {}", pod.GetContainerName(container), error)});
    return;
  }
}

// Returns `amd.com/gpucores` in CUs, rounded down. Capacity is checked against this too, so that an
// allocator cannot fit more pods by allocating fewer CUs than requested.
int GetRequestedCus(const RunIndex& run, const AllocationInterval& interval) {
  const scenario::Pod& pod = GetPodSpec(run, interval);
  const std::optional<int> cores = pod.containers[interval.allocation->container].limits.cores;
  if (!cores || pod.is_bound) return 0;
  if (run.scenario().cluster.counts_cus) return *cores;
  return *cores * run.GetSpec(interval.allocation->gpu).cus / 100;
}

// Returns the sum over the pods in `active` of each pod's peak total of `get_amount(interval)`. An
// init container overlaps only the sidecars that precede it. REQUIRES: each pod's intervals are
// adjacent and in container order.
int64_t SumPodPeaks(const RunIndex& run, std::span<const AllocationInterval* const> active,
                    auto get_amount) {
  int64_t total = 0;
  for (size_t i = 0; i < active.size();) {
    int64_t running = 0;
    int64_t peak = 0;
    for (const int pod = active[i]->pod; i < active.size() && active[i]->pod == pod; ++i) {
      const int64_t amount = get_amount(*active[i]);
      peak = std::max(peak, running + amount);
      if (!run.scenario().pods[pod].containers[active[i]->allocation->container].init)
        running += amount;
    }
    total += peak;
  }
  return total;
}

void CheckCapacity(const RunIndex& run, run_log::GpuId id, std::vector<Check>& checks) {
  // `overcommit` is a decimal fraction, and 100 * 1.15 is 114.999... in binary floating point.
  constexpr double kTolerance = 1e-6;
  const scenario::Gpu& gpu = run.GetSpec(id);
  const double overcommit = run.scenario().nodes[id.node].overcommit;
  std::vector<const AllocationInterval*> active;
  const auto sum = [&](auto get_amount) { return SumPodPeaks(run, active, get_amount); };
  for (const AllocationInterval& added : run.allocation_intervals().GetByGpu(id)) {
    active.push_back(&added);
    std::erase_if(active,
                  [&](const AllocationInterval* entry) { return !entry->Contains(added.from); });
    const int64_t memory_mib = sum([](auto& entry) { return entry.allocation->memory_mib; });
    const int64_t cus = sum([](auto& entry) { return entry.allocation->cus; });
    const int64_t requested_cus = sum([&](auto& entry) { return GetRequestedCus(run, entry); });
    const int64_t slots = sum([](auto& /*entry*/) { return 1; });
    for (const auto& [allocated, physical, unit] :
         {std::tuple(memory_mib, gpu.memory_mib, "MiB booked"),
          std::tuple(cus, gpu.cus, "CUs booked"),
          std::tuple(requested_cus, gpu.cus, "CUs asked for"),
          std::tuple(slots, gpu.slots, "slots booked")}) {
      const double capacity = std::floor(physical * overcommit + kTolerance);
      if (static_cast<double>(allocated) <= capacity) continue;
      checks.push_back(MakeGpuCheck(
          run, id, "is not overbooked", added,
          fmt::format("placing {} at {} made {} {}, of {:.0f}", GetPodSpec(run, added).name,
                      Format(added.from), allocated, unit, capacity)));
      return;
    }
  }
}

void CheckMasks(const RunIndex& run, run_log::GpuId id, std::vector<Check>& checks) {
  if (run.scenario().nodes[id.node].overcommit > 1) return;
  std::vector<const AllocationInterval*> active;
  for (const AllocationInterval& later : run.allocation_intervals().GetByGpu(id)) {
    const scenario::Pod& pod = GetPodSpec(run, later);
    // A mask that the scenario forces with `cus` is not the allocator's decision.
    if (!UsesCuMask(pod) || pod.cus || later.allocation->cu_mask.empty()) continue;
    if (!later.Contains(later.from)) continue;
    std::erase_if(active,
                  [&](const AllocationInterval* entry) { return !entry->Contains(later.from); });
    for (const AllocationInterval* earlier : active) {
      const CuMask overlap = earlier->allocation->cu_mask & later.allocation->cu_mask;
      if (earlier->pod == later.pod || overlap.empty()) continue;
      checks.push_back(MakeGpuCheck(
          run, id, "has no CU booked twice", later,
          fmt::format("at {}, {} was given CUs that {} had: {}", Format(later.from), pod.name,
                      GetPodSpec(run, *earlier).name, FormatCuList(overlap))));
      return;
    }
    active.push_back(&later);
  }
}

std::string DescribeMaskViolation(const RunIndex& run, const AllocationInterval& interval) {
  const CuMask& mask = interval.allocation->cu_mask;
  const scenario::Gpu& gpu = run.GetSpec(interval.allocation->gpu);
  if (mask.empty()) return "it was given no mask";
  const std::string list = FormatCuList(mask);
  if (SplitsWorkgroupProcessor(gpu, mask)) {
    return fmt::format("its mask {} splits a pair of CUs, so ROCm ignores it", list);
  }
  if (interval.cus.Without(sim::ComputeOccupiedCus(*gpu.profile, mask)).empty()) {
    return fmt::format("its mask {} has no CU of some XCDs, which therefore run unmasked", list);
  }
  return fmt::format("its kernels ran outside its mask {}", list);
}

}  // namespace

void CheckAllocations(const RunIndex& run, std::vector<Check>& checks) {
  for (int pod = 0; pod < std::ssize(run.scenario().pods); ++pod) CheckPlacement(run, pod, checks);
  for (const auto& [gpu, intervals] : run.allocation_intervals().by_gpu()) {
    CheckCapacity(run, gpu, checks);
    CheckMasks(run, gpu, checks);
  }
}

std::vector<std::string> GetCuSharingWarnings(const RunIndex& run) {
  constexpr size_t kMaxListed = 100;
  std::vector<std::string> warnings;
  size_t count = 0;
  for (const auto& [gpu, intervals] : run.allocation_intervals().by_gpu()) {
    std::set<int> reported;
    ForEachOverlap(intervals, [&](const AllocationInterval& a, const AllocationInterval& b,
                                  const CuMask& cus) {
      if (!UsesCuMask(GetPodSpec(run, a)) || !UsesCuMask(GetPodSpec(run, b))) return;
      for (const auto& [entry, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
        if (cus.Without(entry->allocation->cu_mask).empty() || !reported.insert(entry->pod).second)
          continue;
        if (++count > kMaxListed) continue;
        warnings.push_back(
            fmt::format("{} shares {} CUs of {} with {}: {}", GetPodSpec(run, *entry).name,
                        cus.count(), run.GetSpec(entry->allocation->gpu).id,
                        GetPodSpec(run, *other).name, DescribeMaskViolation(run, *entry)));
      }
    });
  }
  if (count > kMaxListed) {
    warnings.push_back(fmt::format("{} more pods use CUs outside their masks", count - kMaxListed));
  }
  return warnings;
}

}  // namespace quotarig::results
