// Faults that a scenario injects into its processes and GPUs.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "harness/scenario/model/expectation.h"
#include "harness/scenario/model/location.h"
#include "harness/scenario/model/node.h"

namespace quotarig::scenario {

// The kinds before kLose target processes; kLose and later kinds target GPUs.
enum class EventKind : uint8_t {
  kKill,
  kPause,
  kDelay,
  kHang,
  kFail,
  kLose,
  kReset,
  kEcc,
  kThrottle
};
inline constexpr std::array<std::string_view, 9> kEventKeys = {
    "kill", "pause", "delay", "hang", "fail", "lose", "reset", "ecc", "throttle"};

struct Event {
  Location location;
  Instant at{};
  std::string target;  // as written in the scenario
  std::vector<PodAddress> processes;
  EventKind kind = EventKind::kKill;
  std::vector<GpuId> gpus;  // all partitions of each targeted package

  std::optional<Duration> duration;  // of a reset or pause; optional for a throttle or delay
  bool correctable = false;          // of an ECC error
  int clock_mhz = 0;

  // In each targeted process, the `nth` invocation of `call` after `at` returns `status`.
  std::string call;
  uint64_t nth = 0;
  int status = 0;
  // If nonzero, the process is instead killed or paused during that invocation, before the
  // interposer executes its instruction with this ordinal.
  uint64_t instruction = 0;

  Duration max_delay{};

  // True if the event applies at `at` to the processes then running. Other process events are armed
  // at `at` and trigger later.
  bool is_immediate() const { return kind <= EventKind::kPause && instruction == 0; }
  bool needs_tracer() const {
    return kind == EventKind::kPause || kind == EventKind::kDelay || instruction != 0;
  }
  std::string_view key() const { return kEventKeys[static_cast<size_t>(kind)]; }
};

}  // namespace quotarig::scenario
