// The observer's feedback controller: computes the tokens to add to a bucket after each sample.
#pragma once

#include <algorithm>

#include "base/time.h"

namespace quotarig::baselines {

// A token is a workgroup, whose duration differs a millionfold between programs. So the refill is
// adjusted multiplicatively, where HAMi-core adds a number of tokens fixed by the GPU's size.
// docs/design/baselines.md says how the constants were chosen. All zero bytes are the initial
// state.
class RefillController {
 public:
  static constexpr Duration kPeriod = std::chrono::milliseconds(100);
  static constexpr double kCapacityInRefills = 2;  // the bucket's capacity

  struct Sample {
    double limit_percent;
    double busy_percent;
    double cost;         // of a recent launch, in tokens
    bool was_throttled;  // whether a launch has blocked since the last sample
  };

  double ComputeRefill(const Sample& sample) {
    const double error = (sample.limit_percent - sample.busy_percent) / sample.limit_percent;
    if (error < 0.5) found_scale_ = true;
    if (tokens_ == 0) tokens_ = sample.cost;
    if (error < 0) {
      tokens_ /= 1 - kGain * error;
    } else if (sample.was_throttled) {  // an unthrottled program needs no more tokens
      tokens_ *= found_scale_ ? 1 + kGain * error : kSearchFactor;
    }
    tokens_ = std::max(tokens_, kMinLaunchesPerPeriod * sample.cost);
    return tokens_;
  }

 private:
  static constexpr double kGain = 0.6;
  static constexpr double kSearchFactor = 4;             // until use first reaches half the limit
  static constexpr double kMinLaunchesPerPeriod = 0.05;  // lets the refill recover

  double tokens_;
  bool found_scale_;
};

}  // namespace quotarig::baselines
