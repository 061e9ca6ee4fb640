#include "interposer/support/gpus.h"

#include <gtest/gtest.h>

namespace quotarig::support {
namespace {

TEST(ParsePciBusId, PacksAllFourFieldsAndRejectsMalformedText) {
  EXPECT_EQ(ParsePciBusId("0000:05:00.0"), 0x500U);
  EXPECT_EQ(ParsePciBusId("001a:C5:1f.6"), 0x1a'0000'c5feU);
  for (const char* text : {"", "card0", "05:00.0", "0000:05:00", "0000:05:00.0x"})
    EXPECT_FALSE(ParsePciBusId(text)) << text;
}

}  // namespace
}  // namespace quotarig::support
