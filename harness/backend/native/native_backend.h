#pragma once

#include <functional>
#include <memory>
#include <string>

#include "harness/backend/api/backend.h"
#include "harness/backend/api/settings.h"
#include "harness/backend/native/emulated_device.h"

namespace quotarig::backend {

// Empty for a backend that uses the host's GPUs.
using EmulatedDeviceFactory = std::function<std::unique_ptr<EmulatedDevice>()>;

// Returns a backend that runs real processes on the GPUs of `settings.native_runtime`, in real
// time. REQUIRES: PrepareNativeRuntime has been called, and the preconditions of MakeBackend.
std::unique_ptr<Backend> MakeNativeBackend(const scenario::Scenario& scenario,
                                           const Settings& settings,
                                           const std::string& scratch_directory,
                                           const EmulatedDeviceFactory& make_device);

}  // namespace quotarig::backend
