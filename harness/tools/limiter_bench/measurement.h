// Benchmark results: plain data from which every report is generated.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/results/evaluation/result.h"

namespace quotarig::limiter_bench {

// Selected by --world. kTripled triples the event cost, timestamp noise and sleep overshoot.
enum class NoiseProfile : uint8_t { kNormal, kTripled };
inline constexpr std::array<std::string_view, 2> kNoiseProfileNames = {"normal", "tripled"};
constexpr std::string_view GetName(NoiseProfile noise_profile) {
  return kNoiseProfileNames[static_cast<size_t>(noise_profile)];
}

// Defined in docs/guides/bench.md.
enum Metric : uint8_t { kError, kOvershoot, kSettling, kFairness, kAddedLatency, kThroughputLoss };

struct BenchMetricInfo {
  Metric metric;
  std::string_view name;     // in JSON
  std::string_view heading;  // in tables, which show `scale` times the value with `decimals`
  double scale;
  int decimals;
  double tolerance;  // default for a new baseline file
};

inline constexpr std::array<BenchMetricInfo, 6> kBenchMetrics = {{
    {kError, "error", "error", 1, 1, 0.5},
    {kOvershoot, "overshoot", "overshoot", 1, 1, 2},
    {kSettling, "settling_s", "settling s", 1, 2, 0.5},
    {kFairness, "fairness", "fairness", 1, 3, 0.005},
    {kAddedLatency, "added_latency_p99_s", "p99 added ms", 1e3, 2, 0.005},
    {kThroughputLoss, "throughput_lost", "lost %", 1, 1, 2},
}};

// An entry is unset if the metric does not apply or the backend cannot measure it.
using Metrics = std::array<std::optional<double>, kBenchMetrics.size()>;

// Returns the distance of `value` from the metric's ideal; larger is worse.
constexpr double ComputeDeviation(Metric metric, double value) {
  if (metric == kFairness) return 1 - value;
  return metric == kError && value < 0 ? -value : value;
}

// Sets each metric in `worst` to the worse of it and the one in `other`.
constexpr void MergeWorst(Metrics& worst, const Metrics& other) {
  for (const BenchMetricInfo& info : kBenchMetrics) {
    const Metric metric = info.metric;
    if (other[metric] && (!worst[metric] || ComputeDeviation(metric, *other[metric]) >
                                                ComputeDeviation(metric, *worst[metric]))) {
      worst[metric] = other[metric];
    }
  }
}

// Results are aggregated by the pod's load and co-tenants, which determine the achievable accuracy.
enum class PodGroup : uint8_t { kHeld, kHeldWithoutSmi, kLightAlone, kLightShared, kCrowded };

struct GroupInfo {
  PodGroup group;
  std::string_view name;
  std::string_view title;
};

inline constexpr std::array<GroupInfo, 5> kGroups = {{
    {PodGroup::kHeld, "held", "Wants its limit or more, alone or beside limited pods"},
    {PodGroup::kHeldWithoutSmi, "held-no-smi", "The same with SMI denied"},
    {PodGroup::kLightAlone, "light-alone", "Under its limit, alone"},
    {PodGroup::kLightShared, "light-shared", "Under its limit, beside limited pods"},
    {PodGroup::kCrowded, "crowded", "Beside an unlimited neighbour"},
}};
constexpr const GroupInfo& GetGroupInfo(PodGroup group) {
  return kGroups[static_cast<size_t>(group)];
}

// One limited pod's share of one GPU. Percentages are of GPU time.
struct PodShare {
  std::string pod;  // if it has several GPUs, followed by ":0", ":1" and so on
  PodGroup group = PodGroup::kHeld;
  int limit = 0;
  std::optional<double> demand;     // GPU busy percentage when run alone without a limit
  std::optional<double> delivered;  // busy percentage that its completed work would need alone
  Metrics metrics;

  double requested() const { return demand && *demand < limit ? *demand : limit; }
};

// The result for one cell, limiter variant and noise profile.
struct Measurement {
  std::string cell;
  std::string variant;
  NoiseProfile noise_profile = NoiseProfile::kNormal;
  results::Status status = results::Status::kPassed;  // or kFailed, kSkipped or kError
  std::string message;                                // why there are no metrics
  std::vector<PodShare> shares;
  Metrics metrics;  // worst value over `shares`
};

struct BenchResults {
  std::string backend;
  uint64_t seed = 0;
  std::vector<NoiseProfile> noise_profiles;
  std::vector<std::string> variants;
  std::vector<std::string> variants_under_test;  // excludes comparison-only variants
  std::vector<Measurement> measurements;         // ordered by noise profile, cell and variant
  bool real_device = false;                      // as in results::Result
};

}  // namespace quotarig::limiter_bench
