#pragma once

#include <cstdint>
#include <optional>

#include "base/random.h"
#include "base/time.h"
#include "harness/scenario/model/step.h"

namespace quotarig::workload {

// Generates the request arrival times of a `play` step.
class ArrivalGenerator {
 public:
  ArrivalGenerator(const scenario::Play& play, Instant start, Random random);

  // Returns the next arrival time, or nullopt after the last. `now` is when the previous request
  // completed. Only back-to-back requests use it; with `every`, arrivals are open-loop.
  std::optional<Instant> Next(Instant now);

  // Returns the end of the step's `for` duration, if it has one.
  std::optional<Instant> end() const { return end_; }

 private:
  Duration NextInterarrivalTime(Duration mean);

  const scenario::Play& play_;
  Random random_;
  Instant last_arrival_;
  std::optional<Instant> end_;
  uint64_t arrival_count_ = 0;
};

}  // namespace quotarig::workload
