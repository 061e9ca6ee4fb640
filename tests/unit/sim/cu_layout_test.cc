#include "base/cu_layout.h"

#include <gtest/gtest.h>

#include <tuple>

#include "sim/cu_occupancy.h"

namespace quotarig::sim {
namespace {

TEST(CuLayout, IsTheInverseOfListEngineCus) {
  for (const CuLayout& layout : {CuLayout{304, 1, 8, 4}, CuLayout{60, 2, 1, 3}}) {
    const DeviceProfile profile{.cu_count = layout.cu_count,
                                .cus_per_wgp = layout.cus_per_wgp,
                                .xcd_count = layout.xcd_count,
                                .engines_per_xcd = layout.engines_per_xcd};
    int cu_count = 0;
    for (int engine = 0; engine < layout.xcd_count * layout.engines_per_xcd; ++engine) {
      for (int index = 0; const int cu : ListEngineCus(profile, engine)) {
        EXPECT_EQ(
            std::tuple(layout.GetXcdIndex(cu), layout.GetEngineIndex(cu), layout.GetWgpIndex(cu)),
            std::tuple(engine / layout.engines_per_xcd, engine % layout.engines_per_xcd,
                       index / layout.cus_per_wgp));
        ++index;
        ++cu_count;
      }
    }
    EXPECT_EQ(cu_count, layout.cu_count);
  }
}

}  // namespace
}  // namespace quotarig::sim
