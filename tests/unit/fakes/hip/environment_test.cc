#include "fakes/hip/core/environment.h"

#include <gtest/gtest.h>

namespace quotarig {
namespace {

using fake_hip::MaskWords;

TEST(HipVisibleDevices, SkipsDuplicatesAndStopsAtInvalidEntry) {
  const std::pair<const char*, std::vector<size_t>> cases[] = {
      {"1,1,0", {1, 0}}, {"0, 1", {0}},    {"9,0", {}},     {"01", {}},      {"-1", {}},
      {"", {}},          {"GPU-ab2", {1}}, {"GPU-ab", {0}}, {"GPU-AB2", {}},
  };
  for (const auto& [text, visible] : cases) {
    EXPECT_EQ(fake_hip::ParseVisibleDevices(text, {"GPU-ab1", "GPU-ab2"}), visible) << text;
  }
}

TEST(RocGlobalCuMask, ParsesHexadecimalFromLeastSignificantDigit) {
  const std::pair<const char*, MaskWords> cases[] = {
      {"0xFF", {0xff}}, {"ff", {0xff}},  {"255", {0x255}},
      {"0x0", {}},      {"zz", {}},      {"0-75", {}},
      {"0:0-75", {}},   {"0xFG", {0xf}}, {"0x300000001", {1, 3}},
  };
  for (const auto& [text, mask] : cases)
    EXPECT_EQ(fake_hip::ParseGlobalMask(text, 304), mask) << text;
  EXPECT_EQ(fake_hip::ParseGlobalMask("0x3f00000000", 38), (MaskWords{0, 0xf}));
}

TEST(StreamMask, IsRestrictedToGlobalMask) {
  EXPECT_EQ(fake_hip::CombineMasks({0x0f}, {0x3c}), MaskWords{0x0c});
  EXPECT_EQ(fake_hip::CombineMasks({0x0f}, {0xf0}), MaskWords{0x0f});
  EXPECT_EQ(fake_hip::CombineMasks({0x0f}, {}), MaskWords{0x0f});
  EXPECT_EQ(fake_hip::CombineMasks({}, {0xf0}), MaskWords{0xf0});
}

TEST(StreamMask, ExpandsEachBitToTwoCusOnRdna) {
  EXPECT_EQ(fake_hip::ExpandWgpMask({0x80010005}), (MaskWords{0x33, 0xc0000003}));
}

}  // namespace
}  // namespace quotarig
