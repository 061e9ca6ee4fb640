#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/event.h"

namespace quotarig::driver {

// The `hang` and `fail` events that are armed for each process.
class ArmedFaults {
 public:
  // Arms `event`, the scenario's event at `event_index`, for `process`. `event` must outlive this
  // object.
  void Arm(size_t event_index, const scenario::Event& event, run_log::ProcessId process);

  std::set<std::string_view> ListFailingFunctions(run_log::ProcessId process) const;
  // Counts a call of `function`. Returns the status to inject, or 0.
  int CountCall(run_log::ProcessId process, std::string_view function);

  bool HasArmedHang(run_log::ProcessId process) const;
  void MarkHangTriggered(run_log::ProcessId process);

  // The indices of the events that have triggered.
  const std::set<size_t>& triggered() const { return triggered_; }

 private:
  struct ArmedFailure {
    size_t event_index;
    const scenario::Event* event;
    uint64_t call_count = 0;
  };

  std::multimap<run_log::ProcessId, ArmedFailure> failures_;
  std::multimap<run_log::ProcessId, size_t> hangs_;
  std::set<size_t> triggered_;
};

}  // namespace quotarig::driver
