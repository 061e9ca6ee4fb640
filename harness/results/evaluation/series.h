// Quantities that depend on a span of time, and their extremes over a sliding window.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/time.h"

namespace quotarig::results {

// The time range (`from`, `to`], so that adjacent spans count every instant once.
struct TimeSpan {
  Instant from;
  Instant to;
  Duration length() const { return to - from; }
};

// A running total of amounts, each spread uniformly over its span, or added at once if that is
// empty.
class CumulativeSeries {
 public:
  struct Item {
    TimeSpan span;
    int64_t amount;
  };
  explicit CumulativeSeries(std::span<const Item> items);

  // Rounded to the nearest integer. Queries in order of time cost O(n) in total.
  int64_t Sum(TimeSpan span);
  std::span<const Instant> breakpoints() const { return times_; }

 private:
  struct Segment {
    long double total;  // up to and including its breakpoint
    long double rate;   // per nanosecond after the breakpoint
  };
  long double GetTotalAt(Instant time, size_t& cursor) const;

  std::vector<Instant> times_;
  std::vector<Segment> segments_;
  size_t from_cursor_ = 0;
  size_t to_cursor_ = 0;
};

// Returns the 1-based rank of percentile `percent` in `count` values. REQUIRES: both are positive.
constexpr size_t GetNearestRank(int percent, size_t count) { return (percent * count + 99) / 100; }

// Timestamped samples. Queries in order of time cost O(n log n) in total.
class SampleSeries {
 public:
  struct Item {
    Instant time;
    int64_t value;
    uint64_t count = 1;  // multiplicity
  };
  // Items of one instant keep their order.
  explicit SampleSeries(std::vector<Item> items);

  // Of the samples in `span`; nullopt if there are none.
  std::optional<int64_t> GetPercentile(int percent, TimeSpan span);
  // The maximum in `span` of the step function through the samples, which is 0 before the first.
  int64_t GetPeak(TimeSpan span);
  std::span<const Instant> breakpoints() const { return times_; }

 private:
  uint64_t CountSamples(size_t begin, size_t end) const {
    return prefix_counts_[end] - prefix_counts_[begin];
  }
  // The rank-th smallest of the values in items [begin, end).
  int64_t Select(size_t rank, size_t begin, size_t end);
  void UpdateTree(size_t item, int change);

  std::vector<Instant> times_;
  std::vector<uint64_t> prefix_counts_;  // samples before each item, then the total
  std::vector<int64_t> sorted_;          // the values
  std::vector<size_t> sorted_indices_;   // of each item in sorted_
  std::vector<int64_t> tree_;  // a Fenwick tree over sorted_ that counts items [begin_, end_)
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t from_cursor_ = 0;
  size_t to_cursor_ = 0;
};

struct WindowValue {
  TimeSpan span;
  std::optional<double> value;
};

// Returns the first window of length `window` within `span` in which `measure` is undefined, or
// else one that minimizes `margin`. The result is exact if `measure` is linear while neither end of
// the window crosses a breakpoint, and `margin` is concave. REQUIRES: the window fits, and the
// breakpoints are sorted.
WindowValue FindWorstWindow(TimeSpan span, Duration window, std::span<const Instant> breakpoints,
                            const std::function<std::optional<double>(TimeSpan)>& measure,
                            const std::function<double(double)>& margin);

}  // namespace quotarig::results
