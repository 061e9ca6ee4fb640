// Tests the comparison rules of docs/guides/records.md.
#include "harness/tools/compare/compare.h"

#include <gtest/gtest.h>

namespace quotarig::compare {
namespace {

using record::RecordedResult;
using enum ComparisonStatus;

RecordedResult MakeBaseline() {
  return {
      .name = "s",
      .status = "passed",
      .backend = "sim",
      .digest = "1",
      .elapsed_s = 10,
      .metrics = {{"p", {{"kernels", 100.0}, {"pending_s", 0.0}, {"exit_code", 100.0}}}},
      .checks = {{.name = "p share", .status = "passed", .metric = "share", .value = 50.0}},
      .steps = {{{.process = "p/main",
                  .path = "1",
                  .action = "hipMemGetInfo",
                  .status_counts = {{"hipSuccess", 75}, {"hipErrorUnknown", 25}},
                  .return_values = {{"free", {1000, 2000}}}}}},
  };
}

// Compares the baseline with a copy that `change` modified, with a tolerance of 10 %.
ComparisonStatus CompareModified(void (*change)(RecordedResult&)) {
  const RecordedResult a = MakeBaseline();
  RecordedResult b = a;
  change(b);
  return Compare({&a, 1}, {&b, 1}, 10).at(0).status;
}

record::Step& GetFirstStep(RecordedResult& result) { return result.steps->front(); }

TEST(Compare, ComparesStepsByFractionOfEachStatus) {
  EXPECT_EQ(CompareModified([](RecordedResult& b) {
              for (auto& [status, runs] : GetFirstStep(b).status_counts) runs *= 3;
            }),
            kMatches);
  EXPECT_EQ(CompareModified(
                [](RecordedResult& b) { GetFirstStep(b).status_counts["hipErrorUnknown"] = 27; }),
            kMatches);
  EXPECT_EQ(CompareModified(
                [](RecordedResult& b) { GetFirstStep(b).status_counts["hipErrorUnknown"] = 30; }),
            kDiffers);
}

TEST(Compare, ComparesStepActionReturnValuesAndError) {
  EXPECT_EQ(CompareModified([](RecordedResult& b) {
              GetFirstStep(b).return_values["free"] = {900, 2200};
            }),
            kMatches);
  EXPECT_EQ(
      CompareModified([](RecordedResult& b) { GetFirstStep(b).return_values["free"].min = 899; }),
      kDiffers);
  EXPECT_EQ(
      CompareModified([](RecordedResult& b) { GetFirstStep(b).return_values["free"].max = 2201; }),
      kDiffers);
  EXPECT_EQ(CompareModified([](RecordedResult& b) { GetFirstStep(b).action = "hipFree"; }),
            kDiffers);
  EXPECT_EQ(
      CompareModified([](RecordedResult& b) { GetFirstStep(b).error = "the bytes are wrong"; }),
      kDiffers);
}

TEST(Compare, ReportsFirstDifferingStepPerProcessInScenarioOrder) {
  RecordedResult a = MakeBaseline();
  RecordedResult b = a;
  a.steps = {{{.process = "p/one", .path = "2", .order = 2},
              {.process = "p/two", .path = "1", .order = 3}}};
  b.steps = {{{.process = "p/one", .path = "1", .order = 1}}};
  const std::vector<StepPair> steps = Compare({&a, 1}, {&b, 1}, 0).at(0).first_differing_steps;
  ASSERT_EQ(steps.size(), 2U);
  EXPECT_EQ(steps[0].b, &b.steps->at(0));
  EXPECT_EQ(steps[1].a, &a.steps->at(1));
}

TEST(Compare, ToleranceAppliesToMetricsButNotExitCodes) {
  EXPECT_EQ(CompareModified([](RecordedResult& b) { b.metrics["p"]["kernels"] = 90.0; }), kMatches);
  EXPECT_EQ(CompareModified([](RecordedResult& b) { b.metrics["p"]["kernels"] = 111.0; }),
            kDiffers);
  EXPECT_EQ(CompareModified([](RecordedResult& b) { b.metrics["p"]["exit_code"] = 101.0; }),
            kDiffers);
}

TEST(Compare, PendingTimeToleranceIsRelativeToRunTime) {
  EXPECT_EQ(CompareModified([](RecordedResult& b) { b.metrics["p"]["pending_s"] = 0.9; }),
            kMatches);
  EXPECT_EQ(CompareModified([](RecordedResult& b) { b.metrics["p"]["pending_s"] = 1.1; }),
            kDiffers);
}

TEST(Compare, IgnoresAddedMetricsButNotAddedSubjects) {
  EXPECT_EQ(CompareModified([](RecordedResult& b) { b.metrics["p"]["joules"] = 1.0; }), kMatches);
  EXPECT_EQ(CompareModified([](RecordedResult& b) { b.metrics["q"]["kernels"] = 1.0; }), kDiffers);
}

TEST(Compare, ComparesCheckStatusAndValue) {
  EXPECT_EQ(CompareModified([](RecordedResult& b) { b.checks[0].value = 54.0; }), kMatches);
  EXPECT_EQ(CompareModified([](RecordedResult& b) { b.checks[0].value = 56.0; }), kDiffers);
  EXPECT_EQ(CompareModified([](RecordedResult& b) { b.checks.clear(); }), kDiffers);
  EXPECT_EQ(CompareModified([](RecordedResult& b) { b.checks[0].status = "skipped"; }), kDiffers);
  const auto skip_on_hardware = [](RecordedResult& b) {
    b.checks[0].status = "skipped";
    b.backend = "hardware";
  };
  EXPECT_EQ(CompareModified(skip_on_hardware), kMatches);
}

TEST(Compare, ComparesDigestsOnlyIfBothBackendsHaveVirtualTime) {
  const auto compare_with_backend = [](const char* backend) {
    const RecordedResult a = MakeBaseline();
    RecordedResult b = a;
    b.backend = backend;
    b.digest = "2";
    return Compare({&a, 1}, {&b, 1}, 0).at(0).status;
  };
  EXPECT_EQ(compare_with_backend("sim"), kDiffers);
  EXPECT_EQ(compare_with_backend("cpu"), kMatches);
  EXPECT_EQ(compare_with_backend("from-a-later-release"), kMatches);
}

TEST(Compare, PairsSingleScenariosRegardlessOfName) {
  EXPECT_EQ(CompareModified([](RecordedResult& b) { b.name = "other"; }), kMatches);
}

}  // namespace
}  // namespace quotarig::compare
