#include <gtest/gtest.h>

#include "fakes/hsa/core/environment.h"

namespace quotarig {
namespace {

CuMask MakeCuRange(int first, int last) {
  return CuMask::FirstN(last + 1).Without(CuMask::FirstN(first));
}

TEST(HsaCuMask, ParsesLikeRocrForTwoGpusWith304Cus) {
  const struct {
    const char* text;
    std::map<uint32_t, CuMask> masks;
    const char* ignored = "";
  } cases[] = {
      {"", {}},
      {"0:0-75", {{0, MakeCuRange(0, 75)}}},
      {" 0 : 0 - 7 ; 1:0xf0", {{0, MakeCuRange(0, 7)}, {1, MakeCuRange(4, 7)}}},
      {"0,1:0-7", {{0, MakeCuRange(0, 7)}, {1, MakeCuRange(0, 7)}}},
      {"0:0x600000000", {{0, MakeCuRange(33, 34)}}},
      {"0xFF", {}, "0xFF"},
      {"0:FF", {}, "0:FF"},
      {"0:", {}, "0:"},
      {"0:0x0", {}, "0:0x0"},
      {"0:0-7,4", {}, "0:0-7,4"},
      {"0:9,7-0", {}, "0:9,7-0"},
      {"0:0-7;0:8-15", {{0, MakeCuRange(0, 7)}}, "0:8-15"},
      {"0:0-7;;1:0-7", {{0, MakeCuRange(0, 7)}}, ";1:0-7"},
      {"1:zz;0:0-7", {}, "1:zz;0:0-7"},
      {"5:0-7;0:0-7", {}, "5:0-7;0:0-7"},
      {"2:0-7;0:0-7", {{0, MakeCuRange(0, 7)}, {2, MakeCuRange(0, 7)}}},
      {"0:0-99999999999999999999999", {{0, MakeCuRange(0, 304)}}},
      {"0:400", {}, "0:400"},
      {"0:304", {{0, MakeCuRange(304, 304)}}},
      {"0:0-7,;", {{0, MakeCuRange(0, 7)}}},
      {"0:-3", {{0, MakeCuRange(0, 3)}}},
      {"0:3-", {{0, MakeCuRange(3, 3)}}},
      {"0:1,,2", {}, "0:1,,2"},  // crashes ROCr
  };
  for (const auto& [text, masks, ignored] : cases) {
    const fake_hsa::CuMaskSetting setting = fake_hsa::ParseCuMaskSetting(text, 2, 304);
    EXPECT_TRUE(setting.masks == masks) << text;
    EXPECT_EQ(setting.ignored, ignored) << text;
  }
}

TEST(RocrVisibleDevices, StopsAtInvalidOrDuplicateEntry) {
  const std::pair<const char*, std::vector<uint32_t>> cases[] = {
      {"1,0", {1, 0}},
      {"0x1", {1}},
      {"1,1,0", {1}},
      {"0,9,1", {0}},
      {"", {}},
      {"0,9,,1", {0}},
      {"-1", {}},
      {" 1 , 0", {1, 0}},
      {"gpu-AB2,0", {1, 0}},
      {"GPU-ab", {}},
      {"GPU-ab10000000000000", {0}},
  };
  for (const auto& [text, visible] : cases) {
    EXPECT_EQ(fake_hsa::ParseVisibleDevices(text, {0xab1ULL << 52, 0xab2ULL << 52}), visible)
        << text;
  }
}

}  // namespace
}  // namespace quotarig
