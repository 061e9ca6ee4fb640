#pragma once

#include <memory>
#include <optional>
#include <string>

#include "harness/backend/api/backend.h"
#include "harness/backend/api/errors.h"
#include "harness/backend/api/settings.h"

namespace quotarig::backend {

struct DiscoveryResult;  // in native/discovery.h

// Checks the host's prerequisites for the backend `settings.kind`. Throws InterruptedError.
// REQUIRES: the backend does not simulate its GPUs, and the process is single-threaded.
DiscoveryResult DiscoverBackend(const Settings& settings);

// Discovers and measures the GPUs once for all runs. Throws BackendUnavailable or InterruptedError.
// REQUIRES: PrepareHost has been called.
void PrepareBackend(Settings& settings);

// Returns `scenario` adapted to the physical GPUs, to be used for allocation, execution and
// evaluation; nullopt if the backend simulates its GPUs. Throws UnsupportedScenario.
std::optional<scenario::Scenario> AdaptScenarioToBackend(const scenario::Scenario& scenario,
                                                         const Settings& settings);

// `scenario` and `settings` must outlive the backend. `scratch_directory` must be empty, and the
// caller removes it afterwards. Throws UnsupportedScenario or InterruptedError. REQUIRES:
// `scenario` has passed through AdaptScenarioToBackend; the process has no other backend, thread or
// child, and has called os::InstallInterruptHandlers.
std::unique_ptr<Backend> MakeBackend(const scenario::Scenario& scenario, const Settings& settings,
                                     const std::string& scratch_directory);

}  // namespace quotarig::backend
