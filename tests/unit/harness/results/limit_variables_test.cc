#include "harness/results/evaluation/limit_variables.h"

#include <gtest/gtest.h>

#include <utility>
#include <vector>

namespace quotarig::results {
namespace {

TEST(ParseMemoryLimit, AcceptsTheDocumentedSizes) {
  const std::vector<std::pair<const char*, Bytes>> cases = {
      {"4096m", GiB(4)},    {"4Gi", GiB(4)},      {"4GB", GiB(4)},
      {"4 g", GiB(4)},      {" 4 GiB\n", GiB(4)}, {"3K", KiB(3)},
      {"2t", GiB(2048)},    {"512", Bytes(512)},  {"7B", Bytes(7)},
      {"0.1k", Bytes(102)}, {"1.5Gi", MiB(1536)}, {"18446744073709551615", Bytes(UINT64_MAX)}};
  for (const auto& [text, size] : cases) EXPECT_EQ(ParseMemoryLimit(text), size) << text;
}

TEST(ParseMemoryLimit, RejectsMalformedZeroAndOverflowingSizes) {
  for (const char* text :
       {"",    " ",   "m",    "0",      "0.0001k",    "-1",        "+1",
        "1.5", "1.g", ".5g",  "1.2.3g", "1.0000001g", "1e3",       "4x",
        "4gg", "4i",  "4g 2", "4 g i",  "0x10",       "16777216t", "18446744073709551616"}) {
    EXPECT_FALSE(ParseMemoryLimit(text)) << text;
  }
}

TEST(ParseTimeLimit, AcceptsOnlyIntegerPercentages) {
  EXPECT_EQ(ParseTimeLimit("0"), 0);
  EXPECT_EQ(ParseTimeLimit(" 25 % "), 25);
  EXPECT_EQ(ParseTimeLimit("100%"), 100);
  for (const char* text : {"", "%", "101", "-1", "2.5", "25%%", "25g"})
    EXPECT_FALSE(ParseTimeLimit(text)) << text;
}

}  // namespace
}  // namespace quotarig::results
