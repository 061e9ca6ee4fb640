#include "harness/backend/sim/sim_backend.h"

#include "harness/backend/host/description.h"

namespace quotarig::backend {

SimBackend::SimBackend(const scenario::Scenario& scenario, const Settings& settings,
                       const std::string& scratch_directory, std::optional<Duration> virtual_origin)
    : HostedBackend(scenario, settings, scratch_directory, virtual_origin),
      gpus_(scenario, origin(), settings.seed, GetRetentionPolicy(scenario, settings)) {
  gpus_.usage().SetKernelSink(settings.kernel_sink);
}

std::vector<Device> SimBackend::ListDevices(int node) {
  std::vector<Device> devices(run_context().scenario.nodes[node].gpus.size());
  for (int gpu = 0; gpu < std::ssize(devices); ++gpu) {
    devices[gpu] = {GetUniqueId({node, gpu}), HostedContainer::GetSharedDirectory(gpu)};
  }
  return devices;
}

void SimBackend::CollectResults(run_log::RunLog& run_log) {
  CollectProcessResults(run_log);
  gpus_.MoveResultsInto(run_log);
}

void SimBackend::SetGpuHealth(run_log::GpuId gpu, const GpuHealth& health) {
  gpus_.GetDevice(gpu).SetCondition(health);
}

void SimBackend::ArmFault(size_t event_index, run_log::ProcessId process) {
  gpus_.ArmFault(event_index, process);
}

std::string SimBackend::DescribeProcess(std::optional<run_log::ProcessId> process) const {
  return process ? GetProcessAddress(*process) : "a container's first process";
}

}  // namespace quotarig::backend
