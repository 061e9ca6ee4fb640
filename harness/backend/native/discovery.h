// Discovers the host's ROCm installation and GPUs. Read-only: launches no kernel and changes no GPU
// setting.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/backend/api/native_runtime.h"
#include "harness/backend/api/settings.h"

namespace quotarig::backend {

// The result of checking one prerequisite of a backend.
struct PrerequisiteCheck {
  std::string subject;  // "HIP", "hipRTC", "SMI", "GPUs", a GPU's PCI address, "limits", "HIP-CPU"
  bool is_met = false;
  std::string description;  // what was found, or what is missing and how to install it
};

struct DiscoveryResult {
  std::vector<PrerequisiteCheck> checks;
  // Set if the backend can run. Busy GPUs do not prevent that while one GPU is idle.
  std::optional<NativeRuntime> runtime;

  std::string FormatUnmetPrerequisites() const;  // joined with "; "
};

// Uses `settings.hip`, `containment` and `allow_busy_gpus`. Retries for up to 1 s while a GPU
// appears busy. Throws InterruptedError. REQUIRES: the process is single-threaded.
DiscoveryResult DiscoverHardware(const Settings& settings);

}  // namespace quotarig::backend
