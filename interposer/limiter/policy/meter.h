// Turns timestamps into charges. Work that had the GPU to itself costs the time that it took. Work
// that ran beside a neighbour's took longer, and costs what it is known to take alone. The
// container's other processes are no neighbours: time that they have paid for too is a rebate.
#pragma once

#include <limits>

#include "base/time.h"
#include "interposer/limiter/policy/coverage.h"
#include "interposer/limiter/policy/estimates.h"
#include "interposer/limiter/policy/seat.h"
#include "interposer/limiter/policy/timeline.h"
#include "interposer/limiter/policy/tuning.h"

namespace quotarig::policy {

// One kernel, or several that ran back to back.
struct Work {
  Estimate* estimate = nullptr;  // null for several
  Duration expected{};           // what was paid for it in advance
  bool known = false;            // whether that was more than a guess
};

// Either may be negative.
struct Balance {
  Duration charge{};  // to the process, beyond what it paid in advance
  Duration rebate{};  // to the container
};

class Meter {
 public:
  explicit Meter(Timeline& timeline) : timeline_(timeline) {}

  Work Expect(Estimate& estimate) const {
    return {&estimate, estimate.mean > Duration(0) ? estimate.mean : guess_, estimate.known()};
  }

  // REQUIRES: work is recorded in the order in which it ended.
  void Record(const Work& work, Instant start, Instant end, const Neighbours& neighbours);

  // For the work recorded since the last call.
  Balance TakeBalance(const Neighbours& neighbours);

  // Judges the estimates by the undisturbed work so far, however little.
  void Check();

  // Whether the estimates should be checked before more is forgiven on their word.
  bool in_doubt() const { return doubt_ >= trust_; }

 private:
  struct Tally {
    Duration expected{};
    Duration elapsed{};
  };

  // Of elapsed over expected time. Empty at first.
  struct SlowdownRange {
    double min = std::numeric_limits<double>::infinity();
    double max = 0;

    // Moves both bounds toward `slowdown` by 1 / kSlowdownMemory of their distance.
    void Decay(double slowdown);
  };

  // Adds disturbed work. Returns whether that completes a span whose slowdown is unconfirmed.
  bool DetectSlowdownChange(const Tally& work);

  Coverage coverage_;
  Timeline& timeline_;
  Duration guess_ = kFirstGuess;
  Duration balance_{};
  Duration elapsed_{};                // since the last TakeBalance
  Duration overlap_{};                // the part of that which siblings had recorded
  Tally disturbed_;                   // since the last TakeBalance
  Tally undisturbed_;                 // since the last Check
  Tally span_;                        // the disturbed work of the current kSlowdownSpan
  SlowdownRange recent_slowdown_;     // since the last Check
  SlowdownRange confirmed_slowdown_;  // before a Check that passed
  Duration unverified_{};  // disturbed work that was charged by estimate since the last Check
  Duration doubt_{};
  Duration trust_{};
};

}  // namespace quotarig::policy
