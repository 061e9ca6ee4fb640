#include "harness/results/report/terminal.h"

#include <gtest/gtest.h>

#include "harness/results/evaluation/output.h"
#include "harness/results/evaluation/units.h"
#include "harness/results/report/placements.h"
#include "run_log_builder.h"

namespace quotarig::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using enum scenario::Metric;
using results::Result;
using results::Status;

TEST(Units, FormatInFullAndBriefPrecision) {
  using enum scenario::Unit;
  struct Case {
    double value;
    scenario::Unit unit;
    const char* full;
    const char* brief;
  };
  for (const Case& c : {Case{0x1.8p30, kBytes, "1.5 GiB", "1.5 GiB"},
                        Case{0x1p30 + 0x1p20, kBytes, "1025 MiB", "1.001 GiB"},
                        Case{0x1p30 + 1, kBytes, "1 GiB (1073741825 bytes)", "1 GiB"},
                        Case{3600.000000001, kSeconds, "3600.000000001 s", "3600 s"},
                        Case{0.0123456, kSeconds, "12.3456 ms", "12.35 ms"},
                        Case{25.00001, kPercent, "25.00001%", "25%"},
                        Case{123456789, kNumber, "123456789", "123456789"}}) {
    EXPECT_EQ(results::Format(c.value, c.unit), c.full);
    EXPECT_EQ(results::Format(c.value, c.unit, results::Precision::kBrief), c.brief);
  }
}

TEST(LastLines, LimitsLineAndByteCount) {
  std::string lines;
  std::string wide;
  for (int i = 0; i < 3000; ++i) {
    lines += std::to_string(i) + "\n";
    wide += "€";
  }
  EXPECT_EQ(results::GetLastLines(lines), lines.substr(lines.find("2980")));
  EXPECT_EQ(results::GetLastLines(wide), wide.substr(0, 4095));
}

TEST(ScenarioLine, ShowsTimesAndTruncatedNotes) {
  RunLogBuilder builder;
  builder.log.warnings = {"a mask was dropped"};
  builder.log.unsupported = {"a", "b", "c", "d", "e"};
  builder.log.untimed_kernels = {std::string(70, 'k')};
  builder.log.unrepeatable = {"a spin was preempted"};
  Result result = builder.Evaluate();
  result.wall_s = 0.05;
  EXPECT_EQ(report::FormatScenarioLine(result), R"(passed   s  (10 s in 50 ms)
         warning: a mask was dropped
         unsupported calls: a, b, c and 2 more
         untimed kernels: kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk...
         may not repeat: a spin was preempted
)");
  EXPECT_EQ(report::FormatFailureDetails(result), "");
  builder.scenario.name = "a\x1b[2J\n";
  EXPECT_EQ(report::FormatScenarioLine(results::MakeSkippedResult(builder.scenario, "sim", 1,
                                                                  results::SkipCause::kInterrupted),
                                       true),
            "\x1b[33mskipped\x1b[0m  a\\x1b[2J\\n  interrupted\n");
}

TEST(FailureDetails, ShowFailedChecksOutputAndRerunCommand) {
  RunLogBuilder builder;
  builder.AddProcess(builder.AddPod("p"), "w");
  builder.AddProcess(builder.AddPod("innocent"), "w");
  builder.log.processes[0].output = "one\r\n\x1b]0;x\a\xc2\x9b\xff";
  builder.log.processes[1].output = "unrelated";
  builder.AddMemoryChange(0, {0, 0}, Ms(1), GiB(20));
  builder.AddExpectation({.pod = {{0}}, .metric = kMemoryPeak, .bounds = {.max = 0x1p34}});
  builder.AddExpectation({.pod = {{1}}, .metric = kKernels, .equals = 0.0});
  builder.AddExpectation({.pod = {{0}}, .metric = kLatencyP99, .bounds = {.max = 0.02}});
  Result result = builder.Evaluate();
  result.rerun_command = "quotarig run s.toml --seed 1";
  EXPECT_EQ(report::FormatFailureDetails(result), R"(failed s
  s.toml:100: p memory_peak
    expected: at most 16 GiB
    actual:   20 GiB
  s.toml:102: p latency_p99_s
    expected: at most 20 ms
    actual:   undefined
    no request completed
  last output of p/w:
    | one
    | \x1b]0;x\x07\x9b�
  to repeat: quotarig run s.toml --seed 1
)");
  EXPECT_EQ(report::FormatFailureDetails(
                results::MakeErrorResult(builder.scenario, "sim", 1, "no ptrace")),
            "error s\n  no ptrace\n");
}

