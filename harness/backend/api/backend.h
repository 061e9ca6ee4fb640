// The interfaces through which the runner executes a scenario. They are its only access to
// containers, processes, GPUs and the clock.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::backend {

struct Device {
  uint64_t unique_id = 0;  // KFD's unique_id
  std::string shared_dir;  // path of this GPU's shared directory inside a container
};

using ContainerId = int;

struct ContainerSpec {
  std::string name;  // used in messages
  int node = 0;
  std::vector<int> gpus;  // indices into the node's GPU list
  scenario::StringMap env;
  bool is_daemon = false;  // a node daemon, which may outlive the pods
  bool interposed = false;
  bool needs_shared_dirs = false;
  SmiAccess smi = SmiAccess::kWorking;
  std::span<const scenario::Process> processes;  // every process that may be started in it
};

struct DeadlineReached {};
struct Interrupted {};
struct ProcessEnded {
  run_log::ProcessId process = 0;
  run_log::TerminationReason termination_reason =
      run_log::TerminationReason::kExited;  // or kCrashed or kCannotExecute
  int code = 0;
};
using BackendEvent = std::variant<DeadlineReached, ProcessEnded, run_log::RunAbort, Interrupted>;

// The time of a run.
class Clock {
 public:
  virtual ~Clock() = default;

  virtual Instant Now() = 0;

  // Advances the time until a process ends or `deadline` (possibly kInfiniteTime) is reached.
  // `terminating` lists the containers that will be stopped at `deadline`; a deadlock in one of
  // them is reported first.
  virtual BackendEvent WaitForEvent(Instant deadline,
                                    const std::vector<ContainerId>& terminating) = 0;
};

// Applies every scenario event but an immediate `kill`, which needs only Backend::KillProcess.
class FaultInjector {
 public:
  // Applies `health` to `gpu` from the current time onwards.
  virtual void SetGpuHealth(run_log::GpuId gpu, const GpuHealth& health) = 0;
  // Arms the scenario event at `event_index` for `process`, which need not have started.
  // Backend::CollectResults marks the events that triggered.
  virtual void ArmFault(size_t event_index, run_log::ProcessId process) = 0;

 protected:
  ~FaultInjector() = default;
};

// Runs the containers of one run. Failures of the harness itself are thrown as std::exception.
// After WaitForEvent has returned a RunAbort or Interrupted, only Now, StopContainer and
// CollectResults may be called. The destructor kills all remaining processes.
class Backend : public Clock {
 public:
  // Returns the GPUs of node `node`, in the scenario's order.
  virtual std::vector<Device> ListDevices(int node) = 0;

  virtual ContainerId StartContainer(const ContainerSpec& spec) = 0;
  // REQUIRES: `process` is in the container's ContainerSpec::processes and outlives the backend.
  virtual void StartProcess(ContainerId container, run_log::ProcessId id,
                            const std::string& address, const scenario::Process& process) = 0;
  // Sends SIGKILL to process `id`. WaitForEvent later returns its ProcessEnded.
  virtual void KillProcess(ContainerId container, run_log::ProcessId id) = 0;
  // Kills the container's remaining processes immediately, without ProcessEnded events.
  virtual void StopContainer(ContainerId container) = 0;

  // Null unless the backend has BackendCapabilities::injects_faults. The backend owns it.
  virtual FaultInjector* fault_injector() { return nullptr; }

  // Adds the processes' output and GPU activity to the run log. REQUIRES: every container has been
  // stopped.
  virtual void CollectResults(run_log::RunLog& run_log) = 0;
};

}  // namespace quotarig::backend
