// A summary of when one process had work on one GPU. Its size does not grow with the run's
// duration.
#pragma once

#include <algorithm>
#include <vector>

#include "base/time.h"

namespace quotarig::run_log {

class GpuActivity {
 public:
  // Call for each kernel or copy, in order of `end`. A cancelled command ends when it is cancelled.
  void AddCommand(Instant submitted, Instant start, Instant end) {
    max_queue_time_ = std::max(max_queue_time_, end - submitted);
    max_command_time_ = std::max(max_command_time_, end - start);
    if (busy_end_ > kStartTime) max_idle_time_ = std::max(max_idle_time_, start - busy_end_);
    if (start >= next_sample_time_ && start >= busy_end_) AddSample(start);
    busy_time_ += std::max(end - std::max(start, busy_end_), Duration::zero());
    busy_end_ = std::max(busy_end_, end);
  }

  // The end of the last command; kStartTime if there was none.
  Instant busy_end() const { return busy_end_; }
  // The longest time from a command's submission to its end, and from its start to its end.
  Duration max_queue_time() const { return max_queue_time_; }
  Duration max_command_time() const { return max_command_time_; }
  // The longest time between two commands.
  Duration max_idle_time() const { return max_idle_time_; }

  // Returns how long after busy_end() a token bucket that refills at `limit_percent` of the GPU's
  // time may delay the next command. REQUIRES: `limit_percent` is from 1 to 100.
  Duration ComputeThrottleTime(int limit_percent) const;

 private:
  struct Sample {
    Instant time;
    Duration busy_time;  // before `time`
  };

  void AddSample(Instant time);

  Instant busy_end_;
  Duration max_queue_time_{};
  Duration busy_time_{};
  Duration max_command_time_{};
  Duration max_idle_time_{};
  Instant next_sample_time_;
  // The convex hull of the starts of busy periods. For every limit, it contains the start that
  // gives the largest token deficit.
  std::vector<Sample> samples_;
};

}  // namespace quotarig::run_log
