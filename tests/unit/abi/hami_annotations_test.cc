#include "abi/hami_annotations.h"

#include <gtest/gtest.h>

#include "base/cu_list.h"

namespace quotarig::hami {
namespace {

TEST(Annotations, RoundTripAndRejectMalformedText) {
  const AllocatedDevices devices = {{}, {{"g1", "AMD X", 16384, 76}, {"g\"0", "AMD X", 1, 3}}};
  const AllocatedCus cus = {{"g1", *ParseCuList("0-3,8")}, {"g\"0", CuMask::FirstN(3)}};
  const auto written = BuildPlacementAnnotations("n", devices, cus, 7);
  EXPECT_EQ(written.at(kDevicesAllocated), R"(;g1,AMD X,16384,76:g"0,AMD X,1,3:;)");
  EXPECT_EQ(written.at(kCusAllocated), R"({"g\"0":"0-2","g1":"0-3,8"})");
  EXPECT_TRUE(ParseAllocatedDevices(written.at(kDevicesAllocated)) == devices);
  EXPECT_TRUE(ParseAllocatedCus(R"( { "g\u0031": "8,0-3", "g\"0" : "0-2" } )") == cus);
  for (const char* text : {"g,T,1:;", ",T,1,1:;", "g,T,-1,1:;", "g,T,1,1,1:;", "g,T,1Gi,1:;"}) {
    EXPECT_FALSE(ParseAllocatedDevices(text)) << text;
  }
  for (const char* text : {"", "{", R"({"g":0})", R"({"g":"0",})", R"({"g":"0"}x)", R"({"g\)"}) {
    EXPECT_FALSE(ParseAllocatedCus(text)) << text;
  }
}

}  // namespace
}  // namespace quotarig::hami
