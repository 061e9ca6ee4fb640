// The table of backends. Behaviour depends on a backend's capabilities, never on its name or kind:
// only this table and backend/factory.cc distinguish the kinds.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace quotarig::run_log {

struct BackendCapabilities {
  std::string_view name;  // the value of --backend, which is also stored in files

  // The GPUs are the device model. Each run has its own, in any number and on any number of nodes.
  bool simulates_gpus = false;
  // The GPUs are the host's. RunLog::real_device tells whether they executed kernel code.
  bool uses_host_gpus = false;
  // A GPU of any model in a scenario can be mapped to one of the backend's.
  bool accepts_any_gpu_model = false;
  // The GPUs have CUs that a mask selects, so a device profile can be fitted to them.
  bool has_compute_units = false;

  // Runs are in virtual time unless --real-time is given, and then repeat exactly.
  bool has_virtual_time = false;
  // The run log covers every kernel and allocation of any program, including unfinished kernels.
  bool observes_all_kernels = false;
  // Supports every kind of [[event]] and the pod key `smi`. Any backend can kill a process.
  bool injects_faults = false;

  // Pods load AMD's ROCr, which has one version and cannot be used after a fork.
  bool uses_amd_runtime = false;
  // Pods load the built-in HIP library, unless --hip replaces it.
  bool has_replaceable_hip = false;
};

enum class BackendKind : uint8_t { kSim, kHardware, kCpu };

// Indexed by BackendKind.
inline constexpr std::array kBackends = {
    BackendCapabilities{.name = "sim",
                        .simulates_gpus = true,
                        .accepts_any_gpu_model = true,
                        .has_compute_units = true,
                        .has_virtual_time = true,
                        .observes_all_kernels = true,
                        .injects_faults = true,
                        .has_replaceable_hip = true},
    BackendCapabilities{.name = "hardware",
                        .uses_host_gpus = true,
                        .has_compute_units = true,
                        .uses_amd_runtime = true},
    BackendCapabilities{.name = "cpu", .accepts_any_gpu_model = true},
};

inline constexpr auto kBackendNames = [] {
  std::array<std::string_view, kBackends.size()> names;
  std::transform(kBackends.begin(), kBackends.end(), names.begin(),
                 [](const BackendCapabilities& backend) { return backend.name; });
  return names;
}();

constexpr const BackendCapabilities& GetCapabilities(BackendKind kind) {
  return kBackends[static_cast<size_t>(kind)];
}

// A name that is not in the table, as in a file from a later release, has no capabilities.
constexpr BackendCapabilities GetCapabilities(std::string_view backend_name) {
  for (const BackendCapabilities& backend : kBackends) {
    if (backend.name == backend_name) return backend;
  }
  return {};
}

constexpr std::string_view GetName(BackendKind kind) { return GetCapabilities(kind).name; }

// REQUIRES: `backend_name` is in kBackendNames.
constexpr BackendKind GetBackendKind(std::string_view backend_name) {
  return static_cast<BackendKind>(
      std::find(kBackendNames.begin(), kBackendNames.end(), backend_name) - kBackendNames.begin());
}

// What produced a run's measurements, for reports to state.
enum class DataSource : uint8_t {
  kSimulation,
  kRealGpu,
  kNoRealDevice,  // the host's GPUs executed no kernel code
  kEmulation,     // kernels executed, but not on a GPU
};

// `real_device` is RunLog::real_device.
constexpr DataSource GetDataSource(std::string_view backend_name, bool real_device) {
  const BackendCapabilities backend = GetCapabilities(backend_name);
  if (backend.simulates_gpus) return DataSource::kSimulation;
  if (!backend.uses_host_gpus) return DataSource::kEmulation;
  return real_device ? DataSource::kRealGpu : DataSource::kNoRealDevice;
}

}  // namespace quotarig::run_log
