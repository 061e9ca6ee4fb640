#pragma once

#include <optional>

#include "harness/backend/api/backend.h"
#include "harness/results/run_log/run_log.h"
#include "harness/runner/allocator/allocator.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::runner {

// Emulates the cluster: places each pod once its start time is reached and it fits, starts its
// containers and processes, and applies the events. The run ends when all pods have ended, at the
// scenario's `duration`, or on an abort. Returns nullopt if interrupted. In every case, all
// containers are stopped before it returns.
std::optional<run_log::RunLog> Run(const scenario::Scenario& scenario, backend::Backend& backend,
                                   allocator::Allocator& allocator);

// Like Run, but omits all processes. Only GPU events have an effect, and only on placement.
std::optional<run_log::RunLog> RunWithoutProcesses(const scenario::Scenario& scenario,
                                                   backend::Clock& clock,
                                                   allocator::Allocator& allocator);

}  // namespace quotarig::runner
