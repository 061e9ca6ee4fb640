#include "harness/results/run_log/retention_policy.h"

#include <gtest/gtest.h>

#include <map>

#include "base/random.h"
#include "harness/backend/host/usage_recorder.h"
#include "harness/results/evaluation/digest.h"
#include "harness/results/evaluation/metrics.h"

namespace quotarig::run_log {
namespace {

using namespace std::chrono_literals;
using scenario::Metric;

constexpr Instant kShareStartTime = kStartTime + 30ms;
constexpr Instant kWindowStartTime = kStartTime + 45ms;
constexpr Instant kWindowEndTime = kStartTime + 46ms;

// Two pods of two containers of two processes, on two GPUs.
scenario::Scenario MakeEightProcessScenario() {
  scenario::Scenario scenario;
  scenario.nodes.resize(1);
  scenario.nodes[0].gpus.resize(2);
  scenario.pods.resize(2);
  for (scenario::Pod& pod : scenario.pods) {
    pod.containers.resize(2);
    for (scenario::Container& container : pod.containers) container.processes.resize(2);
  }
  scenario.expectations = {{.metric = Metric::kShare, .from = kShareStartTime},
                           {.from = kWindowStartTime, .to = kWindowEndTime, .window = 200us}};
  return scenario;
}

// Generates the same run for every `retention_policy`.
RunLog GenerateRandomRun(const RetentionPolicy& retention_policy) {
  RunLog run_log{.pods = {{.started = kStartTime}, {.started = kStartTime}}};
  for (int id = 0; id < 8; ++id) run_log.processes.push_back({"", id / 4, id / 2 % 2, id % 2});
  backend::UsageRecorder usage(retention_policy);
  Random random(1);
  Instant now = kStartTime + 1ms;
  for (int round = 0; round < 60'000; ++round) {
    now += 1us * random.NextBelow(3);
    const auto process = static_cast<ProcessId>(random.NextBelow(8));
    const GpuId gpu{0, static_cast<int>(random.NextBelow(2))};
    backend::UsageRecorder::ProcessUsage& process_usage = usage.GetProcessUsage(process, gpu);
    if (random.NextBelow(2) == 0) {
      usage.RecordAllocation(now, process, gpu, Bytes(random.NextBelow(1000)));
    } else {
      usage.RecordFree(now, process, gpu,
                       Bytes(random.NextBelow(process_usage.allocated.count() + 1)));
    }
    const Duration time = 1us * random.NextBelow(50);
    usage.RecordKernel(process_usage, {process, gpu, now - time, now, time});
    std::vector<Request>& requests = run_log.processes[0].requests;
    requests.push_back({process % 2, now - 500us - Duration(random.NextBelow(100'000)), now});
    if (round % 25'000 == 0) retention_policy.Compact(requests);
  }
  retention_policy.Compact(run_log.processes[0].requests);
  usage.MoveResultsInto(run_log);
  run_log.end = now;
  return run_log;
}

std::vector<results::MetricQuery> ListQueries(Metric metric) {
  std::vector<results::Subject> subjects = {{.node = 0}, {.gpu = GpuId{0, 1}}};
  for (const scenario::PodAddress address : {scenario::PodAddress{0}, {0, 0}, {0, 0, 0}, {1, 1}}) {
    subjects.push_back({.pod = address});
    subjects.push_back({.pod = address, .gpu = GpuId{0, 0}});
  }
  std::vector<results::MetricQuery> queries;
  for (const results::Subject& subject : subjects) {
    queries.push_back({metric, subject});
    if (metric == Metric::kMemoryUsed) {
      queries.push_back({.metric = metric, .subject = subject, .at = kShareStartTime});
      continue;
    }
    queries.push_back(
        {.metric = metric, .subject = subject, .from = kShareStartTime, .to = kWindowStartTime});
    queries.push_back({.metric = metric, .subject = subject, .from = kWindowEndTime});
    queries.push_back(
        {metric, subject, {}, {}, kWindowStartTime, kWindowEndTime, 200us, [](double v) {
           return v;
         }});
  }
  return queries;
}

TEST(RetentionPolicyTest, CompactionShrinksLogAndKeepsMetricsWithinTolerance) {
  const scenario::Scenario scenario = MakeEightProcessScenario();
  const RunLog full_log = GenerateRandomRun(RetentionPolicy());
  const RunLog compacted_log = GenerateRandomRun(RetentionPolicy(scenario));
  EXPECT_LT(compacted_log.kernels.size(), full_log.kernels.size() / 20);
  EXPECT_LT(compacted_log.memory_changes.size(), full_log.memory_changes.size() / 2);
  EXPECT_LT(compacted_log.processes[0].requests.size(), full_log.processes[0].requests.size() / 3);
  EXPECT_EQ(results::ComputeDigest(compacted_log), results::ComputeDigest(full_log));

  const results::RunIndex full_index(scenario, full_log);
  const results::RunIndex compacted_index(scenario, compacted_log);
  const std::map<Metric, double> tolerances = {
      {Metric::kKernels, 0},       {Metric::kGpuTime, 0},  {Metric::kMemoryPeak, 0},
      {Metric::kMemoryUsed, 0},    {Metric::kRequests, 0}, {Metric::kLatencyMax, 0},
      {Metric::kLatencyP50, 0.001}};
  for (const auto& [metric, tolerance] : tolerances) {
    for (const results::MetricQuery& query : ListQueries(metric)) {
      const auto expected = results::Measure(full_index, query).value;
      const auto actual = results::Measure(compacted_index, query).value;
      ASSERT_EQ(actual.has_value(), expected.has_value());
      if (!expected) continue;
      EXPECT_GE(std::get<double>(*actual), std::get<double>(*expected)) << GetInfo(metric).name;
      EXPECT_LE(std::get<double>(*actual), std::get<double>(*expected) * (1 + tolerance))
          << GetInfo(metric).name;
    }
  }
}

}  // namespace
}  // namespace quotarig::run_log
