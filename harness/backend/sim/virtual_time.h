#pragma once

#include <memory>
#include <string>

#include "harness/backend/api/backend.h"
#include "harness/backend/api/settings.h"

namespace quotarig::backend {

// Compiles the seccomp filter once, so that workers which fork later share it.
void PrepareVirtualTimeBackend();

// Returns a SimBackend whose processes run under the supervisor, one thread at a time. Same
// preconditions as MakeBackend.
std::unique_ptr<Backend> MakeVirtualTimeBackend(const scenario::Scenario& scenario,
                                                const Settings& settings,
                                                const std::string& scratch_directory);

}  // namespace quotarig::backend
