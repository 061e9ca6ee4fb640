#pragma once

#include <set>
#include <vector>

#include "harness/backend/api/backend.h"
#include "harness/results/run_log/run_log.h"
#include "harness/runner/cluster/event_queue.h"
#include "harness/runner/cluster/gpu_health_tracker.h"

namespace quotarig::runner {

// Applies a scenario's events at their scheduled times and records their effects in the run log.
class EventInjector {
 public:
  class Delegate {
   public:
    // REQUIRES: the process is running.
    virtual void KillProcess(run_log::ProcessId id) = 0;
    virtual void OnHealthChanged(scenario::GpuId gpu, bool healthy) = 0;

   protected:
    ~Delegate() = default;
  };

  // If `fault_injector` is null, GPU events reach only `delegate`, and the only process event
  // allowed is an immediate `kill`.
  EventInjector(backend::Clock& clock, backend::FaultInjector* fault_injector, Delegate& delegate,
                EventQueue& event_queue, run_log::RunLog& run_log)
      : clock_(clock),
        fault_injector_(fault_injector),
        delegate_(delegate),
        event_queue_(event_queue),
        run_log_(run_log) {}

  // REQUIRES: the run log lists all processes, sorted by pod index, with daemons last.
  void ScheduleEvents(const std::vector<scenario::Event>& events);

  bool HasKilled(run_log::ProcessId process) const { return killed_processes_.contains(process); }

 private:
  void ApplyProcessEvent(const scenario::Event& event, size_t event_index);
  void ApplyEventToProcess(const scenario::Event& event, size_t event_index, run_log::ProcessId id);
  void ApplyGpuEvent(const scenario::Event& event, size_t event_index);
  void SetGpuHealth(scenario::GpuId gpu, const GpuHealth& health);

  backend::Clock& clock_;
  backend::FaultInjector* const fault_injector_;
  Delegate& delegate_;
  EventQueue& event_queue_;
  run_log::RunLog& run_log_;
  GpuHealthTracker gpu_health_;
  std::set<run_log::ProcessId> killed_processes_;
};

}  // namespace quotarig::runner
