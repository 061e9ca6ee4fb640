#include "harness/tools/limiter_bench/score.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "harness/tools/limiter_bench/variants.h"

namespace quotarig::limiter_bench {
namespace {

constexpr Duration kWindow = std::chrono::seconds(1);
constexpr int64_t kBinsPerWindow = kWindow / kBinWidth;
constexpr double kSettlingTolerance = 3;  // percentage points, plus the pod's longest kernel

double ToPercent(Duration part, Duration whole) { return 100 * ToSeconds(part) / ToSeconds(whole); }

struct Window {
  Instant start;
  double delivered;
};

// Returns every sliding one-second window between `from` and `to`. `busy_per_work` is the ratio of
// busy time to work in the solo run.
std::vector<Window> ComputeWindows(const GpuUsage& gpu_usage, double busy_per_work, Instant from,
                                   Instant to) {
  const int64_t first = (from - kStartTime + kBinWidth - Duration(1)) / kBinWidth;
  const int64_t end = std::min<int64_t>((to - kStartTime) / kBinWidth, std::ssize(gpu_usage.bins));
  std::vector<Window> windows;
  Duration work{};
  for (int64_t bin = first; bin < end; ++bin) {
    work += gpu_usage.bins[bin];
    const int64_t oldest = bin + 1 - kBinsPerWindow;
    if (oldest < first) continue;
    windows.push_back({kStartTime + kBinWidth * oldest, busy_per_work * ToPercent(work, kWindow)});
    work -= gpu_usage.bins[oldest];
  }
  return windows;
}

// The other pods that share a GPU during a pod's lifetime.
struct CoTenants {
  bool has_co_tenant = false;
  bool is_oversubscribed = false;  // limits sum to over 100; an unlimited pod counts as 100
  std::set<Instant> changes;       // start and end times of the pod and, within them, of co-tenants
};

CoTenants FindCoTenants(const scenario::Scenario& cell, const Observation& run, int pod,
                        run_log::GpuId gpu) {
  const PodUsage& own_usage = run.pods[pod];
  CoTenants co_tenants{.changes = {own_usage.start, own_usage.end}};
  std::map<Instant, int> limit_deltas;  // change in the sum of the limits at each instant
  for (int other = 0; other < std::ssize(run.pods); ++other) {
    const PodUsage& pod_usage = run.pods[other];
    const auto gpu_usage = std::ranges::find(pod_usage.gpu_usages, gpu, &GpuUsage::gpu);
    const Instant from = std::max(pod_usage.start, own_usage.start);
    const Instant to = std::min(pod_usage.end, own_usage.end);
    if (gpu_usage == pod_usage.gpu_usages.end() || from >= to) continue;
    co_tenants.has_co_tenant = co_tenants.has_co_tenant || other != pod;
    co_tenants.changes.insert({from, to});
    const int limit =
        GetTimeLimit(cell, other, gpu_usage->containers, cell.nodes[gpu.node].gpus[gpu.gpu])
            .value_or(100);
    limit_deltas[from] += limit;
    limit_deltas[to] -= limit;
  }
  int sum = 0;
  for (const auto& [time, change] : limit_deltas) {
    sum += change;
    co_tenants.is_oversubscribed = co_tenants.is_oversubscribed || sum > 100;
  }
  return co_tenants;
}

PodGroup ClassifyShare(const PodShare& share, const CoTenants& co_tenants, SmiAccess smi) {
  if (co_tenants.is_oversubscribed) return PodGroup::kCrowded;
  if (share.requested() < share.limit) {
    return co_tenants.has_co_tenant ? PodGroup::kLightShared : PodGroup::kLightAlone;
  }
  return smi == SmiAccess::kWorking ? PodGroup::kHeld : PodGroup::kHeldWithoutSmi;
}

std::optional<double> ComputeOvershoot(const std::vector<Window>& windows, int limit) {
  if (windows.empty()) return std::nullopt;
  return std::max(std::ranges::max(windows, {}, &Window::delivered).delivered - limit, 0.0);
}

std::optional<double> ComputeSettlingTime(const GpuUsage& gpu_usage, double busy_per_work,
                                          int limit, const std::set<Instant>& changes) {
  const double band =
      kSettlingTolerance + busy_per_work * ToPercent(gpu_usage.max_kernel_time, kWindow);
  std::optional<Duration> longest;
  for (auto from = changes.begin(), to = std::next(from); to != changes.end(); from = to++) {
    const std::vector<Window> windows = ComputeWindows(gpu_usage, busy_per_work, *from, *to);
    if (windows.empty()) continue;
    Instant settled = *from;
    for (const Window& window : windows) {
      if (std::abs(window.delivered - limit) <= band) continue;
      settled = &window == &windows.back() ? *to : window.start + kBinWidth;
    }
    longest = std::max(longest.value_or(Duration(0)), settled - *from);
  }
  return longest ? std::optional(ToSeconds(*longest)) : std::nullopt;
}

// One pod's usage of one GPU in one run.
struct PodGpuUsage {
  const PodUsage& pod_usage;
  const GpuUsage& gpu_usage;

