#include "harness/backend/sim/simulated_gpus.h"

#include <fmt/core.h>

#include <algorithm>

#include "harness/backend/host/description.h"

namespace quotarig::backend {

SimulatedGpus::SimulatedGpus(const scenario::Scenario& scenario, Duration monotonic_origin,
                             uint64_t seed, const run_log::RetentionPolicy& retention_policy)
    : scenario_(scenario), driver_(scenario.kernels, retention_policy, monotonic_origin, seed) {}

driver::GpuDevice& SimulatedGpus::GetDevice(run_log::GpuId id) {
  if (const auto found = devices_.find(id); found != devices_.end()) return found->second;
  const scenario::Node& node = scenario_.nodes[id.node];
  const scenario::Gpu& gpu = node.gpus[id.gpu];
  if (gpu.model.empty()) {
    usage().RecordWarning(
        fmt::format("there is no model of \"{}\": it is simulated as {} with {} CUs and {} MiB",
                    gpu.type, gpu.profile->name, gpu.cus, gpu.memory_mib));
  }
  const driver::GpuDevice* sibling = nullptr;
  for (int other = 0; gpu.profile->partition_count > 1 && other < std::ssize(node.gpus); ++other) {
    const auto existing = devices_.find({id.node, other});
    if (existing != devices_.end() && gpu.pci.IsSamePackage(node.gpus[other].pci))
      sibling = &existing->second;
  }
  return devices_
      .try_emplace(id, engine(), id, MakeDescription(node, id), *gpu.profile, sibling,
                   &rate_caches_)
      .first->second;
}

driver::ClientContext SimulatedGpus::MakeClientContext(run_log::ProcessId process, int node,
                                                       std::span<const int> gpus) {
  driver::ClientContext context{&driver_, process, {}, MakeDescription(scenario_.nodes[node])};
  for (const int gpu_index : gpus) context.gpu_devices.push_back(&GetDevice({node, gpu_index}));
  std::ranges::sort(context.gpu_devices, {}, [](const driver::GpuDevice* gpu_device) {
    return gpu_device->description().kfd_node;
  });
  return context;
}

void SimulatedGpus::ArmFault(size_t event_index, run_log::ProcessId process) {
  driver_.armed_faults.Arm(event_index, scenario_.events[event_index], process);
  for (auto [client, end] = driver_.clients.equal_range(process); client != end; ++client) {
    client->second->ApplyArmedFaults();
  }
}

void SimulatedGpus::MoveResultsInto(run_log::RunLog& run_log) {
  usage().MoveResultsInto(run_log);
  for (const size_t event_index : driver_.armed_faults.triggered())
    run_log.event_applied.at(event_index) = true;
}

}  // namespace quotarig::backend
