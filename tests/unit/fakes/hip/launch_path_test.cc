// Tests of the mutex and the kernel argument store on the launch path.
#include <gtest/gtest.h>
#include <sched.h>

#include <cstring>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "base/random.h"
#include "fakes/common/mutex.h"
#include "fakes/hip/stream/kernarg_buffer.h"

namespace quotarig::fakes {
namespace {

// Each thread yields between reading the count and writing it.
int CountUnderLock(bool on_one_cpu) {
  cpu_set_t cpu_set;
  CPU_ZERO(&cpu_set);
  CPU_SET(sched_getcpu(), &cpu_set);
  is_serialized = on_one_cpu;
  Mutex mutex;
  int count = 0;
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      if (on_one_cpu) sched_setaffinity(0, sizeof cpu_set, &cpu_set);
      for (int iteration = 0; iteration < 25; ++iteration) {
        const std::lock_guard lock(mutex);
        const int before = count;
        sched_yield();
        count = before + 1;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  is_serialized = false;
  return count;
}

TEST(Mutex, ProvidesMutualExclusionWithAndWithoutLockPrefix) {
  EXPECT_EQ(CountUnderLock(false), 100);
  EXPECT_EQ(CountUnderLock(true), 100);
}

TEST(ArgumentStore, KeepsArgumentsUntilKernelCompletes) {
  struct Copy {
    uint64_t position;
    const std::byte* address;
    std::vector<std::byte> bytes;
  };
  Random random(1);
  fake_hip::KernargBuffer store;
  std::deque<Copy> live;
  for (uint64_t position = 1; position < 3000; ++position) {
    const size_t size = 1 + random.NextBelow(random.NextBelow(50) == 0 ? 40'000 : 1000);
    const std::vector bytes(size, static_cast<std::byte>(position));
    live.push_back({position, static_cast<std::byte*>(store.Add(bytes, position)), bytes});
    ASSERT_EQ(reinterpret_cast<uintptr_t>(live.back().address) % 16, 0U);
    if (random.NextBelow(40) != 0) continue;

    const uint64_t completed_position = position - random.NextBelow(live.size());
    for (; !live.empty() && live.front().position <= completed_position; live.pop_front()) {
      const Copy& copy = live.front();
      ASSERT_EQ(std::memcmp(copy.address, copy.bytes.data(), copy.bytes.size()), 0)
          << copy.position;
    }
    store.ReleaseCompleted(completed_position);
  }
}

}  // namespace
}  // namespace quotarig::fakes
