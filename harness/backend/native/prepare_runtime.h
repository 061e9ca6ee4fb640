#pragma once

#include "harness/backend/api/native_runtime.h"
#include "harness/backend/api/settings.h"

namespace quotarig::backend {

// Compiles the kernels, measures each GPU and stores `runtime` in `settings.native_runtime`. Throws
// std::runtime_error. REQUIRES: `runtime.gpus` is not empty.
void PrepareNativeRuntime(NativeRuntime runtime, Settings& settings);

}  // namespace quotarig::backend