  Duration duration() const { return pod_usage.end - pod_usage.start; }
};

void ComputeShareMetrics(const PodGpuUsage& run, const PodGpuUsage& solo,
                         const CoTenants& co_tenants, PodShare& share) {
  if (solo.pod_usage.has_completed_request && run.pod_usage.latency_p99_s &&
      solo.pod_usage.latency_p99_s) {
    share.metrics[kAddedLatency] = *run.pod_usage.latency_p99_s - *solo.pod_usage.latency_p99_s;
  }
  if (!solo.gpu_usage.busy || !run.gpu_usage.busy) return;
  const double busy_per_work = ToSeconds(*solo.gpu_usage.busy) / ToSeconds(solo.gpu_usage.work);
  share.demand = ToPercent(*solo.gpu_usage.busy, solo.duration());
  share.delivered = busy_per_work * ToPercent(run.gpu_usage.work, run.duration());
  share.metrics[kError] = *share.delivered - share.requested();
  share.metrics[kThroughputLoss] = std::max(100 * (1 - *share.delivered / share.requested()), 0.0);
  share.metrics[kOvershoot] = ComputeOvershoot(
      ComputeWindows(run.gpu_usage, busy_per_work, run.pod_usage.start, run.pod_usage.end),
      share.limit);

  // Settling time is undefined if the pod's demand ever falls below its limit.
  const auto is_below_limit = [&](const Window& window) { return window.delivered < share.limit; };
  if (std::ranges::none_of(
          ComputeWindows(solo.gpu_usage, busy_per_work, solo.pod_usage.start, solo.pod_usage.end),
          is_below_limit)) {
    share.metrics[kSettling] =
        ComputeSettlingTime(run.gpu_usage, busy_per_work, share.limit, co_tenants.changes);
  }
}

// Returns Jain's fairness index over each share's ratio of delivered to requested.
std::optional<double> ComputeFairness(const std::vector<PodShare>& shares) {
  double sum = 0;
  double squares = 0;
  for (const PodShare& share : shares) {
    if (!share.delivered) return std::nullopt;
    const double part = *share.delivered / share.requested();
    sum += part;
    squares += part * part;
  }
  if (shares.size() < 2 || squares == 0) return std::nullopt;
  return sum * sum / (static_cast<double>(shares.size()) * squares);
}

}  // namespace

std::vector<PodShare> ComputeShares(const scenario::Scenario& cell, const Observation& run,
                                    const std::map<int, const PodUsage*>& solo) {
  std::vector<PodShare> shares;
  for (const auto& [pod, reference] : solo) {
    const PodUsage& pod_usage = run.pods[pod];
    for (size_t index = 0;
         index < std::min(pod_usage.gpu_usages.size(), reference->gpu_usages.size()); ++index) {
      const PodGpuUsage limited{pod_usage, pod_usage.gpu_usages[index]};
      const PodGpuUsage unlimited{*reference, reference->gpu_usages[index]};
      const run_log::GpuId gpu = limited.gpu_usage.gpu;
      const std::optional<int> limit =
          GetTimeLimit(cell, pod, limited.gpu_usage.containers, cell.nodes[gpu.node].gpus[gpu.gpu]);
      const bool is_idle = unlimited.gpu_usage.busy && unlimited.gpu_usage.work == Duration(0);
      if (!limit || is_idle || limited.duration() == Duration(0)) continue;

      PodShare& share = shares.emplace_back(PodShare{.pod = cell.pods[pod].name, .limit = *limit});
      if (pod_usage.gpu_usages.size() > 1) share.pod += ":" + std::to_string(index);
      const CoTenants co_tenants = FindCoTenants(cell, run, pod, gpu);
      ComputeShareMetrics(limited, unlimited, co_tenants, share);
      share.group = ClassifyShare(share, co_tenants, cell.pods[pod].smi);
    }
  }
  const std::optional<double> fairness = ComputeFairness(shares);
  for (PodShare& share : shares) share.metrics[kFairness] = fairness;
  return shares;
}

}  // namespace quotarig::limiter_bench
