#include "harness/results/evaluation/lifetime.h"

#include <fmt/core.h>

#include <algorithm>

#include "harness/results/evaluation/series.h"
#include "harness/results/evaluation/units.h"

namespace quotarig::results {
namespace {

bool IsAllocationMetric(scenario::Metric metric) {
  using enum scenario::Metric;
  return metric == kMemoryMib || metric == kCus || metric == kSharedCus;
}

// From the first start of the subject's processes to their last end. Unset if none started.
std::optional<TimeSpan> GetProcessLifetime(const RunIndex& run, const Subject& subject) {
  TimeSpan lifetime{kInfiniteTime, kStartTime};
  for (const run_log::Process* process : run.GetProcesses(subject)) {
    if (!process->started) continue;
    lifetime = {std::min(lifetime.from, *process->started),
                std::max(lifetime.to, process->ended.value_or(kInfiniteTime))};
    // A child that outlives the process still counts as part of it.
    for (const auto& [gpu, trace] : process->device_traces) {
      lifetime.to = std::max(lifetime.to, trace.activity.busy_end());
    }
  }
  if (lifetime.from == kInfiniteTime) return std::nullopt;
  const auto changes = run.GetMemoryChanges(subject);
  if (!changes.empty()) lifetime.to = std::max(lifetime.to, changes.back()->time);
  return lifetime;
}

std::optional<TimeSpan> GetLifetime(const RunIndex& run, const MetricQuery& query) {
  const scenario::PodAddress address = *query.subject.pod;
  const bool is_allocation_metric = IsAllocationMetric(query.metric);
  const run_log::Pod& pod = run.log().pods[address.pod];
  const bool has_processes = !run.GetProcesses({.pod = address}).empty();
  if (!is_allocation_metric && (address.container || has_processes)) {
    return GetProcessLifetime(run, {.pod = address});
  }
  // Allocation metrics are defined from creation, since a Pending pod must have no allocation.
  const std::optional<Instant> start = is_allocation_metric ? pod.created : pod.started;
  if (!start) return std::nullopt;
  return TimeSpan{*start, pod.ended.value_or(kInfiniteTime)};
}

}  // namespace

std::optional<std::string> FindLifetimeError(const RunIndex& run, const MetricQuery& query) {
  if (!query.subject.pod || !(query.at || query.from || query.to)) return std::nullopt;
  // These describe the time before and after the pod runs too.
  if (query.metric == scenario::Metric::kPhase || query.metric == scenario::Metric::kReasons) {
    return std::nullopt;
  }
  // Expecting zero outside the lifetime is meaningful: it checks for a leak.
  if (query.at && query.expects_zero) return std::nullopt;
  const char* subject = "pod";
  if (query.subject.pod->container && !IsAllocationMetric(query.metric)) {
    subject = query.subject.pod->process ? "process" : "container";
  }
  const std::optional<TimeSpan> lifetime = GetLifetime(run, query);
  if (const std::optional<Instant> pod_start = run.log().pods[query.subject.pod->pod].started;
      !query.subject.pod->container && pod_start && (!lifetime || lifetime->from > *pod_start)) {
    subject = "pod's processes";
  }
  if (!lifetime) return fmt::format("the {} never started", subject);
  const char* time = query.at ? "`at`" : "the whole span";
  if (query.at ? *query.at < lifetime->from : query.to && *query.to <= lifetime->from) {
    return fmt::format("{} is before the start of the {} at {}", time, subject,
                       Format(lifetime->from));
  }
  if (query.at ? *query.at > lifetime->to : query.from && *query.from >= lifetime->to) {
    return fmt::format("{} is after the end of the {} at {}", time, subject, Format(lifetime->to));
  }
  return std::nullopt;
}

}  // namespace quotarig::results