TEST(Summary, EndsWithUncoloredCounts) {
  std::vector<Result> all = {RunLogBuilder().Evaluate()};
  EXPECT_EQ(report::FormatSummary(all),
            "1 scenario, 0 checks, 10 s of scenario time\n1 passed, 0 failed\n");
  for (Status status :
       {Status::kFailed, Status::kSkipped, Status::kError, Status::kXfailed, Status::kXpassed}) {
    all.push_back({.status = status, .checks = {{}}});
  }
  EXPECT_EQ(report::FormatSummary(all, true),
            "\x1b[2m6 scenarios, 5 checks, 10 s of scenario time; 1 xfailed, 1 xpassed, 1 error"
            "\x1b[0m\n2 passed, 3 failed, 1 skipped\n");
}

Result MakeSweepResult(const std::string& label, int batch_pods) {
  RunLogBuilder builder;
  builder.scenario.params = {{"split", label}, {"jobs", static_cast<double>(batch_pods)}};
  builder.AddRequest(builder.AddProcess(builder.AddPod("service"), "w"), Ms(0),
                     Ms(12 * batch_pods));
  builder.AddExpectation(
      {.location = MakeLocation(1), .pod = {{0}}, .metric = kLatencyP99, .bounds = {.max = 0.02}});
  for (int pod = 1; pod <= batch_pods; ++pod) {
    builder.AddPod("batch-" + std::to_string(pod), kStartTime, Ms(2000 * pod));
    builder.AddRequest(builder.AddProcess(pod, "w"), Ms(0), Ms(1));
    builder.AddExpectation({.location = MakeLocation(2), .pod = {{pod}}, .metric = kThroughput});
    builder.AddExpectation({.location = MakeLocation(3), .pod = {{pod}}, .metric = kRunDuration});
  }
  return builder.Evaluate();
}

TEST(SweepTables, HaveARowForEachCellAndAColumnForEachExpect) {
  std::vector<Result> all = {MakeSweepResult("推理", 1), RunLogBuilder().Evaluate(),
                             MakeSweepResult("even", 2), MakeSweepResult("none", 0)};
  EXPECT_EQ(report::FormatSweepTables(all), R"(s.toml
                       service        batch-*           batch-*
  split  jobs  status  latency_p99_s  throughput (sum)  runtime_s
  推理   1     passed  12 ms          0.5               2 s
  even   2     failed  24 ms          0.75              2 s to 4 s
  none   0     passed  0 s            -                 -
)");
  EXPECT_EQ(report::FormatSweepTables(std::span(all).subspan(1, 1)), "");
  all[3].file = "t.toml";
  EXPECT_NE(report::FormatSweepTables(all).find("4 s\n\nt.toml\n"), std::string::npos);
}

TEST(SweepTables, DoNotSumWorstWindows) {
  RunLogBuilder builder;
  builder.scenario.params = {{"n", 1.0}};
  for (int pod : {0, 1}) {
    builder.AddProcess(builder.AddPod(pod == 0 ? "a" : "b"), "w");
    builder.AddKernel(pod, {0, 0}, kStartTime, Ms(10'000), 1s * (pod + 1));
    builder.AddExpectation(
        {.location = MakeLocation(1), .pod = {{pod}}, .metric = kShare, .window = 1s});
  }
  EXPECT_EQ(report::FormatSweepTables(std::vector{builder.Evaluate()}), R"(s.toml
             *
  n  status  share window 1s
  1  passed  10% to 20%
)");
}

TEST(Placements, ListAllocationsOrPendingReasons) {
  RunLogBuilder builder;
  builder.AddPod("trainer");
  builder.AddAllocation(0, 0, {0, 1}, 16384, 0, 76);
  builder.AddAllocation(0, 1, {0, 0}, 512, 0, 0);
  builder.MakePending(builder.AddPod("late"));
  builder.AddPod("no-gpu");
  EXPECT_EQ(report::FormatPlacements(builder.scenario, builder.log), R"(s
  pod      container  node  GPU      MiB    CUs
  trainer  main       n0    n0-gpu1  16384  0-75
  trainer  side       n0    n0-gpu0  512    -
  late     Pending: CardInsufficientMemory
  no-gpu   -          n0    -        -      -
)");
}

}  // namespace
}  // namespace quotarig::test
