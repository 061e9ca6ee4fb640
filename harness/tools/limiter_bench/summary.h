// Aggregates measurements by pod group and compares them with the accuracy targets.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/tools/limiter_bench/measurement.h"

namespace quotarig::limiter_bench {

struct Summary {
  NoiseProfile noise_profile = NoiseProfile::kNormal;
  PodGroup group = PodGroup::kHeld;
  std::string variant;
  int share_count = 0;
  std::optional<double> mean_error;  // absolute
  Metrics worst_metrics;
};

// Ordered by noise profile, group and variant. Combinations without shares are omitted.
std::vector<Summary> Summarize(const BenchResults& bench_results);

struct Target {
  NoiseProfile noise_profile = NoiseProfile::kNormal;
  PodGroup group = PodGroup::kHeld;
  std::string variant;
  std::string measure;  // "mean error"
  double value = 0;
  double max_value = 0;

  bool is_met() const { return value <= max_value; }
};

// Returns the targets for the variants under test, omitting those that no cell measures.
std::vector<Target> EvaluateTargets(const BenchResults& bench_results);

}  // namespace quotarig::limiter_bench
