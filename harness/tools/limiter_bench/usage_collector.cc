#include "harness/tools/limiter_bench/usage_collector.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "harness/results/report/failure.h"
#include "harness/tools/limiter_bench/variants.h"

namespace quotarig::limiter_bench {
namespace {

constexpr size_t kMaxBins = 1'000'000;

size_t GetBinIndex(Instant time) { return (time - kStartTime) / kBinWidth; }

void AddToBins(const run_log::KernelExecution& kernel, std::vector<Duration>& bins) {
  const size_t last = GetBinIndex(kernel.end);
  if (bins.size() <= last) bins.resize(last + 1);
  Duration assigned{};
  for (size_t bin = GetBinIndex(kernel.start); bin < last; ++bin) {
    const double fraction = ToSeconds(kStartTime + kBinWidth * (bin + 1) - kernel.start) /
                            ToSeconds(kernel.end - kernel.start);
    const auto cumulative = std::chrono::duration_cast<Duration>(kernel.gpu_time * fraction);
    bins[bin] += cumulative - std::exchange(assigned, cumulative);
  }
  bins[last] += kernel.gpu_time - assigned;
}

// Ignores failed expectations, which were written for one specific limiter, and events that did not
// trigger, since a faster run may end before them.
bool InvalidatesMeasurement(const scenario::Scenario& scenario, const results::Check& check) {
  const auto matches_event = [&](const scenario::Event& event) {
    return check.subject == event.target && check.name.starts_with(event.key());
  };
  return check.status == results::Status::kFailed && !check.metric &&
         std::ranges::none_of(scenario.events, matches_event);
}

std::optional<double> GetMetricValue(const results::Pod& pod, scenario::Metric metric) {
  const auto found = pod.metrics.find(metric);
  if (found == pod.metrics.end() || !found->second) return std::nullopt;
  return std::get<double>(*found->second);
}

}  // namespace

UsageCollector::UsageCollector(const scenario::Scenario& scenario)
    : scenario_(scenario), pod_by_process_(MapProcessesToPods(scenario)) {}

void UsageCollector::AddKernel(const run_log::KernelExecution& kernel) {
  if (kernel.process >= std::ssize(pod_by_process_)) return;  // a daemon's kernel
  Accumulator& accumulator = accumulators_[{pod_by_process_[kernel.process], kernel.gpu}];
  Instant from = kernel.start;
  for (; !accumulator.busy.empty() && accumulator.busy.back().second >= from;
       accumulator.busy.pop_back()) {
    from = std::min(from, accumulator.busy.back().first);
  }
  accumulator.busy.emplace_back(from, kernel.end);
  accumulator.max_kernel_time = std::max(accumulator.max_kernel_time, kernel.gpu_time);
  accumulator.exceeds_max_bins = GetBinIndex(kernel.end) >= kMaxBins;
  if (!accumulator.exceeds_max_bins) AddToBins(kernel, accumulator.bins);
}

PodUsage UsageCollector::ComputePodUsage(int pod, const run_log::RunLog& run_log,
                                         const results::Pod& result) {
  const run_log::Pod& pod_record = run_log.pods[pod];
  const auto [first, last] = std::equal_range(pod_by_process_.begin(), pod_by_process_.end(), pod);
  if (!pod_record.started || first == last) return {};
  PodUsage pod_usage{.start = *pod_record.started, .end = pod_record.ended.value_or(run_log.end)};
  pod_usage.latency_p99_s = GetMetricValue(result, scenario::Metric::kLatencyP99);
  pod_usage.has_completed_request = GetMetricValue(result, scenario::Metric::kRequests) > 0;
  for (const run_log::Allocation& device_allocation : pod_record.allocations) {
    if (scenario_.pods[pod].containers[device_allocation.container].init) continue;
    auto gpu_usage = std::ranges::find(pod_usage.gpu_usages, device_allocation.gpu, &GpuUsage::gpu);
    if (gpu_usage == pod_usage.gpu_usages.end())
      gpu_usage = pod_usage.gpu_usages.insert(gpu_usage, {.gpu = device_allocation.gpu});
    gpu_usage->containers.push_back(device_allocation.container);
  }
  for (GpuUsage& gpu_usage : pod_usage.gpu_usages) {
    bool is_observed = true;
    for (auto id = first; id != last; ++id) {
      const run_log::Process& process = run_log.processes[id - pod_by_process_.begin()];
      QR_CHECK(process.pod == pod);
      is_observed = is_observed && !process.missing_data.gpu_usage;
      if (process.gpu_usage.contains(gpu_usage.gpu))
        gpu_usage.work += process.gpu_usage.at(gpu_usage.gpu).gpu_time;
    }
    Accumulator& accumulator = accumulators_[{pod, gpu_usage.gpu}];
    if (!is_observed) continue;
    gpu_usage.busy.emplace();
    for (const auto& [from, to] : accumulator.busy) *gpu_usage.busy += to - from;
    gpu_usage.max_kernel_time = accumulator.max_kernel_time;
    if (accumulator.exceeds_max_bins || GetBinIndex(pod_usage.end) >= kMaxBins) continue;
    gpu_usage.bins = std::move(accumulator.bins);
    gpu_usage.bins.resize(GetBinIndex(pod_usage.end) + 1);
  }
  return pod_usage;
}

Observation UsageCollector::Finish(const run_log::RunLog& run_log, const results::Result& result) {
  if (result.status == results::Status::kSkipped || result.status == results::Status::kError) {
    return {result.status, result.message};
  }
  for (const results::Check& check : result.checks) {
    if (!InvalidatesMeasurement(scenario_, check)) continue;
    std::string message = fmt::format("{}: {}", ToString(check.location), check.name);
    for (const std::string& line : report::FormatCheckDetails(check)) message += "; " + line;
    return {results::Status::kFailed, message};
  }
  Observation observation{.warnings = result.warnings};
  for (const std::string& call : result.unsupported) {
    observation.warnings.push_back("not modelled: " + call);
  }
  for (const std::string& kernel : result.untimed_kernels) {
    observation.warnings.push_back("no [kernel] matches " + kernel);
  }
  for (int pod = 0; pod < std::ssize(scenario_.pods); ++pod) {
    observation.pods.push_back(ComputePodUsage(pod, run_log, result.pods[pod]));
  }
  return observation;
}

}  // namespace quotarig::limiter_bench
