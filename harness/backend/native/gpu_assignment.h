// Maps a scenario's GPUs to the physical GPUs of a NativeRuntime.
#pragma once

#include <vector>

#include "harness/backend/api/native_runtime.h"
#include "harness/backend/api/settings.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::backend {

// Returns one physical GPU per GPU of the scenario's single node. Throws UnsupportedScenario if
// `settings.native_runtime` has another ROCm version or lacks a matching GPU.
std::vector<const PhysicalGpu*> AssignPhysicalGpus(const scenario::Scenario& scenario,
                                                   const Settings& settings);

// Returns `scenario` with each GPU's PCI address, CUs, memory and geometry taken from its physical
// GPU, unless the backend accepts any GPU model. Throws UnsupportedScenario.
scenario::Scenario AdaptScenario(scenario::Scenario scenario, const Settings& settings);

}  // namespace quotarig::backend
