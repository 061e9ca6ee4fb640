#include "harness/backend/sim/supervisor/memory_maps.h"

#include <gtest/gtest.h>

namespace quotarig::supervisor {
namespace {

TEST(MemoryMaps, ParsesEveryFieldAndSkipsMalformedLines) {
  const std::vector<MemoryMapping> mappings = ParseMemoryMaps(
      "00400000-00452000 r-xp 0000a000 103:1f 173521      /opt/my app/lib.so (deleted)\n"
      "00500000-00400000 rw-p 00000000 00:00 0\n"
      "00600000-0070000g rw-p 00000000 00:00 0\n"
      "00800000-00900000 rw\n"
      "ffffffffff600000-ffffffffff601000 rw-s 00000000 00:00 0 ");
  ASSERT_EQ(mappings.size(), 2U);
  EXPECT_EQ(mappings[0].start, 0x400000U);
  EXPECT_EQ(mappings[0].end, 0x452000U);
  EXPECT_EQ(mappings[0].offset, 0xa000U);
  EXPECT_EQ(mappings[0].device, 0x1030000001fU);
  EXPECT_EQ(mappings[0].inode, 173521U);
  EXPECT_EQ(mappings[0].name, "/opt/my app/lib.so (deleted)");
  EXPECT_TRUE(mappings[0].is_executable && !mappings[0].is_shared);
  EXPECT_EQ(mappings[1].start, 0xffffffffff600000U);
  EXPECT_EQ(mappings[1].name, "");
  EXPECT_TRUE(!mappings[1].is_executable && mappings[1].is_shared);
}

}  // namespace
}  // namespace quotarig::supervisor
