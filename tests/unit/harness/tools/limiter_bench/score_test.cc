// Tests the benchmark metrics on synthetic runs with analytically known results.
#include "harness/tools/limiter_bench/score.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace quotarig::limiter_bench {
namespace {

using namespace std::chrono_literals;

// Pods with one process each, on one GPU, for 10 s.
class SyntheticRun {
 public:
  SyntheticRun(std::initializer_list<int> limits) {
    cell_.nodes.emplace_back().gpus.emplace_back();
    run_log_.end = kStartTime + 10s;
    for (const int limit : limits) {
      run_log_.processes.push_back({.pod = static_cast<int>(cell_.pods.size())});
      run_log_.pods.push_back({.started = kStartTime, .allocations = {run_log::Allocation{}}});
      result_.pods.emplace_back();
      cell_.pods.push_back({.compute = scenario::ComputeMode::kTime,
                            .containers = {{.limits = {.gpus = 1, .cores = limit},
                                            .processes = {scenario::Process{}}}}});
    }
  }

  // Adds one kernel per `period` that runs for `length` and would take `work` on the whole GPU.
  SyntheticRun& AddKernels(int pod, Duration from, Duration to, Duration period, Duration length,
                           std::optional<Duration> work = {}) {
    for (Instant start = kStartTime + from; start < kStartTime + to; start += period) {
      run_log_.kernels.push_back({pod, {}, start, start + length, work.value_or(length)});
      run_log_.processes[pod].gpu_usage[{}].gpu_time += work.value_or(length);
    }
    return *this;
  }

  Observation CollectObservation() {
    std::ranges::stable_sort(run_log_.kernels, {}, &run_log::KernelExecution::end);
    UsageCollector collector(cell_);
    for (const run_log::KernelExecution& kernel : run_log_.kernels) collector.AddKernel(kernel);
    return collector.Finish(run_log_, result_);
  }

  // Scores this run, using the first pod of `solo` as the solo reference of every pod.
  std::vector<PodShare> ScoreAgainst(SyntheticRun& solo) {
    const Observation reference = solo.CollectObservation();
    std::map<int, const PodUsage*> solo_usages;
    for (int pod = 0; pod < std::ssize(cell_.pods); ++pod)
      solo_usages[pod] = &reference.pods.front();
    return ComputeShares(cell_, CollectObservation(), solo_usages);
  }

  scenario::Scenario& cell() { return cell_; }
  run_log::RunLog& run_log() { return run_log_; }

