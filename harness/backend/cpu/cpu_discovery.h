#pragma once

#include "harness/backend/native/discovery.h"

namespace quotarig::backend {

// Locates the library that is installed only by a build with HIP-CPU.
DiscoveryResult DiscoverCpu(const Settings& settings);

}  // namespace quotarig::backend
