#include "harness/backend/sim/simulated_container.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace quotarig::backend {
namespace {

container::Mount GetSysfsDirectory(const container::MountTable& mount_table) {
  const std::string container_path = "/dev/vgpu/kernel";
  return {mount_table.GetPathForSyscall(container_path),
          mount_table.ToHostPath(container_path).value()};
}

}  // namespace

SimulatedContainer::SimulatedContainer(const RunContext& context, ContainerId id,
                                       const ContainerSpec& spec, SimulatedGpus& simulated_gpus)
    : HostedContainer(context, id, spec),
      gpus_(simulated_gpus),
      sysfs_overlay_(GetSysfsDirectory(mount_table()),
                     [this]() -> const driver::Telemetry& { return telemetry(); }),
      rocm_directory_(context.settings, context.scenario.nodes[spec.node].rocm, mount_table()) {}

void SimulatedContainer::Stop(std::map<run_log::ProcessId, run_log::Process>& process_logs) {
  HostedContainer::Stop(process_logs);
  if (run_context().settings.pass_through) WarnAboutLostFiles();
}

void SimulatedContainer::WarnAboutLostFiles() const {
  for (const std::string& argument : spec().processes.front().command) {
    const std::string path = argument.substr(std::min(argument.find("/tmp/"), argument.size()));
    const std::optional<std::string> host_path = mount_table().ToHostPath(path);
    if (host_path && access(host_path->c_str(), F_OK) == 0) {
      gpus_.usage().RecordWarning(fmt::format(
          "{} was made in the pod's own /tmp and is gone: write to the working directory", path));
    }
  }
}

std::unique_ptr<driver::Client> SimulatedContainer::AttachGpu(run_log::ProcessId process, int pid,
                                                              channel::Request& request) {
  CheckInterposer(process, pid);
  driver::ClientContext context = gpus_.MakeClientContext(process, spec().node, spec().gpus);
  context.container = container_id_;
  return driver::Client::Attach(std::move(context), pid, request);
}

driver::Telemetry& SimulatedContainer::telemetry() {
  if (telemetry_) return *telemetry_;
  driver::ClientContext context = gpus_.MakeClientContext({}, spec().node, spec().gpus);
  return telemetry_.emplace(gpus_.driver(), context.node, std::move(context.gpu_devices),
                            spec().smi);
}

}  // namespace quotarig::backend
