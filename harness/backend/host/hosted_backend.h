#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/backend/api/backend.h"
#include "harness/backend/host/abort_reasons.h"
#include "harness/backend/host/hosted_container.h"

namespace quotarig::backend {

// The entry of RunLog::unrepeatable for a run on the host's clock.
inline constexpr char kRealTimeNondeterminism[] = "it ran in real time";

// Base class of all backends: runs pods as processes in containers on this host.
class HostedBackend : public Backend {
 public:
  ContainerId StartContainer(const ContainerSpec& spec) override;
  void StartProcess(ContainerId container, run_log::ProcessId id, const std::string& address,
                    const scenario::Process& process) override;
  void KillProcess(ContainerId container, run_log::ProcessId id) override;
  void StopContainer(ContainerId container) override;

 protected:
  using Containers = std::map<ContainerId, std::unique_ptr<HostedContainer>>;

  static Duration ReadMonotonicClock();

  // `virtual_origin` is what the pods' CLOCK_MONOTONIC reads at kStartTime; unset in real time.
  HostedBackend(const scenario::Scenario& scenario, const Settings& settings,
                const std::string& scratch_directory, std::optional<Duration> virtual_origin = {});

  const RunContext& run_context() const { return run_context_; }
  // The value of the pods' CLOCK_MONOTONIC at kStartTime.
  Duration origin() const { return origin_; }
  const Containers& containers() const { return containers_; }
  const LiveProcesses& live_processes() const { return live_processes_; }
  const std::string& GetProcessAddress(run_log::ProcessId id) const { return addresses_.at(id); }
  bool has_run_processes() const { return !process_logs_.empty(); }

  void FlushInitRequests();
  std::optional<BackendEvent> PopPendingEvent();
  // Returns an event if the run was interrupted or has timed out. With `pass_through`, forwards the
  // signal to the processes instead. Also trims the step logs.
  std::optional<BackendEvent> CheckInterruptsAndTimeout();
  // Adds the backend's name and seed, and the processes' output and logs.
  void CollectProcessResults(run_log::RunLog& run_log);
  // Call from the destructor of a subclass whose containers refer to its members.
  void DestroyContainers() { containers_.clear(); }

 private:
  virtual std::unique_ptr<HostedContainer> MakeContainer(ContainerId id, ContainerSpec spec) = 0;
  virtual void OnExternalSignal() {}
  virtual std::vector<BlockedThread> ListBlockedThreads() const { return {}; }

  const Duration start_time_ = ReadMonotonicClock();
  const Duration origin_;
  os::Poller poller_;
  const workload::RunSharedMemory run_memory_;
  std::deque<BackendEvent> pending_events_;
  const RunContext run_context_;

  ContainerId next_container_id_ = 0;
  Containers containers_;
  LiveProcesses live_processes_;
  std::map<run_log::ProcessId, std::string> addresses_;
  std::map<run_log::ProcessId, run_log::Process> process_logs_;
};

}  // namespace quotarig::backend
