// An ordinary GPU test. Each case runs as a pod of its own, with 1024 MiB.
#include <gtest/gtest.h>

#include <cstddef>

// Include <hip/hip_runtime_api.h> instead, if it is installed.
extern "C" int hipMalloc(void** block, size_t size);

namespace {

constexpr int kSuccess = 0;
constexpr int kOutOfMemory = 2;

int Allocate(size_t mib) {
  void* block = nullptr;
  return hipMalloc(&block, mib << 20);
}

TEST(Limit, GrantsAllOfIt) { EXPECT_EQ(Allocate(1024), kSuccess); }

TEST(Limit, CountsEarlierBlocks) {
  ASSERT_EQ(Allocate(600), kSuccess);
  EXPECT_EQ(Allocate(600), kOutOfMemory);
}

}  // namespace
