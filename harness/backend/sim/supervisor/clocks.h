// The virtual POSIX clocks of tracees.
#pragma once

#include <sys/time.h>

#include <ctime>
#include <optional>

#include "base/time.h"

namespace quotarig::supervisor {

// Clock values at kStartTime, identical in every run. kRealtimeOrigin is 2026-01-01T00:00:00Z.
inline constexpr Duration kMonotonicOrigin = std::chrono::seconds(1000);
inline constexpr Duration kRealtimeOrigin = std::chrono::seconds(1'767'225'600);

// Returns the value of CLOCK_BOOTTIME at `time`.
constexpr Duration GetUptime(Instant time) { return kMonotonicOrigin + (time - kStartTime); }

// A poll, such as a clock read, costs the time spent polling so far >> kPollGrowthBits, clamped to
// [kMinPollCost, kMaxPollCost].
inline constexpr int kPollGrowthBits = 10;
inline constexpr Duration kMinPollCost = std::chrono::nanoseconds(100);
inline constexpr Duration kMaxPollCost = std::chrono::microseconds(100);

// Returns the value of `clock` at kStartTime; nullopt for CPU-time clocks and invalid ids.
std::optional<Duration> GetClockOrigin(clockid_t clock);

// Returns the time at which a clock with `origin` has `clock_value`. It may be before kStartTime.
Instant ToInstant(Duration clock_value, Duration origin);

// Returns nullopt if the kernel would reject `time`. Very large values become Duration::max().
std::optional<Duration> ToDuration(timespec time);
std::optional<Duration> ToDuration(timeval time);

timespec ToTimespec(Duration time);
timeval ToTimeval(Duration time);

}  // namespace quotarig::supervisor
