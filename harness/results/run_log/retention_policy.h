// Decides which entries a RunLog retains, so that its size does not grow with the duration of the
// run. docs/measurements/speed.md describes the effects that users see.
#pragma once

#include <cstddef>
#include <vector>

#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::run_log {

// This many leading memory changes, and leading requests of each process, are never compacted.
inline constexpr size_t kMinRetainedEntries = 10'000;

class RetentionPolicy {
 public:
  // The time range (`from`, `to`]. No expectation distinguishes between instants inside it.
  struct Interval {
    Instant from;
    Instant to;
  };

  // Retains every entry, as a trace requires.
  RetentionPolicy() = default;
  // Retains only what the metrics and expectations of `scenario` require.
  explicit RetentionPolicy(const scenario::Scenario& scenario);

  bool keeps_all() const { return keeps_all_; }
  // Whether kernel start and end times are required.
  bool keeps_kernels() const { return keeps_kernels_; }
  Interval GetInterval(Instant time) const;

  // Removes the `changes` that affect no metric. The remainder gives the same usage at the end of
  // each interval, and the same peak within it, for every process, container, pod and GPU.
  void Compact(std::vector<MemoryChange>& changes) const;

  // Merges the `requests` of one sequence that complete in the same interval with latencies within
  // 0.1 % into the slowest of them. The result does not depend on earlier calls to Compact().
  void Compact(std::vector<Request>& requests) const;

 private:
  // A pod or container is identified by the id of its first process.
  struct Owners {
    ProcessId pod;
    ProcessId container;
  };

  bool keeps_all_ = true;
  bool keeps_kernels_ = true;
  std::vector<Instant> boundaries_;             // sorted
  Interval windowed_range_{kInfiniteTime, {}};  // sliding windows: each instant is an interval
  std::vector<Owners> owners_;                  // indexed by ProcessId
};

// Compacts a growing vector each time its size has doubled, for an amortized O(1) cost per entry.
class CompactionTrigger {
 public:
  template <typename Entry>
  void CompactIfNeeded(const RetentionPolicy& retention, std::vector<Entry>& entries) {
    if (entries.size() < size_threshold_) return;
    retention.Compact(entries);
    size_threshold_ = 2 * entries.size();
  }

 private:
  size_t size_threshold_ = 2 * kMinRetainedEntries;
};

}  // namespace quotarig::run_log
