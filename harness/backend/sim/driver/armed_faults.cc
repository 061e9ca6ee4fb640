#include "harness/backend/sim/driver/armed_faults.h"

namespace quotarig::driver {

void ArmedFaults::Arm(size_t event_index, const scenario::Event& event,
                      run_log::ProcessId process) {
  if (event.kind == scenario::EventKind::kHang) {
    hangs_.emplace(process, event_index);
  } else {
    failures_.emplace(process, ArmedFailure{event_index, &event});
  }
}

std::set<std::string_view> ArmedFaults::ListFailingFunctions(run_log::ProcessId process) const {
  std::set<std::string_view> functions;
  for (auto [failure, end] = failures_.equal_range(process); failure != end; ++failure) {
    functions.insert(failure->second.event->call);
  }
  return functions;
}

int ArmedFaults::CountCall(run_log::ProcessId process, std::string_view function) {
  int status = 0;
  for (auto [entry, end] = failures_.equal_range(process); entry != end; ++entry) {
    ArmedFailure& failure = entry->second;
    if (failure.event->call != function || ++failure.call_count != failure.event->nth ||
        status != 0)
      continue;
    status = failure.event->status;
    triggered_.insert(failure.event_index);
  }
  return status;
}

bool ArmedFaults::HasArmedHang(run_log::ProcessId process) const {
  return hangs_.contains(process);
}

void ArmedFaults::MarkHangTriggered(run_log::ProcessId process) {
  triggered_.insert(hangs_.extract(hangs_.lower_bound(process)).mapped());
}

}  // namespace quotarig::driver
