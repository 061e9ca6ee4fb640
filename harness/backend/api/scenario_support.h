#pragma once

#include "harness/results/run_log/backend_capabilities.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::backend {

// Throws UnsupportedScenario if `scenario` injects a fault, has several nodes or uses a GPU after a
// fork, and `capabilities` do not allow that.
void RejectUnsupportedFeatures(const scenario::Scenario& scenario,
                               const run_log::BackendCapabilities& capabilities);

// Throws UnsupportedScenario if an event of `scenario` needs virtual time.
void RejectVirtualTimeEvents(const scenario::Scenario& scenario);

}  // namespace quotarig::backend
