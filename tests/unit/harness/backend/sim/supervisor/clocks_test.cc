#include "harness/backend/sim/supervisor/clocks.h"

#include <gtest/gtest.h>

namespace quotarig::supervisor {
namespace {

using namespace std::chrono_literals;

TEST(Clocks, OriginsAreThoseOfTheDesignDocument) {
  for (const clockid_t clock : {CLOCK_REALTIME, CLOCK_REALTIME_COARSE, CLOCK_REALTIME_ALARM})
    EXPECT_EQ(GetClockOrigin(clock), std::chrono::sys_days(2026y / 1 / 1).time_since_epoch());
  for (const clockid_t clock : {CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME})
    EXPECT_EQ(GetClockOrigin(clock), 1000s);
  for (const clockid_t clock : {CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID, -6, 99})
    EXPECT_EQ(GetClockOrigin(clock), std::nullopt);
}

TEST(Clocks, ToDurationAcceptsOnlyNormalizedNonNegativeTimes) {
  EXPECT_EQ(ToDuration(timespec{1, 999'999'999}), 2s - 1ns);
  EXPECT_EQ(ToDuration(timeval{1, 999'999}), 2s - 1us);
  for (const timespec time : {timespec{-1, 0}, timespec{0, -1}, timespec{0, 1'000'000'000}})
    EXPECT_EQ(ToDuration(time), std::nullopt);
  for (const timeval time : {timeval{-1, 0}, timeval{0, -1}, timeval{0, INT64_MAX}})
    EXPECT_EQ(ToDuration(time), std::nullopt);
}

TEST(Clocks, ToInstantSubtractsOriginAndSaturates) {
  EXPECT_EQ(ToInstant(1003s, 1000s), kStartTime + 3s);
  EXPECT_EQ(ToInstant(ToDuration(timespec{INT64_MAX, 0}).value(), 1000s), kInfiniteTime);
}

TEST(Clocks, TimespecIsExactAndTimevalTruncates) {
  EXPECT_EQ(ToDuration(ToTimespec(3s + 1999ns)), 3s + 1999ns);
  EXPECT_EQ(ToDuration(ToTimeval(3s + 1999ns)), 3s + 1us);
}

}  // namespace
}  // namespace quotarig::supervisor
