// Places 10,000 pods on 1,000 nodes of 8 GPUs, evaluates the checks and writes the JSON report.
// write_large_cluster.py makes scenario files of the same kinds, to time the whole program.
#include <benchmark/benchmark.h>

#include <algorithm>

#include "base/random.h"
#include "harness/results/evaluation/evaluate.h"
#include "harness/results/report/json.h"
#include "harness/runner/cluster/dry_run.h"
#include "harness/scenario/loader/loader.h"

namespace quotarig {
namespace {

enum class Workload : uint8_t { kStatic, kChurn, kDistinctRequests };

scenario::Scenario MakeLargeCluster(const char* cu_policy, Workload workload) {
  scenario::FileStore files;
  const scenario::Node node =
      scenario::ReadExecScenario({.gpus = 8, .command = {"true"}}, files).nodes[0];
  scenario::Scenario scenario{.cluster = {.cu_policy = cu_policy}};
  for (int i = 0; i < 1'000; ++i) {
    scenario::Node& added = scenario.nodes.emplace_back(node);
    added.name = "n" + std::to_string(i);
    for (scenario::Gpu& gpu : added.gpus) gpu.id = added.name + gpu.id;
  }
  Random random(1);
  const auto draw_below = [&random](int bound) {
    return static_cast<int>(random.NextBelow(bound));
  };
  for (int i = 0; i < 10'000; ++i) {
    scenario::Pod& pod = scenario.pods.emplace_back(scenario::Pod{.name = "p" + std::to_string(i)});
    scenario::Limits limits{
        1, 8192 * (1 + draw_below(5)) + (workload == Workload::kDistinctRequests ? i : 0),
        std::max(10, 25 * draw_below(5))};
    if (workload != Workload::kStatic) {
      limits.gpus = 1 << draw_below(4);
      pod.start = kStartTime + std::chrono::milliseconds(i);
      pod.stop = pod.start + std::chrono::milliseconds(1 + draw_below(40'000));
    }
    pod.containers = {{.name = "main", .limits = limits}};
  }
  return scenario;
}

void Place(benchmark::State& state, const char* cu_policy, Workload workload) {
  const scenario::Scenario scenario = MakeLargeCluster(cu_policy, workload);
  while (state.KeepRunning()) {
    const run_log::RunLog record =
        runner::PlanPlacements(scenario, *allocator::MakeBuiltInAllocator(scenario));
    const results::Result result = results::Evaluate(scenario, record);
    if (result.status != results::Status::kPassed) state.SkipWithError("a check failed");
    benchmark::DoNotOptimize(report::ToJson({&result, 1}));
    state.counters["waited"] = static_cast<double>(std::ranges::count_if(
        record.pods, [](const run_log::Pod& pod) { return !pod.scheduling_failures.empty(); }));
  }
}

BENCHMARK_CAPTURE(Place, hami_static, "hami", Workload::kStatic)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Place, hami_churn, "hami", Workload::kChurn)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Place, hami_unlike, "hami", Workload::kDistinctRequests)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Place, balanced_static, "balanced", Workload::kStatic)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Place, balanced_churn, "balanced", Workload::kChurn)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Place, balanced_unlike, "balanced", Workload::kDistinctRequests)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace quotarig
