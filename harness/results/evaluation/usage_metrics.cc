#include "harness/results/evaluation/usage_metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <vector>

#include "harness/results/evaluation/series.h"
#include "harness/results/evaluation/unfinished.h"
#include "harness/results/evaluation/units.h"

namespace quotarig::results {
namespace {

using scenario::Metric;

// Returns the query's span. A missing bound defaults to that of the pod's lifetime, or of the run.
// Returns nullopt if that needs the lifetime of a pod that never started.
std::optional<TimeSpan> GetQuerySpan(const RunIndex& run, const MetricQuery& query) {
  if (query.from && query.to) return TimeSpan{*query.from, *query.to};
  TimeSpan lifetime{kStartTime, run.log().end};
  if (query.subject.pod) {
    const run_log::Pod& pod = run.log().pods[query.subject.pod->pod];
    if (pod.started) {
      lifetime = {*pod.started, pod.ended.value_or(lifetime.to)};
    } else if (!query.has_span() || query.window) {
      return std::nullopt;
    }
  }
  if (query.from) return TimeSpan{*query.from, std::max(*query.from, lifetime.to)};
  if (query.to) return TimeSpan{std::min(lifetime.from, *query.to), *query.to};
  return lifetime;
}

// Applies `measure` to the query's span, or to its worst window. `undefined_reason` is the message
// for a span in which `measure` returns nullopt.
Measurement MeasureOverSpan(const RunIndex& run, const MetricQuery& query,
                            std::span<const Instant> breakpoints, std::string_view undefined_reason,
                            const std::function<std::optional<double>(TimeSpan)>& measure) {
  const std::optional<TimeSpan> span = GetQuerySpan(run, query);
  if (!span) return MakeUndefined("the pod never started");
  const auto format_span = [](TimeSpan part) {
    return fmt::format("from {} to {}", Format(part.from), Format(part.to));
  };
  if (query.window > span->length()) {
    return MakeUndefined(
        fmt::format("no window of {} fits {}", Format(*query.window), format_span(*span)));
  }
  const WindowValue found =
      query.window ? FindWorstWindow(*span, *query.window, breakpoints, measure, query.margin)
                   : WindowValue{*span, measure(*span)};
  if (!found.value)
    return MakeUndefined(fmt::format("{} {}", undefined_reason, format_span(found.span)));
  return {*found.value, query.window ? "the worst window is " + format_span(found.span) : ""};
}

constexpr std::string_view kEmptySpanMessage = "no time passed";

// Converts `amount`, a count or nanoseconds of GPU time, to the unit of `metric`.
std::optional<double> ConvertToMetric(Metric metric, int64_t amount, Duration length) {
  const auto number = static_cast<double>(amount);
  if (metric == Metric::kKernels || metric == Metric::kRequests) return number;
  if (metric == Metric::kGpuTime) return ToSeconds(Duration(amount));
  if (length <= Duration(0)) return std::nullopt;
  return (metric == Metric::kShare ? 100 : 1e9) * number / static_cast<double>(length.count());
}

Measurement MeasureFromTotal(const RunIndex& run, const MetricQuery& query, int64_t total) {
  // Only a rate needs the pod to have started.
  if (const auto value = ConvertToMetric(query.metric, total, Duration(0))) return {*value};
  return MeasureOverSpan(run, query, {}, kEmptySpanMessage, [&](TimeSpan span) {
    return ConvertToMetric(query.metric, total, span.length());
  });
}

Measurement MeasureFromItems(const RunIndex& run, const MetricQuery& query,
                             std::span<const CumulativeSeries::Item> items) {
  CumulativeSeries series(items);
  return MeasureOverSpan(run, query, series.breakpoints(), kEmptySpanMessage, [&](TimeSpan span) {
    return ConvertToMetric(query.metric, series.Sum(span), span.length());
  });
}

// The memory usage of a set of processes on each GPU. Apply changes in order of time.
class MemoryUsage {
 public:
  void Apply(const run_log::MemoryChange& change) {
    Bytes& allocated = by_process_[{change.process, change.gpu}];
    Bytes& total = by_gpu_[change.gpu];
    total = total - allocated + change.allocated;
    allocated = change.allocated;
  }
  Bytes GetMaxPerGpu() const {
    Bytes max;
    for (const auto& [gpu, allocated] : by_gpu_) max = std::max(max, allocated);
    return max;
  }
  Bytes GetTotal() const {
    Bytes sum;
    for (const auto& [gpu, allocated] : by_gpu_) sum += allocated;
    return sum;
  }

