#include "harness/cli/worker_pool/normalize_result.h"

#include <gtest/gtest.h>

#include <cmath>

namespace quotarig::cli {
namespace {

using scenario::Metric;
using scenario::Value;

TEST(NormalizeResultTest, ReplacesInvalidUtf8InNestedStrings) {
  results::Result result{.name = "a\xff",
                         .pods = {{.processes = {{.output = "größe\xc3"}}}},
                         .checks = {{.value = std::vector<std::string>{"\x80"}}}};
  NormalizeResult(result);
  EXPECT_EQ(result.name, "a\uFFFD");
  EXPECT_EQ(result.pods[0].processes[0].output, "größe\uFFFD");
  EXPECT_EQ(result.checks[0].value, Value(std::vector<std::string>{"\uFFFD"}));
}

TEST(NormalizeResultTest, ReplacesNumbersThatResultsFilesCannotStore) {
  results::Result result{
      .params = {{"x", HUGE_VAL}},
      .elapsed_s = -0.0,
      .pods = {{.metrics = {{Metric::kShare, HUGE_VAL}, {Metric::kGpuTime, 0.1}}}}};
  NormalizeResult(result);
  EXPECT_TRUE(std::isnan(std::get<double>(result.params[0].second)));
  EXPECT_FALSE(std::signbit(result.elapsed_s));
  EXPECT_EQ(result.pods[0].metrics[Metric::kShare], std::nullopt);
  EXPECT_EQ(result.pods[0].metrics[Metric::kGpuTime], Value(0.1));
}

}  // namespace
}  // namespace quotarig::cli
