#pragma once

#include <memory>
#include <string>

#include "harness/backend/api/backend.h"
#include "harness/backend/api/settings.h"

namespace quotarig::backend {

// Returns a SimBackend whose processes run untraced, and whose GPU model follows the host's clock.
// REQUIRES: no event of `scenario` needs virtual time, and the preconditions of MakeBackend.
std::unique_ptr<Backend> MakeRealTimeBackend(const scenario::Scenario& scenario,
                                             const Settings& settings,
                                             const std::string& scratch_directory);

}  // namespace quotarig::backend
