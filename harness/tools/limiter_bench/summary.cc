#include "harness/tools/limiter_bench/summary.h"

#include <algorithm>
#include <cmath>

namespace quotarig::limiter_bench {
namespace {

constexpr double kMaxMeanError = 1;
constexpr double kMaxError = 3;
constexpr double kMaxSoloThroughputLoss = 3;

void AccumulateSummary(const BenchResults& bench_results, Summary& summary) {
  double sum = 0;
  int error_count = 0;
  for (const Measurement& measurement : bench_results.measurements) {
    if (measurement.noise_profile != summary.noise_profile ||
        measurement.variant != summary.variant)
      continue;
    for (const PodShare& share : measurement.shares) {
      if (share.group != summary.group) continue;
      ++summary.share_count;
      MergeWorst(summary.worst_metrics, share.metrics);
      if (!share.metrics[kError]) continue;
      sum += std::abs(*share.metrics[kError]);
      ++error_count;
    }
  }
  if (error_count > 0) summary.mean_error = sum / error_count;
}

}  // namespace

std::vector<Summary> Summarize(const BenchResults& bench_results) {
  std::vector<Summary> summaries;
  for (const NoiseProfile noise_profile : bench_results.noise_profiles) {
    for (const GroupInfo& info : kGroups) {
      for (const std::string& variant : bench_results.variants) {
        Summary summary{noise_profile, info.group, variant};
        AccumulateSummary(bench_results, summary);
        if (summary.share_count > 0) summaries.push_back(std::move(summary));
      }
    }
  }
  return summaries;
}

std::vector<Target> EvaluateTargets(const BenchResults& bench_results) {
  std::vector<Target> targets;
  for (const Summary& summary : Summarize(bench_results)) {
    if (!summary.mean_error ||
        std::ranges::count(bench_results.variants_under_test, summary.variant) == 0)
      continue;
    const auto add = [&](const char* measure, double value, double max_value) {
      targets.push_back(
          {summary.noise_profile, summary.group, summary.variant, measure, value, max_value});
    };
    if (summary.group == PodGroup::kHeld || summary.group == PodGroup::kHeldWithoutSmi) {
      add("mean error", *summary.mean_error, kMaxMeanError);
      add("worst error", std::abs(*summary.worst_metrics[kError]), kMaxError);
    } else if (summary.group == PodGroup::kLightAlone) {
      add("throughput lost", *summary.worst_metrics[kThroughputLoss], kMaxSoloThroughputLoss);
    }
  }
  return targets;
}

}  // namespace quotarig::limiter_bench
