#pragma once

#include <vector>

#include "sim/engine.h"
#include "sim/kernel.h"

namespace quotarig::sim {

// One direction of a PCIe or xGMI link. Concurrent copies share its bandwidth equally.
class Link {
 public:
  explicit Link(Engine& engine)
      : engine_(engine), timer_(engine, [this] { CompleteFirstCopy(); }) {}

  // `time` is the copy's duration without contention.
  void StartCopy(CompletionListener& listener, Duration time);
  // Cancels the copy of `listener`, if any, without notifying it.
  void AbortCopy(CompletionListener& listener);

 private:
  struct Flow {
    CompletionListener* listener;
    double remaining_ns;
  };

  void UpdateProgress();
  void SetTimer();
  void CompleteFirstCopy();

  Engine& engine_;
  std::vector<Flow> flows_;  // sorted by completion time
  Instant last_update_time_;
  Timer timer_;
};

}  // namespace quotarig::sim
