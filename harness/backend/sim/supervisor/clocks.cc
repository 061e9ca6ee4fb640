#include "harness/backend/sim/supervisor/clocks.h"

namespace quotarig::supervisor {
namespace {

constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;

}  // namespace

std::optional<Duration> GetClockOrigin(clockid_t clock) {
  switch (clock) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_REALTIME_ALARM:
    case CLOCK_TAI:
      return kRealtimeOrigin;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_BOOTTIME:
    case CLOCK_BOOTTIME_ALARM:
      return kMonotonicOrigin;
    default:
      return std::nullopt;
  }
}

Instant ToInstant(Duration clock_value, Duration origin) {
  return clock_value == Duration::max() ? kInfiniteTime : kStartTime + (clock_value - origin);
}

std::optional<Duration> ToDuration(timespec time) {
  if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= kNanosecondsPerSecond)
    return std::nullopt;
  // Well short of overflow, so that origins and later times can still be added.
  constexpr int64_t kInfiniteSeconds = INT64_MAX / 2 / kNanosecondsPerSecond;
  if (time.tv_sec >= kInfiniteSeconds) return Duration::max();
  return Duration(time.tv_sec * kNanosecondsPerSecond + time.tv_nsec);
}

std::optional<Duration> ToDuration(timeval time) {
  if (time.tv_usec < 0 || time.tv_usec >= 1'000'000) return std::nullopt;
  return ToDuration(timespec{time.tv_sec, time.tv_usec * 1000});
}

timespec ToTimespec(Duration time) {
  return {time.count() / kNanosecondsPerSecond, time.count() % kNanosecondsPerSecond};
}

timeval ToTimeval(Duration time) {
  return {time.count() / kNanosecondsPerSecond, time.count() % kNanosecondsPerSecond / 1000};
}

}  // namespace quotarig::supervisor
