#include "interposer/settings/settings.h"

#include <gtest/gtest.h>

#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/random.h"
#include "interposer/settings/cu_masks.h"
#include "interposer/settings/visible_gpus.h"

namespace quotarig::settings {
namespace {

using namespace std::string_view_literals;

TEST(ParseSize, AcceptsUnitsFractionsAndWhitespace) {
  const std::vector<std::pair<const char*, Bytes>> cases = {
      {"4096m", GiB(4)},    {"4Gi", GiB(4)},     {"4GB", GiB(4)},      {"4g ", GiB(4)},
      {" 4 GiB\n", GiB(4)}, {"3K", KiB(3)},      {"2t", GiB(2048)},    {"512", Bytes(512)},
      {"7B", Bytes(7)},     {"1.5g", MiB(1536)}, {"0.0625Ti", GiB(64)}};
  for (const auto& [text, size] : cases) EXPECT_EQ(ParseSize(text), size) << text;
}

TEST(ParseSize, RejectsMalformedZeroAndOverflowingSizes) {
  for (const char* text :
       {"", " ", "m", "0", "0m", "0.0g", "-1", "+1", "1.5", "1.g", "1,5g", "4x", "4gg", "4km", "4i",
        "4g 2", "0x10", "16777216t", "18446744073709551616"}) {
    EXPECT_FALSE(ParseSize(text)) << text;
  }
}

TEST(Settings, PerGpuLimitOverridesDefaultLimit) {
  const Settings settings(
      "HIP_DEVICE_MEMORY_LIMIT=1m\0HIP_DEVICE_MEMORY_LIMIT=9m\0HIP_DEVICE_MEMORY_LIMIT_1=2m\0"
      "HIP_DEVICE_MEMORY_LIMIT_12=\0"sv);
  EXPECT_STREQ(settings.FindMemoryLimit(0), "1m");
  EXPECT_STREQ(settings.FindMemoryLimit(1), "2m");
  EXPECT_STREQ(settings.FindMemoryLimit(12), "");
}

TEST(Settings, OtherVariablesSetNoLimit) {
  const Settings settings(
      "HIP_DEVICE_MEMORY_LIMIT_0X=1m\0HIP_DEVICE_MEMORY_LIMITS=1m\0\0HIP_DEVICE_MEMORY_LIMIT\0"
      "HIP_DEVICE_MEMORY_SHARED_CACHE=\0HSA_CU_MASK= \0AMD_TASK_PRIORITY=\0AMD_TASK_PRIORITY=x\0"sv);
  EXPECT_FALSE(settings.has_memory_limit());
  EXPECT_FALSE(settings.has_cu_mask());
  EXPECT_TRUE(settings.AreNonMemorySettingsValid());
  EXPECT_STREQ(settings.ledger_path(), "/tmp/quotarig-memory-ledger");
}

CuMask MakeCuRange(int first, int last) {
  return CuMask::FirstN(last + 1).Without(CuMask::FirstN(first));
}

TEST(CuMasks, ParsesHsaAndHipSyntax) {
  EXPECT_EQ(ParseHsaMask(" 0 : 0 - 7 ; 1:0Xf0;", 0), MakeCuRange(0, 7));
  EXPECT_EQ(ParseHsaMask(" 0 : 0 - 7 ; 1:0Xf0;", 1), MakeCuRange(4, 7));
  EXPECT_EQ(ParseHsaMask("0,2-3:0-9,40,", 3), MakeCuRange(0, 9) | MakeCuRange(40, 40));
  EXPECT_EQ(ParseHsaMask("0,2-3:0-9", 1), CuMask());
  EXPECT_EQ(ParseHsaMask("0:8-18446744073709551615", 0), MakeCuRange(8, 1023));
  EXPECT_EQ(ParseHipMask("0xF00000000", false), MakeCuRange(32, 35));
  EXPECT_EQ(ParseHipMask("6", true), MakeCuRange(2, 5));
}

TEST(CuMasks, RejectsMasksThatTheRuntimesIgnore) {
  for (const char* text : {"0xFF", "0:FF", "0:", "0:0x0", "0:7-0", "0:1,,2", "0:0-7;0:8-15",
                           "0:0-7;1:zz", "0:0-7;;1:0-7", "GPU-ab:0-7", "0:1:2"}) {
    EXPECT_FALSE(ParseHsaMask(text, 0)) << text;
  }
  for (const char* text : {"0x0", "zz", "0-75", "0:0-75", "0xFG", "0x"}) {
    EXPECT_FALSE(ParseHipMask(text, false)) << text;
  }
}

TEST(CuMasks, RestrictCuMaskStaysWithinAllowedAndAddsFewestCus) {
  Random random(1);
  const auto make_sparse_mask = [&] {
    CuMask mask;
    for (uint64_t remaining = random.NextBelow(120); remaining > 0; --remaining) {
      mask.Set(static_cast<int>(random.NextBelow(304)));
    }
    return mask;
  };
  for (int round = 0; round < 500; ++round) {
    const CuMask allowed = make_sparse_mask() | MakeCuRange(96, 103);
    const CuMask requested = make_sparse_mask();
    const CuMask common = requested & allowed;
    const CuMask mask = RestrictCuMask(requested, allowed, 8);
    ASSERT_TRUE(mask.Without(allowed).empty() && common.Without(mask).empty());
    ASSERT_FALSE(HasEmptyXcd(mask, 8));
    ASSERT_EQ(mask == common, !HasEmptyXcd(common, 8));
    ASSERT_TRUE(common.empty() ? mask == allowed : mask.count() < common.count() + 8);
  }
}

TEST(VisibleGpus, ProcessListSelectsOnlyContainerGpus) {
  const Uuid gpus[] = {{"GPU-ab01"}, {"GPU-ab02"}, {"GPU-XX"}};
  const char* by_id = "GPU-ab01,GPU-ab02,GPU-XX";
  const std::vector<std::tuple<const char*, const char*, std::string>> cases = {
      {nullptr, by_id, "012"},  {"2, gpu-AB01", by_id, "20"},
      {"0x1,1,0", by_id, "1"},  {"0,9,1", by_id, "0"},
      {"GPU-ab", by_id, "012"}, {"GPU-XX", by_id, "012"},
      {"", by_id, ""},          {"-1", by_id, ""},
      {"7,4", "4,2,7", "20"},   {"GPU-ab02", "4,2,7", "1"},
      {"0", "4,2,7", "012"},    {"1,0", nullptr, "10"},
      {"GPU-", nullptr, ""},    {"5", nullptr, ""}};
  for (const auto& [process_list, container_list, expected] : cases) {
    std::string chosen;
    const GpuSelection selection = SelectProcessGpus(process_list, container_list, gpus);
    for (const int index : selection.indices()) chosen += std::to_string(index);
    EXPECT_EQ(chosen, expected) << (process_list != nullptr ? process_list : "unset");
  }
}

}  // namespace
}  // namespace quotarig::settings
