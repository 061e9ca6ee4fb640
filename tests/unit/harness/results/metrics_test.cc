#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "harness/results/evaluation/digest.h"
#include "harness/results/evaluation/units.h"
#include "run_log_builder.h"

namespace quotarig::test {
namespace {

using namespace std::chrono_literals;
using enum scenario::Metric;
using results::Status;
using run_log::TerminationReason;
using scenario::Expectation;
using scenario::PodAddress;

constexpr PodAddress kPodA{0};
constexpr PodAddress kMainContainer{0, 0};
constexpr PodAddress kSideContainer{0, 1};
constexpr PodAddress kSecondProcess{0, 0, 1};
constexpr PodAddress kPodB{1};
constexpr PodAddress kPendingPod{2};

// Pod a runs from 2 s to 6 s on both GPUs of n0; b runs on the first until the end; c stays
// Pending.
RunLogBuilder MakeThreePodRun() {
  RunLogBuilder builder;
  builder.AddPod("a", Ms(2000), Ms(6000));
  builder.log.pods[0].created = Ms(500);
  builder.log.pods[0].scheduling_failures = {{Ms(500), {"X"}}, {Ms(1000), {"Y", "Z"}}};
  builder.AddAllocation(0, 0, {0, 1}, 100, 0, 8);
  builder.AddAllocation(0, 0, {0, 0}, 200, 0, 4);
  builder.AddAllocation(0, 1, {0, 0}, 400, 6, 2);
  builder.log.pods[0].allocations[0].released = Ms(3000);
  const int side = builder.AddProcess(0, "z", 1);
  const int first = builder.AddProcess(0, "x");
  const int second = builder.AddProcess(0, "y");
  builder.log.processes[first].output = "one\n";
  builder.log.processes[side].output = "two\n";
  builder.log.processes[second].ended = Ms(3500);
  builder.log.processes[second].steps[0].status_counts = {{0, 5}, {2, 3}};
  builder.log.processes[side].interposer_loaded.reset();
  builder.SetTermination(second, TerminationReason::kKilled);
  builder.SetTermination(first, TerminationReason::kExited, 3);

  builder.AddPod("b");
  builder.log.pods[1].phase = run_log::Phase::kRunning;
  builder.log.pods[1].ended.reset();
  builder.AddAllocation(1, 0, {0, 0}, 800, 10, 10);
  const int other = builder.AddProcess(1, "x");
  builder.SetTermination(other, TerminationReason::kStopped);
  builder.AddPod("c");
  builder.MakePending(2);

  builder.AddKernel(first, {0, 0}, Ms(2000), Ms(3000), 500ms);
  builder.AddKernel(second, {0, 1}, Ms(2500), Ms(3500), 300ms);
  builder.AddKernel(side, {0, 0}, Ms(4000), Ms(6000), 200ms);
  builder.AddKernel(other, {0, 0}, Ms(0), Ms(10'000), 2s);
  builder.AddMemoryChange(other, {0, 0}, Ms(1000), GiB(8));
  builder.AddMemoryChange(first, {0, 0}, Ms(2100), GiB(1));
  builder.AddMemoryChange(second, {0, 1}, Ms(2200), GiB(4));
  builder.AddMemoryChange(side, {0, 0}, Ms(2300), GiB(2));
  builder.AddMemoryChange(second, {0, 1}, Ms(3500), GiB(0));
  builder.AddMemoryChange(first, {0, 0}, Ms(5000), GiB(3));
  builder.AddMemoryChange(first, {0, 0}, Ms(5000), GiB(0));
  builder.AddMemoryChange(side, {0, 0}, Ms(6000), GiB(0));
  builder.AddMemoryChange(other, {0, 0}, Ms(10'000), GiB(0));  // teardown by the harness
  for (int i = 1; i <= 10; ++i) builder.AddRequest(first, Ms(2000 + 99 * i), Ms(2000 + 100 * i));
  builder.AddRequest(side, Ms(3000), Ms(5000), 1);
  return builder;
}

results::Check EvaluateExpectation(RunLogBuilder builder, const Expectation& expectation) {
  builder.AddExpectation(expectation);
  return builder.Evaluate().checks.back();
}

TEST(Metrics, MatchExpectedValues) {
  const std::vector<std::pair<Expectation, const char*>> cases = {
      {{.pod = kPodA, .metric = kPhase}, "Succeeded"},
      {{.pod = kPodA, .metric = kPhase, .at = Ms(499)}, "undefined"},
      {{.pod = kPodA, .metric = kPhase, .at = Ms(1999)}, "Pending"},
      {{.pod = kPodA, .metric = kPhase, .at = Ms(2000)}, "Running"},
      {{.pod = kPodA, .metric = kPhase, .at = Ms(6000)}, "Succeeded"},
      {{.pod = kPodB, .metric = kPhase, .at = Ms(10'000)}, "Running"},
      {{.pod = kPodA, .metric = kNode}, "n0"},
      {{.pod = kPendingPod, .metric = kNode}, "undefined"},
      {{.pod = kPodA, .metric = kReasons}, "[]"},
      {{.pod = kPodA, .metric = kReasons, .at = Ms(999)}, "[X]"},
      {{.pod = kPodA, .metric = kReasons, .at = Ms(1000)}, "[Y, Z]"},
      {{.pod = kPendingPod, .metric = kReasons}, "[CardInsufficientMemory]"},
      {{.pod = kPodA, .metric = kDevices}, "[n0-gpu1, n0-gpu0]"},
      {{.pod = kSideContainer, .metric = kDevices}, "[n0-gpu0]"},
      {{.pod = kPodA, .metric = kMemoryMib}, "700"},
      {{.pod = kPodA, .metric = kMemoryMib, .at = Ms(1999)}, "0"},
      {{.pod = kPodA, .metric = kMemoryMib, .at = Ms(3000)}, "600"},
      {{.pod = kPodA, .gpu = "n0-gpu1", .metric = kMemoryMib}, "100"},
      {{.gpu = "n0-gpu0", .metric = kMemoryMib}, "800"},
      {{.node = 0, .metric = kMemoryMib, .at = Ms(2000)}, "1500"},
      {{.node = 1, .metric = kCus}, "0"},
      {{.pod = kMainContainer, .metric = kCus}, "12"},
      {{.pod = kPendingPod, .metric = kCus}, "undefined"},
      {{.pod = kPodA, .metric = kCuList}, "0-7;0-3,6-7"},
      {{.gpu = "n0-gpu0", .metric = kCuList}, "10-19"},
      {{.pod = kPodA, .metric = kKernels}, "3"},
      {{.pod = kSecondProcess, .metric = kKernels}, "1"},
      {{.pod = kPodA, .metric = kKernels, .from = Ms(3000), .to = Ms(6000)}, "2"},
      {{.pod = kPodA, .metric = kKernels, .from = Ms(7000)}, "undefined"},
      {{.gpu = "n0-gpu9", .metric = kKernels}, "undefined"},
      {{.pod = kMainContainer, .metric = kGpuTime}, "800 ms"},
      {{.pod = kPodA, .metric = kGpuTime, .to = Ms(2750)}, "450 ms"},
      {{.pod = kPodA, .metric = kShare}, "25%"},
      {{.pod = kPodA, .gpu = "n0-gpu0", .metric = kShare}, "17.5%"},
      {{.pod = kPodA, .metric = kShare, .from = Ms(5000)}, "10%"},
      {{.pod = kPodA, .metric = kShare, .from = Ms(0), .to = Ms(20'000)}, "5%"},
      {{.pod = kPodA, .metric = kShare, .from = Ms(6000)}, "undefined"},
      {{.pod = kPodA, .metric = kShare, .window = 4s}, "25%"},
      {{.pod = kPodA, .metric = kShare, .window = 4s + 1ns}, "undefined"},
      {{.pod = kPendingPod, .metric = kShare}, "undefined"},
      {{.gpu = "n0-gpu0", .metric = kShare}, "27%"},
      {{.node = 0, .metric = kShare}, "30%"},
      {{.pod = kPodA, .metric = kMemoryPeak}, "5 GiB"},
      {{.pod = kPodA, .metric = kMemoryPeak, .to = Ms(4000)}, "4 GiB"},
      {{.pod = kPodA, .metric = kMemoryPeak, .from = Ms(3600), .to = Ms(4000)}, "3 GiB"},
      {{.node = 0, .metric = kMemoryPeak}, "13 GiB"},
      {{.pod = kPodA, .metric = kMemoryUsed}, "0 B"},
      {{.pod = kPodA, .metric = kMemoryUsed, .at = Ms(2300)}, "7 GiB"},
      {{.gpu = "n0-gpu0", .metric = kMemoryUsed}, "8 GiB"},
      {{.pod = kPodA, .metric = kPendingTime}, "1.5 s"},
      {{.pod = kPendingPod, .metric = kPendingTime}, "undefined"},
      {{.pod = kPodA, .metric = kRunDuration}, "4 s"},
      {{.pod = kSecondProcess, .metric = kRunDuration}, "1.5 s"},
      {{.pod = kPodB, .metric = kRunDuration}, "10 s"},
      {{.pod = kPodA, .metric = kExitCode}, "137"},
      {{.pod = kSideContainer, .metric = kExitCode}, "0"},
      {{.pod = kPodB, .metric = kExitCode}, "undefined"},
      {{.pod = kPodA, .metric = kOutput}, "one\ntwo\n"},
      {{.pod = kMainContainer, .metric = kInterposerLoaded}, "true"},
      {{.pod = kPodA, .metric = kInterposerLoaded}, "false"},
      {{.pod = kPendingPod, .metric = kInterposerLoaded}, "undefined"},
      {{.pod = kPodA, .metric = kOutOfMemory}, "3"},
      {{.pod = kPodA, .metric = kRequests}, "11"},
      {{.pod = kPodA, .metric = kRequests, .sequence = 1}, "1"},
      {{.pod = kPodA, .metric = kThroughput}, "2.75"},
      {{.pod = kPodA, .metric = kThroughput, .to = Ms(2500)}, "10"},
      {{.pod = kMainContainer, .metric = kLatencyP50}, "5 ms"},
      {{.pod = kPodA, .metric = kLatencyP50}, "6 ms"},
      {{.pod = kPodA, .metric = kLatencyP90, .sequence = 0}, "9 ms"},
      {{.pod = kPodA, .metric = kLatencyP99}, "2 s"},
      {{.pod = kPodA, .metric = kLatencyMax, .to = Ms(2400)}, "4 ms"},
      {{.pod = kPodB, .metric = kLatencyMax}, "undefined"},
  };
  for (const auto& [expectation, expected] : cases) {
    const results::Check check = EvaluateExpectation(MakeThreePodRun(), expectation);
    const scenario::Unit unit = GetInfo(expectation.metric).unit;
    EXPECT_EQ(check.value ? results::Format(*check.value, unit) : "undefined", expected)
        << check.name;
    EXPECT_EQ(check.status, check.value ? Status::kPassed : Status::kFailed) << check.name;
  }
}

TEST(Metrics, AreUndefinedAfterTheDuration) {
  RunLogBuilder builder = MakeThreePodRun();
  builder.scenario.duration = 10s;
  EXPECT_TRUE(
      EvaluateExpectation(builder, {.pod = kPodB, .metric = kShare, .to = Ms(10'000)}).value);
  EXPECT_EQ(
      EvaluateExpectation(builder, {.pod = kPodB, .metric = kShare, .to = Ms(10'001)}).message,
      "the run was stopped at 10s");
}

TEST(Criteria, ApplyBoundsEqualsAndContains) {
  const auto bytes = static_cast<double>(GiB(5).count());
  const std::vector<std::pair<Expectation, bool>> cases = {
      {{.metric = kShare, .bounds = {25, 25}}, true},
      {{.metric = kShare, .bounds = {.min = 25.001}}, false},
      {{.metric = kShare, .bounds = {.max = 24.999}}, false},
      {{.metric = kShare, .equals = std::nextafter(25.0, 26)}, true},
      {{.metric = kShare, .equals = 25.000000001}, false},
      {{.metric = kMemoryPeak, .equals = bytes + 1}, false},
      {{.metric = kPhase, .equals = std::string("Succeed")}, false},
      {{.metric = kOutput, .contains = "ne\ntw"}, true},
      {{.metric = kOutput, .contains = "three"}, false},
      {{.metric = kDevices, .contains = "n0-gpu0"}, true},
      {{.metric = kDevices, .contains = "gpu0"}, false},
      {{.metric = kInterposerLoaded, .equals = true}, false},
  };
  for (auto [expectation, should_pass] : cases) {
    expectation.pod = kPodA;
    const results::Check check = EvaluateExpectation(MakeThreePodRun(), expectation);
    EXPECT_EQ(check.status == Status::kPassed, should_pass) << check.name << " " << check.expected;
  }
}

TEST(Criteria, HardwareBoundsApplyOnlyToHardwareBackend) {
  const Expectation wide{.pod = kPodA, .metric = kShare, .equals = 24.0, .hardware = {{20, 30}}};
  RunLogBuilder builder = MakeThreePodRun();
  EXPECT_EQ(EvaluateExpectation(builder, wide).status, Status::kFailed);
  builder.log.backend = "hardware";
  EXPECT_EQ(EvaluateExpectation(builder, wide).status, Status::kPassed);
  EXPECT_EQ(EvaluateExpectation(builder, wide).expected, "at least 20% and at most 30%");
}

TEST(Window, ReportsWorstValueAndItsInterval) {
  const results::Check check = EvaluateExpectation(
      MakeThreePodRun(), {.pod = kPodA, .metric = kShare, .window = 500ms, .bounds = {-50, 70}});
  EXPECT_EQ(check.name, "a share window 500ms");
  EXPECT_EQ(check.status, Status::kFailed);
  EXPECT_EQ(check.value, scenario::Value(80.0));
  EXPECT_EQ(check.message, "the worst window is from 2.5s to 3s");
}

// Short enough to evaluate the window at every nanosecond.
RunLogBuilder MakeRandomShortRun(Random& random) {
  const auto time = [&random] { return Instant(Duration(random.NextBelow(100))); };
  RunLogBuilder builder;
  builder.AddPod("a", kStartTime, Instant(120ns));
  builder.AddProcess(0, "x");
  for (uint64_t i = random.NextBelow(12); i > 0; --i) {
    const Instant start = time();
    const Duration length(random.NextBelow(3) * random.NextBelow(11));
    builder.AddKernel(0, {0, 0}, start, start + length, Duration(random.NextBelow(1'000'000)));
  }
  for (uint64_t i = random.NextBelow(40); i > 0; --i) {
    const Instant arrived = time();
    builder.AddRequest(0, arrived, arrived + Duration(random.NextBelow(20)));
  }
  for (Instant at = time(); at < Instant(120ns); at += Duration(random.NextBelow(4) * 3)) {
    builder.AddMemoryChange(0, {0, 0}, at, Bytes(random.NextBelow(50)));
  }
  return builder;
}

double ComputeReferencePeak(const run_log::RunLog& log, Instant from, Instant to) {
  double peak = 0;
  for (const run_log::MemoryChange& change : log.memory_changes) {
    const auto allocated = static_cast<double>(change.allocated.count());
    if (change.time <= to) peak = change.time > from ? std::max(peak, allocated) : allocated;
  }
  return peak;
}

double ComputeReferenceGpuUsage(const run_log::RunLog& log, bool counts_kernels, Instant from,
                                Instant to) {
  double total = 0;
  for (const run_log::KernelExecution& run : log.kernels) {
    const Duration overlap = std::max(0ns, std::min(run.end, to) - std::max(run.start, from));
    const double fraction = counts_kernels || run.start == run.end
                                ? static_cast<double>(from < run.end && run.end <= to)
                                : ToSeconds(overlap) / ToSeconds(run.end - run.start);
    total += fraction * (counts_kernels ? 1 : ToSeconds(run.gpu_time));
  }
  return total;
}

// Returns NaN if the metric is undefined.
double ComputeReferenceMetric(const run_log::RunLog& log, scenario::Metric metric, Instant from,
                              Instant to) {
  if (metric == kMemoryPeak) return ComputeReferencePeak(log, from, to);
  if (metric == kKernels || metric == kGpuTime) {
    return ComputeReferenceGpuUsage(log, metric == kKernels, from, to);
  }
  std::vector<double> latencies;
  for (const run_log::Request& request : log.processes[0].requests) {
    if (request.completed <= from || request.completed > to) continue;
    latencies.push_back(ToSeconds(request.completed - request.arrived));
  }
  if (metric == kRequests) return static_cast<double>(latencies.size());
  if (latencies.empty()) return std::nan("");
  std::sort(latencies.begin(), latencies.end());
  return latencies[(latencies.size() - 1) / 2];
}

void CompareWithReference(const RunLogBuilder& builder, Expectation expectation, bool highest) {
  const Duration window = expectation.window.value();
  double worst = highest ? -1 : 1e9;
  bool defined = true;
  for (Instant at = expectation.from.value(); at + window <= expectation.to; at += 1ns) {
    const double value = ComputeReferenceMetric(builder.log, expectation.metric, at, at + window);
    defined = defined && !std::isnan(value);
    worst = highest ? std::max(worst, value) : std::min(worst, value);
  }
  (highest ? expectation.bounds.max : expectation.bounds.min) = 0;
  const results::Check check = EvaluateExpectation(builder, expectation);
  ASSERT_EQ(check.value.has_value(), defined) << check.name;
  if (!defined) return;
  EXPECT_NEAR(std::get<double>(*check.value), worst, expectation.metric == kGpuTime ? 0.51e-9 : 0)
      << check.name << " " << check.expected;
}

TEST(Window, MatchesBruteForceSearch) {
  for (uint64_t seed = 1; seed <= 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const RunLogBuilder builder = MakeRandomShortRun(random);
    Expectation expectation{.pod = kPodA,
                            .from = Instant(Duration(random.NextBelow(40))),
                            .to = Instant(Duration(80 + random.NextBelow(40))),
                            .window = Duration(1 + random.NextBelow(40))};
    for (scenario::Metric metric : {kKernels, kGpuTime, kMemoryPeak, kRequests, kLatencyP50}) {
      expectation.metric = metric;
      CompareWithReference(builder, expectation, true);
      CompareWithReference(builder, expectation, false);
    }
  }
}

TEST(Digest, DependsOnEventsButNotOnSeedOrMessages) {
  using Change = void (*)(run_log::RunLog&);
  run_log::RunLog base = MakeThreePodRun().log;
  base.abort = {run_log::RunAbort::Kind::kSpin, 0, "pid 7"};
  base.processes[2].steps[1].error = "at 0x1234";
  const auto digest_after = [&base](Change change) {
    run_log::RunLog changed = base;
    change(changed);
    return results::ComputeDigest(changed);
  };
  const std::string digest = results::ComputeDigest(base);
  EXPECT_EQ(digest.size(), 32);
  EXPECT_EQ(digest, digest_after([](run_log::RunLog& r) {
              r.seed = 2;
              r.kernels.clear();
              r.warnings = r.unrepeatable = {"/tmp/x"};
              r.processes[0].output = r.abort->message = "pid 8";
              r.processes[2].steps[1].error = "at 0x5678";
            }));

  const std::vector<Change> changes = {
      [](run_log::RunLog& r) { r.end += 1ns; },
      [](run_log::RunLog& r) { r.kernels_digest = 1; },
      [](run_log::RunLog& r) { r.abort.reset(); },
      [](run_log::RunLog& r) { r.event_applied = {false}; },
      [](run_log::RunLog& r) { r.memory_changes[1].allocated += Bytes(1); },
      [](run_log::RunLog& r) { r.pods[0].allocations[0].cu_mask.Set(1023); },
      [](run_log::RunLog& r) {
        r.pods[0].scheduling_failures[1].reasons = {"YZ", ""};
      },
      [](run_log::RunLog& r) { r.processes[1].code = 4; },
      [](run_log::RunLog& r) { r.processes[1].requests[0].arrived += 1ns; },
      [](run_log::RunLog& r) { r.processes[1].gpu_usage.begin()->second.gpu_time += 1ns; },
      [](run_log::RunLog& r) { r.processes[2].steps[0].status_counts[2] = 4; },
      [](run_log::RunLog& r) { r.processes[2].steps[1].error.clear(); },
  };
  for (size_t i = 0; i < changes.size(); ++i) EXPECT_NE(digest, digest_after(changes[i])) << i;
}

}  // namespace
}  // namespace quotarig::test
