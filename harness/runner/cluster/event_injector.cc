#include "harness/runner/cluster/event_injector.h"

#include <algorithm>
#include <climits>

#include "base/check.h"

namespace quotarig::runner {

void EventInjector::ScheduleEvents(const std::vector<scenario::Event>& events) {
  run_log_.event_applied.resize(events.size());
  for (size_t event_index = 0; event_index < events.size(); ++event_index) {
    const scenario::Event& event = events[event_index];
    const EventPriority priority =
        event.is_immediate() ? EventPriority::kKill : EventPriority::kFault;
    event_queue_.emplace(std::pair(event.at, priority), [this, &event, event_index] {
      event.gpus.empty() ? ApplyProcessEvent(event, event_index)
                         : ApplyGpuEvent(event, event_index);
    });
  }
}

void EventInjector::ApplyProcessEvent(const scenario::Event& event, size_t event_index) {
  const auto get_pod_index = [](const run_log::Process& process) {
    return process.pod.value_or(INT_MAX);
  };
  for (const scenario::PodAddress& target : event.processes) {
    for (auto next = std::ranges::lower_bound(run_log_.processes, target.pod, {}, get_pod_index);
         next != run_log_.processes.end() && next->pod == target.pod; ++next) {
      const run_log::Process& process = *next;
      if (process.ended || !target.Matches(target.pod, process.container, process.index)) continue;
      const auto id = static_cast<run_log::ProcessId>(&process - run_log_.processes.data());
      if (process.started || !event.is_immediate()) ApplyEventToProcess(event, event_index, id);
    }
  }
}

void EventInjector::ApplyEventToProcess(const scenario::Event& event, size_t event_index,
                                        run_log::ProcessId id) {
  const bool is_kill = event.kind == scenario::EventKind::kKill;
  if (is_kill) killed_processes_.insert(id);
  if (event.is_immediate()) run_log_.event_applied[event_index] = true;
  if (is_kill && event.is_immediate()) {
    delegate_.KillProcess(id);
  } else {
    QR_CHECK(fault_injector_ != nullptr);
    fault_injector_->ArmFault(event_index, id);
  }
}

void EventInjector::ApplyGpuEvent(const scenario::Event& event, size_t event_index) {
  for (const scenario::GpuId gpu : event.gpus) {
    if (gpu_health_.IsLost(gpu)) continue;
    run_log_.event_applied[event_index] = true;
    SetGpuHealth(gpu, gpu_health_.BeginEvent(event, gpu));
    if (!event.duration) continue;
    event_queue_.emplace(
        std::pair(SaturatingAdd(event.at, *event.duration), EventPriority::kFault),
        [this, &event, gpu] { SetGpuHealth(gpu, gpu_health_.EndEvent(event, gpu)); });
  }
}

void EventInjector::SetGpuHealth(scenario::GpuId gpu, const GpuHealth& health) {
  const bool healthy = health.fault == GpuFault::kNone;
  run_log_.health_changes.push_back({clock_.Now(), gpu, healthy});
  if (fault_injector_ != nullptr) fault_injector_->SetGpuHealth(gpu, health);
  delegate_.OnHealthChanged(gpu, healthy);
}

}  // namespace quotarig::runner
