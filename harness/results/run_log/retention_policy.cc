#include "harness/results/run_log/retention_policy.h"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>
#include <utility>

namespace quotarig::run_log {
namespace {

// Memory changes that are not yet emitted, stored as each process's current and last emitted usage.
class PendingMemoryChanges {
 public:
  // Returns the process's usage on that GPU before `change`.
  Bytes Add(const MemoryChange& change) {
    const Key key{change.process, change.gpu};
    const Bytes before = std::exchange(allocated_[key], change.allocated);
    last_emitted_.try_emplace(key, before);
    latest_ = change.time;
    return before;
  }

  // Emits decreases before increases, so that no intermediate total exceeds a real one.
  void Flush(std::vector<MemoryChange>& changes) {
    for (const bool is_increase : {false, true}) {
      for (const auto& [key, last_emitted] : last_emitted_) {
        const Bytes allocated = allocated_[key];
        if (is_increase ? allocated <= last_emitted : allocated >= last_emitted) continue;
        changes.push_back({latest_, key.first, key.second, allocated});
      }
    }
    last_emitted_.clear();
  }

  void Discard() { last_emitted_.clear(); }

 private:
  using Key = std::pair<ProcessId, GpuId>;

  std::map<Key, Bytes> allocated_;
  std::map<Key, Bytes> last_emitted_;
  Instant latest_;
};

// The total memory usage of a group of processes on one GPU.
class MemoryPeakTracker {
 public:
  // Returns whether the new total is a new peak of the interval that ends at `interval_end`.
  bool Update(Bytes before, Bytes after, Instant interval_end) {
    if (std::exchange(interval_end_, interval_end) != interval_end) peak_ = total_;
    total_ = total_ - before + after;
    const bool is_peak = total_ > peak_;
    peak_ = std::max(peak_, total_);
    return is_peak;
  }

 private:
  Bytes total_;
  Bytes peak_;
  Instant interval_end_;
};

Duration GetLatency(const Request& request) { return request.completed - request.arrived; }

uint64_t GetLatencyBucket(const Request& request) {
  constexpr int kSignificantBits = 11;
  const auto latency = static_cast<uint64_t>(GetLatency(request).count());
  const int dropped = std::max(0, 64 - std::countl_zero(latency) - kSignificantBits);
  return latency >> dropped << dropped;
}

}  // namespace

RetentionPolicy::RetentionPolicy(const scenario::Scenario& scenario)
    : keeps_all_(false), keeps_kernels_(false) {
  using scenario::Metric;
  for (const scenario::Expectation& expectation : scenario.expectations) {
    for (const auto& time : {expectation.at, expectation.from, expectation.to}) {
      if (time) boundaries_.push_back(*time);
    }
    if (expectation.window) {
      windowed_range_ = {std::min(windowed_range_.from, expectation.from.value_or(kStartTime)),
                         std::max(windowed_range_.to, expectation.to.value_or(kInfiniteTime))};
    }
    const Metric metric = expectation.metric;
    if (metric == Metric::kKernels || metric == Metric::kGpuTime || metric == Metric::kShare) {
      keeps_kernels_ = keeps_kernels_ || expectation.from || expectation.to || expectation.window;
    }
  }
  if (windowed_range_.from == kStartTime) boundaries_.push_back(kStartTime);
  std::ranges::sort(boundaries_);

  const auto next = [this] { return static_cast<ProcessId>(owners_.size()); };
  for (const scenario::Pod& pod : scenario.pods) {
    const ProcessId first = next();
    for (const scenario::Container& container : pod.containers) {
      owners_.insert(owners_.end(), container.processes.size(), {first, next()});
    }
  }
  for (const scenario::Node& node : scenario.nodes) {
    owners_.insert(owners_.end(), node.daemons.size(), {next(), next()});
  }
}

RetentionPolicy::Interval RetentionPolicy::GetInterval(Instant time) const {
  if (time > windowed_range_.from && time <= windowed_range_.to) return {time - Duration(1), time};
  const auto next = std::ranges::lower_bound(boundaries_, time);
  return {next == boundaries_.begin() ? Instant::min() : next[-1],
          next == boundaries_.end() ? kInfiniteTime : *next};
}

void RetentionPolicy::Compact(std::vector<MemoryChange>& changes) const {
  if (keeps_all_) return;
  std::vector<MemoryChange> retained;
  PendingMemoryChanges pending;
  std::map<std::tuple<int, ProcessId, GpuId>, MemoryPeakTracker> totals;
  Instant interval_end = Instant::min();
  for (const MemoryChange& change : changes) {
    // The last instant may be the end of the run, where teardown changes are filtered out later.
    const bool is_retained =
        retained.size() < kMinRetainedEntries || change.time == changes.back().time;
    if (is_retained || change.time > interval_end) pending.Flush(retained);
    interval_end = GetInterval(change.time).to;

    const Bytes before = pending.Add(change);
    const Owners owners = owners_.at(change.process);
    bool is_peak = false;
    int kind = 0;
    for (const ProcessId owner : {change.process, owners.container, owners.pod, 0}) {
      is_peak |= totals[{kind++, owner, change.gpu}].Update(before, change.allocated, interval_end);
    }
    if (is_retained) {
      retained.push_back(change);
      pending.Discard();
    } else if (is_peak) {
      pending.Flush(retained);
    }
  }
  changes = std::move(retained);
}

void RetentionPolicy::Compact(std::vector<Request>& requests) const {
  if (keeps_all_ || requests.size() <= kMinRetainedEntries) return;
  std::map<std::tuple<int, Instant, uint64_t>, Request> merged;
  for (size_t i = kMinRetainedEntries; i < requests.size(); ++i) {
    const Request& request = requests[i];
    const auto [entry, is_new] = merged.try_emplace(
        {request.sequence, GetInterval(request.completed).to, GetLatencyBucket(request)}, request);
    if (is_new) continue;
    Request& slowest = entry->second;
    const uint64_t count = slowest.count + request.count;
    if (GetLatency(request) > GetLatency(slowest)) slowest = request;
    slowest.count = count;
  }
  requests.resize(kMinRetainedEntries);
  for (const auto& [key, request] : merged) requests.push_back(request);
}

}  // namespace quotarig::run_log
