#pragma once

#include <cstdint>
#include <optional>

#include "base/time.h"

namespace quotarig::sim {

struct Kernel {
  Duration time{};          // solo duration on the unmasked GPU; Duration::max() never completes
  double memory_bound = 0;  // the fraction of `time` spent on memory accesses, in [0, 1]
  uint64_t workgroups = UINT64_MAX;
  // Package power when this kernel runs alone at the maximum clock. If unset, it is derived from
  // the profile.
  std::optional<double> watts = std::nullopt;
};

enum class Priority { kLow, kNormal, kHigh };

// Is notified when its kernel or copy completes. Has at most one in progress at a time.
class CompletionListener {
 public:
  virtual void OnWorkCompleted() = 0;  // may start the next kernel or copy

 protected:
  ~CompletionListener() = default;
};

// Rounds `ns` to the nearest nanosecond, clamped to [0, Duration::max()].
constexpr Duration RoundToDuration(double ns) {
  if (ns >= 0x1p62) return Duration::max();
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): `ns` is positive, and llround is expensive.
  return Duration(ns > 0 ? static_cast<int64_t>(ns + 0.5) : 0);
}

}  // namespace quotarig::sim
