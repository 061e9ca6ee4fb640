// Tests the comparison of benchmark results with a baseline file and with the accuracy targets.
#include <gmock/gmock.h>

#include "harness/support/os/file.h"
#include "harness/support/os/scratch_dir.h"
#include "harness/tools/limiter_bench/baseline.h"
#include "harness/tools/limiter_bench/summary.h"

namespace quotarig::limiter_bench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Format version 1. Every release must be able to read this exact text.
constexpr char kBaselineV1[] = R"(format = 1
backend = "sim"

[tolerance]
error = 0.5
overshoot = 2
settling_s = 0.5
fairness = 0.005
added_latency_p99_s = 0.005
throughput_lost = 2

[column."ours".normal]
"a[n=1]" = { error = -10, overshoot = 5, settling_s = 1, fairness = 0.9, added_latency_p99_s = 0.1, throughput_lost = 20 }

[column."ours".tripled]
"a[n=1]" = { error = 1 }

[column."theirs".normal]
"a[n=1]" = { error = 2 }
)";
constexpr Metrics kBaselineMetrics = {-10, 5, 1, 0.9, 0.1, 20};

Baseline LoadBaselineV1() {
  const os::ScratchDir directory;
  const std::string path = directory.path() + "/baseline.toml";
  EXPECT_TRUE(os::WriteFile(path, kBaselineV1));
  return Baseline::Read(path);
}

BenchResults MakeBenchResults(const Metrics& metrics) {
  return {.noise_profiles = {NoiseProfile::kNormal},
          .variants = {"ours"},
          .variants_under_test = {"ours"},
          .measurements = {{.cell = "a[n=1]", .variant = "ours", .metrics = metrics}}};
}

std::vector<std::string> FindRegressionsWith(Metric metric, std::optional<double> value) {
  Metrics metrics = kBaselineMetrics;
  metrics[metric] = value;
  return LoadBaselineV1().FindRegressions(MakeBenchResults(metrics), true);
}

TEST(Baseline, ToleratesAbsolutePlusRelativeRegression) {
  struct Boundary {
    Metric metric;
    double within;
    double beyond;
  };
  for (const auto& [metric, within, beyond] : {Boundary{kError, -12.4, -12.6},
                                               {kError, 12.4, 12.6},
                                               {kOvershoot, 7.9, 8.1},
                                               {kSettling, 1.69, 1.71},
                                               {kFairness, 0.876, 0.874},
                                               {kAddedLatency, 0.1249, 0.1251},
                                               {kThroughputLoss, 25.9, 26.1}}) {
    EXPECT_THAT(FindRegressionsWith(metric, within), IsEmpty());
    EXPECT_THAT(FindRegressionsWith(metric, beyond),
                ElementsAre(HasSubstr(std::string(kBenchMetrics[metric].heading) + " is ")));
  }
}

TEST(Baseline, ReportsMissingMetricsAsRegressions) {
  EXPECT_THAT(FindRegressionsWith(kOvershoot, std::nullopt),
              ElementsAre("a[n=1], ours, normal: overshoot is unknown, and was 5.0"));
  BenchResults skipped = MakeBenchResults({});
  skipped.measurements[0].status = results::Status::kSkipped;
  EXPECT_THAT(LoadBaselineV1().FindRegressions(skipped, true),
              ElementsAre(HasSubstr("no figures now")));
}

TEST(Baseline, UpdateReportsDroppedCells) {
  BenchResults empty_results = MakeBenchResults({});
  empty_results.measurements.clear();
  EXPECT_THAT(LoadBaselineV1().Update(empty_results, true),
              ElementsAre(HasSubstr("a[n=1], ours, normal: ")));
  EXPECT_THAT(LoadBaselineV1().Update(empty_results, false), ElementsAre());
}

TEST(Baseline, UpdatePreservesVariantsAndNoiseProfilesNotRun) {
  Baseline baseline = LoadBaselineV1();
  baseline.Update(MakeBenchResults({3.04}), true);
  EXPECT_THAT(baseline.ToToml(), testing::EndsWith(R"([column."ours".normal]
"a[n=1]" = { error = 3 }

[column."ours".tripled]
"a[n=1]" = { error = 1 }

[column."theirs".normal]
"a[n=1]" = { error = 2 }
)"));
}

// Returns the targets missed by pods in `group` whose error and throughput loss are `values`.
std::vector<std::string> ListMissedTargets(PodGroup group, std::initializer_list<double> values) {
  BenchResults bench_results = MakeBenchResults({});
  for (const double value : values) {
    Metrics& metrics =
        bench_results.measurements[0].shares.emplace_back(PodShare{.group = group}).metrics;
    metrics[kError] = metrics[kThroughputLoss] = value;
  }
  std::vector<std::string> missed;
  for (const Target& target : EvaluateTargets(bench_results)) {
    if (!target.is_met()) missed.push_back(target.measure);
  }
  return missed;
}

TEST(Targets, AreMissedAboveTheirThresholds) {
  for (const PodGroup group : {PodGroup::kHeld, PodGroup::kHeldWithoutSmi}) {
    EXPECT_THAT(ListMissedTargets(group, {-3, 0, 0}), IsEmpty());
    EXPECT_THAT(ListMissedTargets(group, {-1.1, 1.1}), ElementsAre("mean error"));
    EXPECT_THAT(ListMissedTargets(group, {-3.1, 0, 0, 0}), ElementsAre("worst error"));
  }
  EXPECT_THAT(ListMissedTargets(PodGroup::kLightAlone, {3}), IsEmpty());
  EXPECT_THAT(ListMissedTargets(PodGroup::kLightAlone, {3.1, 0}), ElementsAre("throughput lost"));
  EXPECT_THAT(ListMissedTargets(PodGroup::kCrowded, {50}), IsEmpty());
}

}  // namespace
}  // namespace quotarig::limiter_bench
