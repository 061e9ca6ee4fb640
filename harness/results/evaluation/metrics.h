// Computes the value of a metric from a run.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "harness/results/evaluation/run_index.h"

namespace quotarig::results {

// REQUIRES: the metric's Scope allows every field that is set.
struct MetricQuery {
  scenario::Metric metric = scenario::Metric::kPhase;
  Subject subject;
  std::optional<int> sequence;
  std::optional<Instant> at;
  std::optional<Instant> from;
  std::optional<Instant> to;
  std::optional<Duration> window;
  // With `window`: a value's distance from its bounds. The window that minimizes it is reported.
  std::function<double(double)> margin;
  bool expects_zero = false;  // the expectation accepts 0 and no other value

  bool has_span() const { return from || to || window; }
};

struct Measurement {
  std::optional<scenario::Value> value;
  std::string note;              // why `value` is unset, or the window in which it was measured
  bool is_unobservable = false;  // `value` is unset because the backend lacks the data
};

inline Measurement MakeUndefined(std::string reason) { return {std::nullopt, std::move(reason)}; }

Measurement Measure(const RunIndex& run, const MetricQuery& query);

}  // namespace quotarig::results
