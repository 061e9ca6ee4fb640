#include "harness/backend/sim/virtual_time.h"

#include <algorithm>

#include "harness/backend/sim/sim_backend.h"
#include "harness/backend/sim/supervised_container.h"
#include "harness/backend/sim/supervisor/clocks.h"
#include "harness/backend/sim/supervisor/seccomp_filter.h"

namespace quotarig::backend {
namespace {

using supervisor::StopReason;

class VirtualTimeBackend final : public SimBackend {
 public:
  VirtualTimeBackend(const scenario::Scenario& scenario, const Settings& settings,
                     const std::string& scratch_directory)
      : SimBackend(scenario, settings, scratch_directory, supervisor::kMonotonicOrigin),
        supervisor_(gpus().engine(),
                    {.seed = settings.seed,
                     .cpu_budget = settings.cpu_budget,
                     .has_external_io = settings.pass_through,
                     .interposer = settings.interposer.value_or(""),
                     .sleep_overshoot = scenario.cluster.sleep_overshoot.value_or(Duration(0)),
                     .published_time = run_context().run_memory.EnableVirtualClock()},
                    [this] { return PollContainers(); }) {}
  ~VirtualTimeBackend() override { DestroyContainers(); }

  void ArmFault(size_t event_index, run_log::ProcessId process) override {
    const scenario::Event& event = run_context().scenario.events[event_index];
    if (event.needs_tracer()) {
      supervisor_.ArmFault(event_index, event, process);
    } else {
      SimBackend::ArmFault(event_index, process);
    }
  }

  BackendEvent WaitForEvent(Instant deadline,
                            const std::vector<ContainerId>& terminating) override {
    supervisor::ContainerDelegates delegates;
    delegates.reserve(terminating.size());
    for (const ContainerId id : terminating) {
      delegates.push_back(static_cast<SupervisedContainer*>(containers().at(id).get()));
    }
    while (true) {
      if (std::optional<BackendEvent> event = PopPendingEvent()) return *event;
      const StopReason stop_reason = supervisor_.Run(deadline, delegates);
      if (auto run_abort = FindHiddenDeadlock(stop_reason, deadline, terminating))
        return *run_abort;
      if (std::optional<BackendEvent> event = ToBackendEvent(stop_reason)) return *event;
    }
  }

  void CollectResults(run_log::RunLog& run_log) override {
    SimBackend::CollectResults(run_log);
    supervisor_.CollectResults(run_log);
    if (has_run_processes()) run_log.unrepeatable = supervisor_.ListNondeterminismSources();
  }

 private:
  std::unique_ptr<HostedContainer> MakeContainer(ContainerId id, ContainerSpec spec) override {
    return std::make_unique<SupervisedContainer>(run_context(), id, spec, gpus(), supervisor_);
  }
  void OnExternalSignal() override { supervisor_.OnExternalSignal(); }
  std::vector<BlockedThread> ListBlockedThreads() const override {
    return supervisor_.ListBlockedThreads();
  }

  // The supervisor's PollCallback. It polls only once: a writer blocked on a full pipe must reach
  // quiescence before the next read.
  bool PollContainers() {
    run_context().poller.Poll();
    FlushInitRequests();
    return !run_context().pending_events.empty();
  }

  // Detects a deadlock that would go unreported because its container is about to be stopped, or
  // because a daemon keeps the clock advancing indefinitely.
  std::optional<run_log::RunAbort> FindHiddenDeadlock(const StopReason& stop_reason,
                                                      Instant deadline,
                                                      std::vector<ContainerId> candidates) const {
    if (stop_reason.kind == StopReason::Kind::kTick && deadline == kInfiniteTime) {
      if (std::ranges::none_of(live_processes(),
                               [](const auto& entry) { return entry.second.is_daemon; }))
        return std::nullopt;
      for (const auto& [id, container] : containers()) candidates.push_back(id);
    } else if (stop_reason.kind != StopReason::Kind::kDeadline || candidates.empty()) {
      return std::nullopt;
    }
    return FindDeadlock(ListBlockedThreads(), live_processes(), candidates);
  }

  std::optional<BackendEvent> ToBackendEvent(const StopReason& stop_reason) {
    switch (stop_reason.kind) {
      case StopReason::Kind::kDeadline:
        return DeadlineReached{};
      case StopReason::Kind::kDeadlock:
        return MakeDeadlockAbort(ListBlockedThreads(), live_processes());
      case StopReason::Kind::kSpin:
        return MakeSpinAbort(stop_reason.process, DescribeProcess(stop_reason.process),
                             run_context().settings.cpu_budget);
      case StopReason::Kind::kProtocolError:
        return MakeProtocolErrorAbort(stop_reason.process, DescribeProcess(stop_reason.process),
                                      stop_reason.detail);
      case StopReason::Kind::kTick:
        return CheckInterruptsAndTimeout();
      case StopReason::Kind::kHostEvent:
        break;
    }
    return std::nullopt;
  }

  supervisor::Supervisor supervisor_;
};

}  // namespace

void PrepareVirtualTimeBackend() { supervisor::SeccompFilter::GetInstance(); }

std::unique_ptr<Backend> MakeVirtualTimeBackend(const scenario::Scenario& scenario,
                                                const Settings& settings,
                                                const std::string& scratch_directory) {
  return std::make_unique<VirtualTimeBackend>(scenario, settings, scratch_directory);
}

}  // namespace quotarig::backend
