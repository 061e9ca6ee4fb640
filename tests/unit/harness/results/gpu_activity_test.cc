#include "harness/results/run_log/gpu_activity.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>

#include "base/random.h"
#include "run_log_builder.h"

namespace quotarig::test {
namespace {

TEST(GpuActivity, CountsOverlappingCommandsOnceAndFindsTheLongestQueueTime) {
  run_log::GpuActivity activity;
  activity.AddCommand(Ms(0), Ms(0), Ms(100));
  activity.AddCommand(Ms(0), Ms(50), Ms(150));
  activity.AddCommand(Ms(149), Ms(150), Ms(160));
  EXPECT_EQ(activity.busy_end(), Ms(160));
  EXPECT_EQ(activity.max_queue_time(), std::chrono::milliseconds(150));
  EXPECT_NEAR(ToSeconds(activity.ComputeThrottleTime(25)), 0.48, 1e-6);
}

TEST(GpuActivity, ThrottleTimeMatchesATokenBucketAtEveryLimit) {
  for (const int limit_percent : {1, 10, 30, 75}) {
    Random random(limit_percent);
    run_log::GpuActivity activity;
    Instant end;
    Instant throttled_until;
    for (int index = 0; index < 2000; ++index) {
      const uint64_t max_gap_ms = random.NextBelow(50) == 0 ? 20'000 : 3;
      const Instant start = end + std::chrono::milliseconds(random.NextBelow(max_gap_ms));
      const Duration time = std::chrono::milliseconds(3);
      end = start + time;
      activity.AddCommand(start, start, end);
      throttled_until = std::max(throttled_until, start) + time * 100 / limit_percent;
      constexpr double kSampleIntervalSeconds = 0.01;
      ASSERT_NEAR(ToSeconds(activity.ComputeThrottleTime(limit_percent)),
                  ToSeconds(throttled_until - end), kSampleIntervalSeconds)
          << limit_percent << " %, command " << index;
    }
  }
}

}  // namespace
}  // namespace quotarig::test
