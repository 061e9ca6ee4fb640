#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "harness/backend/api/backend.h"
#include "harness/backend/api/settings.h"
#include "harness/backend/container/container.h"
#include "harness/backend/host/environment.h"
#include "harness/backend/host/output_capture.h"
#include "harness/workload/protocol/shared_memory.h"

namespace quotarig::backend {

// State shared by all containers of a run.
struct RunContext {
  const scenario::Scenario& scenario;
  const Settings& settings;
  std::string scratch_directory;
  os::Poller& poller;
  const workload::RunSharedMemory& run_memory;
  std::deque<BackendEvent>& pending_events;
};

// A scenario container and its processes. Each backend's subclass provides the GPUs.
class HostedContainer {
 public:
  static std::string GetSharedDirectory(int gpu);

  HostedContainer(const HostedContainer&) = delete;
  HostedContainer& operator=(const HostedContainer&) = delete;
  virtual ~HostedContainer() { Shutdown(); }

  const ContainerSpec& spec() const { return spec_; }

  void StartProcess(run_log::ProcessId id, const std::string& address,
                    const scenario::Process& process);
  void SendSignal(run_log::ProcessId id, int signal);
  // Sends the queued requests to PID 1. Does nothing until PID 1 has reported that it is ready.
  void FlushInitRequests();
  // Call periodically to bound the memory that step logs use during long `play` steps.
  void TrimLogs();

  // Kills the container's processes and stores their output and step logs in `process_logs`.
  virtual void Stop(std::map<run_log::ProcessId, run_log::Process>& process_logs);

 protected:
  // Creates the container's directories. A subclass constructor must end by calling LaunchInit.
  HostedContainer(const RunContext& run_context, ContainerId id, const ContainerSpec& spec);
  void LaunchInit(const RocmPaths& rocm,
                  const std::function<void(container::LaunchSpec&)>& customize_launch);
  // A subclass that overrides DestroyContainer must call this from its destructor.
  void Shutdown();

  const RunContext& run_context() const { return run_context_; }
  const container::MountTable& mount_table() const { return mount_table_; }
  pid_t init_pid() const { return container_->init_pid(); }
  bool is_ready() const { return ready_; }

  // For backends that observe which programs the processes execute.
  void CheckInterposer(run_log::ProcessId process, int pid);
  void RecordExec(run_log::ProcessId process, bool has_loader);

 private:
  struct ProcessState {
    std::unique_ptr<OutputCapture> output;
    std::optional<workload::ProcessSharedMemory> process_memory;
    std::optional<int> exec_errno;
    bool lacked_interposer = false;
    std::optional<bool> is_static_only;  // unset until the first observed exec
  };

  // Adds the backend's variables and descriptors to `command` before process `id` starts.
  virtual void ConfigureProcess(run_log::ProcessId id, bool has_steps,
                                container::Command& command) = 0;
  virtual void OnInitRequestsSent() {}
  virtual void OnOutputRead() {}
  virtual void DestroyContainer(std::unique_ptr<container::Container> container);

  void ReadInitEvents();
  void OnProcessEnded(run_log::ProcessId id, int status);
  bool LacksInterposer(int pid) const;

  const RunContext& run_context_;
  const ContainerSpec spec_;
  const bool interposed_;
  const container::MountTable mount_table_;
  RocmPaths rocm_;
  container::Environment environment_;
  OutputCapture init_output_;
  std::unique_ptr<container::Container> container_;
  bool ready_ = false;
  bool init_lacked_interposer_ = false;
  std::map<run_log::ProcessId, ProcessState> processes_;
};

}  // namespace quotarig::backend
