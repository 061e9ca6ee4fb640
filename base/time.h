#pragma once

#include <chrono>

namespace quotarig {

using Duration = std::chrono::nanoseconds;

// A clock whose epoch is the start of the scenario. It has no now(): the backend provides the
// current time.
struct ScenarioClock {
  using duration = Duration;
};
using Instant = std::chrono::time_point<ScenarioClock>;

inline constexpr Instant kStartTime{};
inline constexpr Instant kInfiniteTime = Instant::max();

constexpr double ToSeconds(Duration duration) {
  return static_cast<double>(duration.count()) / 1e9;
}
constexpr double ToSeconds(Instant time) { return ToSeconds(time - kStartTime); }

// Returns `time + duration`, or kInfiniteTime on overflow. REQUIRES: neither is negative.
constexpr Instant SaturatingAdd(Instant time, Duration duration) {
  return duration >= kInfiniteTime - time ? kInfiniteTime : time + duration;
}

}  // namespace quotarig