 private:
  std::map<std::pair<run_log::ProcessId, run_log::GpuId>, Bytes> by_process_;
  std::map<run_log::GpuId, Bytes> by_gpu_;
};

// The latency of each request, at the time of its completion.
std::vector<SampleSeries::Item> GetLatencies(const RunIndex& run, const MetricQuery& query) {
  std::vector<SampleSeries::Item> items;
  for (const run_log::Process* process : run.GetProcesses(query.subject)) {
    for (const run_log::Request& request : process->requests) {
      if (query.sequence.value_or(request.sequence) != request.sequence) continue;
      items.push_back(
          {request.completed, (request.completed - request.arrived).count(), request.count});
    }
  }
  return items;
}

uint64_t SumCounts(std::span<const SampleSeries::Item> items) {
  uint64_t count = 0;
  for (const SampleSeries::Item& item : items) count += item.count;
  return count;
}

// Returns 0 if `items` is empty. Reorders `items`.
int64_t ComputePercentile(std::span<SampleSeries::Item> items, int percent) {
  if (items.empty()) return 0;
  uint64_t rank = GetNearestRank(percent, SumCounts(items));
  while (items.size() > 1) {
    const size_t half = items.size() / 2;
    std::ranges::nth_element(items, items.begin() + half, {}, &SampleSeries::Item::value);
    const uint64_t below = SumCounts(items.first(half));
    items = rank <= below ? items.first(half) : items.subspan(half);
    if (rank > below) rank -= below;
  }
  return items.front().value;
}

}  // namespace

Measurement MeasureGpuUsage(const RunIndex& run, const MetricQuery& query) {
  const bool counts_kernels = query.metric == Metric::kKernels;
  if (query.has_span()) {
    std::vector<CumulativeSeries::Item> items;
    for (const run_log::KernelExecution* kernel : run.GetKernels(query.subject)) {
      items.push_back(
          {{counts_kernels ? kernel->end : kernel->start, kernel->end},
           counts_kernels ? static_cast<int64_t>(kernel->count) : kernel->gpu_time.count()});
    }
    return MeasureFromItems(run, query, items);
  }
  int64_t total = 0;
  for (const run_log::Process* process : run.GetProcesses(query.subject)) {
    for (const auto& [gpu, work] : process->gpu_usage) {
      if (!query.subject.IncludesGpu(gpu)) continue;
      total += counts_kernels ? static_cast<int64_t>(work.kernel_count) : work.gpu_time.count();
    }
  }
  return MeasureFromTotal(run, query, total);
}

Measurement MeasureMemoryPeak(const RunIndex& run, const MetricQuery& query) {
  MemoryUsage usage;
  std::vector<SampleSeries::Item> levels;
  int64_t peak = 0;
  for (const run_log::MemoryChange* change : run.GetMemoryChanges(query.subject)) {
    usage.Apply(*change);
    const auto level = static_cast<int64_t>(usage.GetMaxPerGpu().count());
    peak = std::max(peak, level);
    if (query.has_span()) levels.push_back({change->time, level});
  }
  if (!query.has_span()) return {static_cast<double>(peak)};
  SampleSeries samples(std::move(levels));
  return MeasureOverSpan(run, query, samples.breakpoints(), "",
                         [&](TimeSpan span) { return static_cast<double>(samples.GetPeak(span)); });
}

Measurement MeasureMemoryUsed(const RunIndex& run, const MetricQuery& query) {
  MemoryUsage usage;
  for (const run_log::MemoryChange* change : run.GetMemoryChanges(query.subject)) {
    if (change->time <= query.at.value_or(kInfiniteTime)) usage.Apply(*change);
  }
  return {static_cast<double>(usage.GetTotal().count())};
}

Measurement MeasureRequests(const RunIndex& run, const MetricQuery& query) {
  const std::vector<SampleSeries::Item> requests = GetLatencies(run, query);
  if (!query.has_span())
    return MeasureFromTotal(run, query, static_cast<int64_t>(SumCounts(requests)));
  std::vector<CumulativeSeries::Item> items;
  items.reserve(requests.size());
  for (const SampleSeries::Item& request : requests) {
    items.push_back({{request.time, request.time}, static_cast<int64_t>(request.count)});
  }
  return MeasureFromItems(run, query, items);
}

Measurement MeasureLatency(const RunIndex& run, const MetricQuery& query, int percent) {
  constexpr std::string_view kNoRequestMessage = "no request completed";
  std::vector<SampleSeries::Item> items = GetLatencies(run, query);
  if (items.empty()) return MakeUndefined(std::string(kNoRequestMessage));
  std::vector<SampleSeries::Item> with_waits =
      GetUnfinishedRequests(run, query.subject, query.sequence);
  const size_t unfinished = with_waits.size();
  // Clamps to `to`, or a span that ends before the process would exclude unfinished requests.
  for (SampleSeries::Item& wait : with_waits) {
    if (query.to && wait.time - Duration(wait.value) <= *query.to)
      wait.time = std::min(wait.time, *query.to);
  }
  if (unfinished > 0) with_waits.insert(with_waits.end(), items.begin(), items.end());

  // A wait time is only a lower bound on a latency, so it must not reduce a percentile.
  Measurement measurement;
  if (query.has_span()) {
    SampleSeries completed(std::move(items));
    SampleSeries all(std::move(with_waits));
    const auto breakpoints = (unfinished > 0 ? all : completed).breakpoints();
    measurement = MeasureOverSpan(
        run, query, breakpoints, kNoRequestMessage, [&](TimeSpan span) -> std::optional<double> {
          const std::optional<int64_t> latency = completed.GetPercentile(percent, span);
          if (!latency) return std::nullopt;
          return ToSeconds(
              Duration(std::max(*latency, all.GetPercentile(percent, span).value_or(0))));
        });
  } else {
    measurement = {ToSeconds(Duration(
        std::max(ComputePercentile(items, percent), ComputePercentile(with_waits, percent))))};
  }
  if (unfinished > 0 && measurement.value) {
    measurement.note += fmt::format("{}{} {} unfinished when the process ended",
                                    measurement.note.empty() ? "" : "; ", unfinished,
                                    unfinished == 1 ? "request was" : "requests were");
  }
  return measurement;
}

}  // namespace quotarig::results
