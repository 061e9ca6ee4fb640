#include "harness/backend/native/gpu_assignment.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "harness/backend/api/errors.h"
#include "harness/backend/api/pci_address.h"
#include "sim/device_profile.h"

namespace quotarig::backend {
namespace {

// Returns "" if `physical_gpu` can serve as `gpu`. Usable memory varies among GPUs of one model.
std::string DescribeMismatch(const scenario::Gpu& gpu, const PhysicalGpu& physical_gpu) {
  constexpr double kMemoryTolerance = 0.1;
  const sim::DeviceProfile& profile = *gpu.profile;
  const auto differs = [](const std::string& expected, const std::string& found) {
    return !expected.empty() && !found.empty() && expected != found;
  };
  if (profile.gfx == physical_gpu.gfx &&
      (differs(profile.compute_partition, physical_gpu.compute_partition) ||
       differs(profile.memory_partition, physical_gpu.memory_partition))) {
    return fmt::format("it needs the partition modes {} and {}, and the GPU at {} is in {} and {}",
                       profile.compute_partition, profile.memory_partition,
                       FormatPciAddress(physical_gpu.pci), physical_gpu.compute_partition,
                       physical_gpu.memory_partition);
  }
  const double memory_ratio =
      static_cast<double>(physical_gpu.memory.count()) / static_cast<double>(profile.vram.count());
  if (profile.gfx == physical_gpu.gfx && profile.cu_count == physical_gpu.cus &&
      (std::abs(memory_ratio - 1) <= kMemoryTolerance || profile.partition_count > 1 ||
       profile.is_apu)) {
    return {};
  }
  return fmt::format(
      "it needs the model {} ({}, {} CUs, {} MiB), and the GPU at {} is an {} ({}, {} CUs, {} MiB)",
      profile.name, profile.gfx, profile.cu_count, profile.vram.whole_mib(),
      FormatPciAddress(physical_gpu.pci), physical_gpu.product, physical_gpu.gfx, physical_gpu.cus,
      physical_gpu.memory.whole_mib());
}

}  // namespace

std::vector<const PhysicalGpu*> AssignPhysicalGpus(const scenario::Scenario& scenario,
                                                   const Settings& settings) {
  const NativeRuntime& runtime = *settings.native_runtime;
  const bool accepts_any_model = settings.capabilities().accepts_any_gpu_model;
  const scenario::Node& node = scenario.nodes.front();
  if (settings.capabilities().uses_amd_runtime && node.rocm.major != 0 &&
      node.rocm.major != runtime.rocm_version().major) {
    throw UnsupportedScenario(fmt::format("it needs ROCm {}, and this is ROCm {}", node.rocm.major,
                                          runtime.rocm_version().major));
  }

  // The first pass assigns exact PCI address matches; the second, any compatible free GPU.
  std::vector<const PhysicalGpu*> assigned_gpus(node.gpus.size());
  for (const bool by_address : {true, false}) {
    for (size_t i = 0; i < assigned_gpus.size(); ++i) {
      const auto is_candidate = [&](const PhysicalGpu& physical_gpu) {
        return (!by_address || physical_gpu.pci == node.gpus[i].pci) &&
               std::ranges::count(assigned_gpus, &physical_gpu) == 0 &&
               (accepts_any_model || DescribeMismatch(node.gpus[i], physical_gpu).empty());
      };
      const auto found = std::ranges::find_if(runtime.gpus, is_candidate);
      if (assigned_gpus[i] == nullptr && found != runtime.gpus.end()) assigned_gpus[i] = &*found;
    }
  }

  const auto unassigned = std::ranges::find(assigned_gpus, nullptr);
  if (unassigned == assigned_gpus.end()) return assigned_gpus;
  for (const PhysicalGpu& physical_gpu : runtime.gpus) {
    const std::string mismatch =
        DescribeMismatch(node.gpus[unassigned - assigned_gpus.begin()], physical_gpu);
    if (!accepts_any_model && !mismatch.empty()) throw UnsupportedScenario(mismatch);
  }
  const int busy_gpu_count = runtime.busy_gpu_count;
  throw UnsupportedScenario(fmt::format(
      "it needs {} GPUs, and this node has {}{}", assigned_gpus.size(), runtime.gpus.size(),
      busy_gpu_count > 0 ? fmt::format(", excluding {} in use", busy_gpu_count) : ""));
}

scenario::Scenario AdaptScenario(scenario::Scenario scenario, const Settings& settings) {
  const std::vector<const PhysicalGpu*> assigned_gpus = AssignPhysicalGpus(scenario, settings);
  if (settings.capabilities().accepts_any_gpu_model) return scenario;
  for (size_t i = 0; i < assigned_gpus.size(); ++i) {
    scenario::Gpu& gpu = scenario.nodes.front().gpus[i];
    gpu.pci = assigned_gpus[i]->pci;
    gpu.cus = assigned_gpus[i]->cus;
    gpu.memory_mib = static_cast<int>(assigned_gpus[i]->memory.whole_mib());
    gpu.larger_engines_come_first = assigned_gpus[i]->measured.larger_engines_come_first;
  }
  return scenario;
}

}  // namespace quotarig::backend
