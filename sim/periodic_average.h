#pragma once

#include "base/time.h"

namespace quotarig::sim {

// Averages a piecewise-constant value over fixed periods, as GPU firmware does for its sensors.
// `now` must not decrease between calls.
class PeriodicAverage {
 public:
  PeriodicAverage(Duration period, double value) : period_(period), value_(value), mean_(value) {}

  void Set(Instant now, double value) {
    if (value == value_) return;
    Advance(now);
    value_ = value;
  }

  // Returns the mean over the last complete period.
  double GetMean(Instant now) {
    Advance(now);
    return mean_;
  }

  // Returns the integral of the value from kStartTime to `now`, in value-seconds.
  double GetIntegral(Instant now) {
    Advance(now);
    return integral_ns_ / 1e9;
  }

 private:
  void Advance(Instant now) {
    if (now - period_start_ >= period_) {
      const Instant period_start = now - (now - kStartTime) % period_;
      if (period_start - period_start_ > period_) {
        Integrate(period_start - period_);
        integral_at_period_start_ = integral_ns_;
      }
      Integrate(period_start);
      mean_ = (integral_ns_ - integral_at_period_start_) / static_cast<double>(period_.count());
      integral_at_period_start_ = integral_ns_;
      period_start_ = period_start;
    }
    Integrate(now);
  }

  void Integrate(Instant until) {
    integral_ns_ += value_ * static_cast<double>((until - integrated_until_).count());
    integrated_until_ = until;
  }

  Duration period_;
  double value_;
  double mean_;
  double integral_ns_ = 0;
  double integral_at_period_start_ = 0;
  Instant integrated_until_;
  Instant period_start_;
};

}  // namespace quotarig::sim
