#include "harness/backend/sim/real_time.h"

#include <algorithm>
#include <functional>
#include <list>

#include "harness/backend/sim/driver/socket_server.h"
#include "harness/backend/sim/sim_backend.h"
#include "harness/backend/sim/simulated_container.h"

namespace quotarig::backend {
namespace {

// Without a tracer, syscalls cannot be intercepted. Processes reach the driver through a socket,
// and the emulated sysfs files are bind-mounted if the container has namespaces.
class RealTimeContainer final : public SimulatedContainer {
 public:
  // Called before the driver handles a request of `process`.
  using RequestCallback = std::function<void(run_log::ProcessId process)>;

  RealTimeContainer(const RunContext& context, ContainerId id, const ContainerSpec& spec,
                    SimulatedGpus& simulated_gpus, RequestCallback on_request)
      : SimulatedContainer(context, id, spec, simulated_gpus), on_request_(std::move(on_request)) {
    LaunchInit(rocm_directory().paths(), [this](container::LaunchSpec& launch) {
      if (has_namespaces()) launch.bind_mounts = sysfs_overlay().ListBindMounts();
    });
  }
  ~RealTimeContainer() override { Shutdown(); }

  void RefreshSysfs() {
    if (has_namespaces()) sysfs_overlay().Refresh();
  }

 private:
  // One socket per scenario process, so that connections from its descendants are attributed to it.
  void ConfigureProcess(run_log::ProcessId id, bool /*has_steps*/,
                        container::Command& command) override {
    const driver::SocketServer& server = servers_.emplace_back(
        run_context().poller, gpus().engine(), [this, id] { on_request_(id); },
        [this, id](int pid, channel::Request& request) { return AttachGpu(id, pid, request); },
        [this, id](const channel::Query& query) { return telemetry().HandleQuery(id, query); });
    command.environment[channel::kSocketVariable] = server.name();
  }

  const RequestCallback on_request_;
  std::list<driver::SocketServer> servers_;
};

class RealTimeBackend final : public SimBackend {
 public:
  RealTimeBackend(const scenario::Scenario& scenario, const Settings& settings,
                  const std::string& scratch_directory)
      : SimBackend(scenario, settings, scratch_directory) {}
  ~RealTimeBackend() override { DestroyContainers(); }

  BackendEvent WaitForEvent(Instant deadline,
                            const std::vector<ContainerId>& /*terminating*/) override {
    try {
      while (true) {
        if (std::optional<BackendEvent> event = PollOnce(deadline)) return *event;
      }
    } catch (const driver::ProtocolError& error) {
      return MakeProtocolErrorAbort(last_requester_, DescribeProcess(last_requester_),
                                    error.what());
    }
  }

  void CollectResults(run_log::RunLog& run_log) override {
    SimBackend::CollectResults(run_log);
    if (has_run_processes()) run_log.unrepeatable = {kRealTimeNondeterminism};
  }

 private:
  std::unique_ptr<HostedContainer> MakeContainer(ContainerId id, ContainerSpec spec) override {
    if (run_context().settings.containment == container::Containment::kNone) {
      gpus().usage().RecordWarning(
          "in real time without namespaces, containers see the host's /tmp, /dev/shm, /sys "
          "and PID 1");
    }
    return std::make_unique<RealTimeContainer>(run_context(), id, spec, gpus(),
                                               [this](run_log::ProcessId process) {
                                                 last_requester_ = process;
                                                 SyncEngineClock();
                                               });
  }

  // Returns an event if one is due. Otherwise waits for I/O, at most until `deadline`.
  std::optional<BackendEvent> PollOnce(Instant deadline) {
    SyncEngineClock();
    FlushInitRequests();
    if (std::optional<BackendEvent> event = PopPendingEvent()) return event;
    if (Now() >= deadline) return DeadlineReached{};
    if (os::IntervalTimer::ConsumeTick()) {
      for (const auto& [id, container] : containers())
        static_cast<RealTimeContainer&>(*container).RefreshSysfs();
      return CheckInterruptsAndTimeout();
    }
    run_context().poller.Poll(std::min(gpus().engine().next_deadline(), deadline) - Now());
    return std::nullopt;
  }

  void SyncEngineClock() { gpus().engine().RunUntil(kStartTime + ReadMonotonicClock() - origin()); }

  std::optional<run_log::ProcessId> last_requester_;
};

}  // namespace

std::unique_ptr<Backend> MakeRealTimeBackend(const scenario::Scenario& scenario,
                                             const Settings& settings,
                                             const std::string& scratch_directory) {
  return std::make_unique<RealTimeBackend>(scenario, settings, scratch_directory);
}

}  // namespace quotarig::backend