 private:
  scenario::Scenario cell_;
  run_log::RunLog run_log_;
  results::Result result_;
};

SyntheticRun MakeAlwaysBusyRun() { return SyntheticRun({1}).AddKernels(0, 0s, 10s, 10ms, 10ms); }

TEST(Score, ErrorIsBasedOnCompletedWorkNotBusyTime) {
  // Under a CU mask, the solo run has a share of 50 and is busy 100% of the time. The limited run
  // has a share of 15 and is busy 60% of the time.
  SyntheticRun solo = SyntheticRun({1}).AddKernels(0, 0s, 10s, 10ms, 10ms, 5ms);
  const PodShare share =
      SyntheticRun({40}).AddKernels(0, 0s, 10s, 10ms, 6ms, 1500us).ScoreAgainst(solo).at(0);
  EXPECT_DOUBLE_EQ(*share.demand, 100);
  EXPECT_DOUBLE_EQ(*share.metrics[kError], -10);
  EXPECT_DOUBLE_EQ(*share.metrics[kThroughputLoss], 25);
  EXPECT_EQ(share.metrics[kOvershoot], 0);
  EXPECT_EQ(share.metrics[kFairness], std::nullopt);
}

TEST(Score, OverlappingKernelsCountOnceTowardsBusyTime) {
  SyntheticRun solo({1});
  solo.AddKernels(0, 0s, 10s, 10ms, 4ms)
      .AddKernels(0, 1ms, 10s, 10ms, 1ms)
      .AddKernels(0, 3ms, 10s, 10ms, 3ms);
  const PodShare share =
      SyntheticRun({90}).AddKernels(0, 0s, 10s, 10ms, 4ms).ScoreAgainst(solo).at(0);
  EXPECT_DOUBLE_EQ(*share.demand, 60);
  EXPECT_DOUBLE_EQ(*share.metrics[kError], 60.0 * 40 / 80 - 60);
  EXPECT_EQ(share.group, PodGroup::kLightAlone);
  EXPECT_EQ(share.metrics[kSettling], std::nullopt);
}

TEST(Score, OvershootIsMaximumOverSlidingWindows) {
  SyntheticRun solo = MakeAlwaysBusyRun();
  SyntheticRun run({10});
  run.AddKernels(0, 2700ms, 3s, 1s, 600ms);
  EXPECT_NEAR(*run.ScoreAgainst(solo).at(0).metrics[kOvershoot], 50, 1e-6);

  SyntheticRun slowed({10});
  slowed.AddKernels(0, 0s, 1s, 1s, 4s, 1s);
  EXPECT_NEAR(*slowed.ScoreAgainst(solo).at(0).metrics[kOvershoot], 15, 1e-6);
}

TEST(Score, SettlingTimeStartsAtLastCoTenantChange) {
  SyntheticRun solo = MakeAlwaysBusyRun();
  SyntheticRun run({50, 20});
  run.run_log().pods[1].started = kStartTime + 4s;
  // Pod 0 stalls until 6 s. Windows that start at 5.94 s or later deliver at least 47%; the
  // tolerance band is 3.5 points.
  run.AddKernels(0, 0s, 4s, 10ms, 5ms).AddKernels(0, 6s, 10s, 10ms, 5ms);
  run.AddKernels(1, 4s, 10s, 10ms, 4ms);
  const std::vector<PodShare> shares = run.ScoreAgainst(solo);
  EXPECT_NEAR(*shares.at(0).metrics[kSettling], 1.935, 0.006);
  EXPECT_EQ(shares.at(1).metrics[kSettling], 6);  // never settles
  EXPECT_DOUBLE_EQ(*shares.at(1).metrics[kError], 20);
}

TEST(Score, FairnessIsRelativeToEachPodsLimit) {
  SyntheticRun solo = MakeAlwaysBusyRun();
  SyntheticRun fair({10, 60});
  fair.AddKernels(0, 0s, 10s, 10ms, 500us).AddKernels(1, 0s, 10s, 10ms, 3ms);
  EXPECT_DOUBLE_EQ(*fair.ScoreAgainst(solo).at(0).metrics[kFairness], 1);
  SyntheticRun starved({10, 60});
  starved.AddKernels(0, 0s, 10s, 10ms, 1ms);
  EXPECT_DOUBLE_EQ(*starved.ScoreAgainst(solo).at(0).metrics[kFairness], 0.5);
}

TEST(Score, GroupDependsOnConcurrentCoTenants) {
  SyntheticRun solo = MakeAlwaysBusyRun();
  SyntheticRun run({60, 60});
  EXPECT_EQ(run.ScoreAgainst(solo).at(0).group, PodGroup::kCrowded);
  run.run_log().pods[0].ended = run.run_log().pods[1].started = kStartTime + 5s;
  run.cell().pods[1].smi = SmiAccess::kStuck;
  EXPECT_EQ(run.ScoreAgainst(solo).at(0).group, PodGroup::kHeld);
  EXPECT_EQ(run.ScoreAgainst(solo).at(1).group, PodGroup::kHeldWithoutSmi);

  SyntheticRun light = SyntheticRun({1}).AddKernels(0, 0s, 10s, 10ms, 1ms);
  SyntheticRun pair({20, 20});
  EXPECT_EQ(pair.ScoreAgainst(light).at(0).group, PodGroup::kLightShared);
  pair.cell().pods[1].compute = scenario::ComputeMode::kNone;
  ASSERT_EQ(pair.ScoreAgainst(light).size(), 1U);
  EXPECT_EQ(pair.ScoreAgainst(light).at(0).group, PodGroup::kCrowded);
}

TEST(Score, MetricsAreUnsetWithoutKernelVisibility) {
  SyntheticRun solo({1});
  SyntheticRun run({30});
  solo.run_log().processes[0].missing_data.gpu_usage =
      run.run_log().processes[0].missing_data.gpu_usage = true;
  const PodShare share = run.ScoreAgainst(solo).at(0);
  EXPECT_EQ(share.delivered, std::nullopt);
  EXPECT_TRUE(share.metrics == Metrics{});
}

}  // namespace
}  // namespace quotarig::limiter_bench
