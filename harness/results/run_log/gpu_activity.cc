#include "harness/results/run_log/gpu_activity.h"

namespace quotarig::run_log {

void GpuActivity::AddSample(Instant time) {
  constexpr Duration kSampleInterval = std::chrono::milliseconds(10);
  next_sample_time_ = SaturatingAdd(time, kSampleInterval);
  const auto is_last_below_chord = [&] {
    const Sample& first = samples_.end()[-2];
    const Sample& last = samples_.back();
    return ToSeconds(last.time - first.time) * ToSeconds(busy_time_ - first.busy_time) <=
           ToSeconds(time - first.time) * ToSeconds(last.busy_time - first.busy_time);
  };
  while (samples_.size() >= 2 && is_last_below_chord()) samples_.pop_back();
  samples_.push_back({time, busy_time_});
}

Duration GpuActivity::ComputeThrottleTime(int limit_percent) const {
  const double cost_factor = 100.0 / limit_percent;
  // busy_time_ lacks the early part of a long command that ends after short ones on other queues.
  double debt_s = ToSeconds(max_command_time_) * (cost_factor - 1);
  for (const Sample& sample : samples_) {
    debt_s = std::max(debt_s, ToSeconds(busy_time_ - sample.busy_time) * cost_factor -
                                  ToSeconds(busy_end_ - sample.time));
  }
  constexpr double kMaxDebtSeconds = 1e9;  // below the range of a Duration
  return std::chrono::duration_cast<Duration>(
      std::chrono::duration<double>(std::min(debt_s, kMaxDebtSeconds)));
}

}  // namespace quotarig::run_log
