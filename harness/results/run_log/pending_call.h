// A call into the runtime that had not returned when its process ended.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/time.h"

namespace quotarig::run_log {

// The GPU work that a function may wait for.
enum class WaitScope : uint8_t {
  kNone,    // allocations and queries
  kLaunch,  // a free queue slot, or admission by a limiter
  kStream,  // what was launched on one stream before the call
  kDevice,  // any work of the process
};
inline constexpr size_t kWaitScopeCount = 4;

WaitScope GetWaitScope(std::string_view function);

struct PendingCall {
  std::string function;
  Instant start;
  // The longest call of the same WaitScope that has returned in this process.
  Duration max_completed_time{};
  // When any thread or forked child of the process last began a call.
  Instant latest_call_start;
};

}  // namespace quotarig::run_log
