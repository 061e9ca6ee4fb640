#include "harness/results/evaluation/series.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/check.h"

namespace quotarig::results {
namespace {

// Counts the sorted `times` that are at or before `time`. The search starts at `cursor`, the
// previous result, which is close for a sliding window.
size_t CountUpTo(std::span<const Instant> times, Instant time, size_t& cursor) {
  while (cursor < times.size() && times[cursor] <= time) ++cursor;
  while (cursor > 0 && times[cursor - 1] > time) --cursor;
  return cursor;
}

// The first start after `start` at which the window's edge, `offset` ahead of it, is on a
// breakpoint or in the nanosecond before one: a jump has an extreme on either side. `next` only
// moves forward.
Instant FindNextWindowStart(Instant start, Duration offset, std::span<const Instant> breakpoints,
                            size_t& next) {
  while (next < breakpoints.size() && breakpoints[next] - offset <= start) ++next;
  if (next == breakpoints.size()) return kInfiniteTime;
  return std::max(breakpoints[next] - offset - Duration(1), start + Duration(1));
}

}  // namespace

CumulativeSeries::CumulativeSeries(std::span<const Item> items) {
  struct Edge {
    Instant time;
    const Item* item;
  };
  std::vector<Edge> edges;
  edges.reserve(2 * items.size());
  for (const Item& item : items) {
    if (item.span.from < item.span.to) edges.push_back({item.span.from, &item});
    edges.push_back({item.span.to, &item});
  }
  // Stable, so that rounding is the same with every standard library.
  std::stable_sort(edges.begin(), edges.end(),
                   [](const Edge& a, const Edge& b) { return a.time < b.time; });

  Segment segment{0, 0};
  int64_t open_count = 0;
  int64_t closed_total = 0;
  for (const auto& [time, item] : edges) {
    if (times_.empty() || time != times_.back()) {
      if (!times_.empty()) segment.total += segment.rate * (time - times_.back()).count();
      times_.push_back(time);
      segments_.emplace_back();
    }
    const auto amount = static_cast<long double>(item->amount);
    if (item->span.from >= item->span.to) {
      segment.total += amount;
    } else {
      const int sign = time == item->span.from ? 1 : -1;
      open_count += sign;
      segment.rate += sign * amount / item->span.length().count();
    }
    if (time == item->span.to) closed_total += item->amount;
    // Resets the accumulated rounding error, which a long idle period would otherwise amplify.
    if (open_count == 0) segment = {static_cast<long double>(closed_total), 0};
    segments_.back() = segment;
  }
}

long double CumulativeSeries::GetTotalAt(Instant time, size_t& cursor) const {
  const size_t count = CountUpTo(times_, time, cursor);
  if (count == 0) return 0;
  const Segment& segment = segments_[count - 1];
  return segment.total + segment.rate * (time - times_[count - 1]).count();
}

int64_t CumulativeSeries::Sum(TimeSpan span) {
  return std::llrint(GetTotalAt(span.to, to_cursor_) - GetTotalAt(span.from, from_cursor_));
}

SampleSeries::SampleSeries(std::vector<Item> items)
    : sorted_indices_(items.size()), tree_(items.size() + 1) {
  std::stable_sort(items.begin(), items.end(),
                   [](const Item& a, const Item& b) { return a.time < b.time; });
  prefix_counts_.push_back(0);
  for (const Item& item : items) {
    times_.push_back(item.time);
    prefix_counts_.push_back(prefix_counts_.back() + item.count);
  }

  std::vector<size_t> by_value(items.size());
  std::iota(by_value.begin(), by_value.end(), 0);
  std::sort(by_value.begin(), by_value.end(),
            [&items](size_t a, size_t b) { return items[a].value < items[b].value; });
  for (size_t item : by_value) {
    sorted_indices_[item] = sorted_.size();
    sorted_.push_back(items[item].value);
  }
}

std::optional<int64_t> SampleSeries::GetPercentile(int percent, TimeSpan span) {
  const size_t begin = CountUpTo(times_, span.from, from_cursor_);
  const size_t end = CountUpTo(times_, span.to, to_cursor_);
  if (begin == end) return std::nullopt;
  return Select(GetNearestRank(percent, CountSamples(begin, end)), begin, end);
}

int64_t SampleSeries::GetPeak(TimeSpan span) {
  const size_t begin = std::max<size_t>(CountUpTo(times_, span.from, from_cursor_), 1) - 1;
  const size_t end = CountUpTo(times_, span.to, to_cursor_);
  return end == 0 ? 0 : Select(CountSamples(begin, end), begin, end);
}

int64_t SampleSeries::Select(size_t rank, size_t begin, size_t end) {
  while (end_ < end) UpdateTree(end_++, 1);
  while (begin_ > begin) UpdateTree(--begin_, 1);
  while (begin_ < begin) UpdateTree(begin_++, -1);
  while (end_ > end) UpdateTree(--end_, -1);

  size_t index = 0;
  auto remaining_rank = static_cast<int64_t>(rank);
  for (size_t step = std::bit_floor(tree_.size()); step > 0; step /= 2) {
    if (index + step < tree_.size() && tree_[index + step] < remaining_rank) {
      index += step;
      remaining_rank -= tree_[index];
    }
  }
  return sorted_[index];
}

void SampleSeries::UpdateTree(size_t item, int change) {
  const int64_t values = change * static_cast<int64_t>(CountSamples(item, item + 1));
  for (size_t i = sorted_indices_[item] + 1; i < tree_.size(); i += i & -i) tree_[i] += values;
}

WindowValue FindWorstWindow(TimeSpan span, Duration window, std::span<const Instant> breakpoints,
                            const std::function<std::optional<double>(TimeSpan)>& measure,
                            const std::function<double(double)>& margin) {
  QR_CHECK(window <= span.length());
  const Instant last = span.to - window;
  WindowValue worst;
  double min_margin = 0;
  size_t trailing = 0;
  size_t leading = 0;
  for (Instant start = span.from;;) {
    const TimeSpan current{start, start + window};
    const std::optional<double> value = measure(current);
    if (!value) return {current, value};
    const double current_margin = margin(*value);
    // In a tie with the preceding nanosecond, prefers the breakpoint, which is a rounder number.
    const bool is_preferred_tie =
        current_margin == min_margin && start - Duration(1) == worst.span.from;
    if (!worst.value || current_margin < min_margin || is_preferred_tie) {
      worst = {current, value};
      min_margin = current_margin;
    }
    if (start == last) return worst;
    start = std::min({last, FindNextWindowStart(start, Duration(0), breakpoints, trailing),
                      FindNextWindowStart(start, window, breakpoints, leading)});
  }
}

}  // namespace quotarig::results
