#include "interposer/limiter/policy/meter.h"

#include <algorithm>
#include <utility>

namespace quotarig::policy {

void Meter::Record(const Work& work, Instant start, Instant end, const Neighbours& neighbours) {
  const Duration elapsed = coverage_.Add(start, end);
  const bool was_alone = neighbours.busy_until <= start;
  balance_ += elapsed - work.expected;
  elapsed_ += elapsed;
  if (neighbours.has_siblings) {
    overlap_ += std::max(elapsed - timeline_.Add(start, end), -Timeline::kStep);
  }
  if (work.known) {
    Tally& tally = was_alone ? undisturbed_ : disturbed_;
    tally.expected += work.expected;
    tally.elapsed += elapsed;
  } else {
    guess_ = std::max({kLeastGuess, elapsed, guess_ / 2});
  }
  if (work.estimate == nullptr) return;
  if (was_alone) {
    work.estimate->Learn(elapsed);
  } else if (!work.estimate->known()) {
    work.estimate->mean = elapsed;
  }
}

Balance Meter::TakeBalance(const Neighbours& neighbours) {
  if (undisturbed_.elapsed >= kCheckSpan) Check();
  const auto [expected, elapsed] = std::exchange(disturbed_, {});
  // Sharing cannot make work faster, nor much slower than an even split would.
  const int queue_count = 1 + neighbours.queues;
  const Duration excess = elapsed - expected * queue_count * 5 / 4;
  const Duration unexplained = std::max({expected * 9 / 10 - elapsed, excess, Duration(0)});
  // Work that is far slower than that has become longer, and pays for its part of the split.
  const Duration cost = excess > elapsed / 2 ? elapsed / std::max(queue_count, 2) : expected;
  const Duration forgiven = std::max(elapsed - cost, Duration(0));
  if (forgiven > Duration(0)) unverified_ += expected;
  doubt_ += forgiven + kSuspicion * unexplained;
  if (DetectSlowdownChange({expected, elapsed})) doubt_ = std::max(doubt_, trust_);
  // What was forgiven is not given back as well.
  const Duration all = std::exchange(elapsed_, {});
  const double charged = forgiven > Duration(0) ? 1 - ToSeconds(forgiven) / ToSeconds(all) : 1;
  return {.charge = std::exchange(balance_, {}) - forgiven,
          .rebate = std::chrono::round<Duration>(std::exchange(overlap_, {}) * charged)};
}

void Meter::Check() {
  const auto [expected, elapsed] = std::exchange(undisturbed_, {});
  if (expected == Duration(0)) return;
  const bool passed = std::chrono::abs(elapsed - expected) <= kTolerance * expected;
  trust_ = passed ? std::clamp(trust_ * kTrustGrowth, kFirstTrust, kMostTrust) : Duration(0);
  doubt_ = {};
  // A small error is taken for a drift, which was half as large on average. A large one is a step,
  // which made this check due at once.
  const double error =
      std::clamp(ToSeconds(elapsed) / ToSeconds(expected) - 1, -2 * kTolerance, 2 * kTolerance);
  const Duration corrected = std::min(std::exchange(unverified_, {}), kMaxCorrectedWork);
  balance_ += std::chrono::round<Duration>(corrected * error / 2);
  const SlowdownRange recent = std::exchange(recent_slowdown_, {});
  confirmed_slowdown_ = passed ? SlowdownRange{std::min(confirmed_slowdown_.min, recent.min),
                                               std::max(confirmed_slowdown_.max, recent.max)}
                               : SlowdownRange{};
}

void Meter::SlowdownRange::Decay(double slowdown) {
  if (slowdown < min || slowdown > max) return;
  min += (slowdown - min) / kSlowdownMemory;
  max += (slowdown - max) / kSlowdownMemory;
}

// A kernel that changes by less than sharing could explain shows only as another slowdown.
bool Meter::DetectSlowdownChange(const Tally& work) {
  span_.expected += work.expected;
  span_.elapsed += work.elapsed;
  if (span_.expected < kSlowdownSpan) return false;
  const auto [expected, elapsed] = std::exchange(span_, {});
  const double slowdown = ToSeconds(elapsed) / ToSeconds(expected);
  recent_slowdown_.Decay(slowdown);
  confirmed_slowdown_.Decay(slowdown);
  recent_slowdown_ = {std::min(recent_slowdown_.min, slowdown),
                      std::max(recent_slowdown_.max, slowdown)};
  return slowdown > confirmed_slowdown_.max * (1 + kTolerance) ||
         slowdown < confirmed_slowdown_.min * (1 - kTolerance);
}

}  // namespace quotarig::policy
