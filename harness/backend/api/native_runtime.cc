#include "harness/backend/api/native_runtime.h"

#include <algorithm>

namespace quotarig::backend {

RocmVersion NativeRuntime::rocm_version() const {
  const auto version = static_cast<uint32_t>(hip_version);
  return {version / 10'000'000, version / 100'000 % 100};
}

bool NativeRuntime::ExecutesKernels() const {
  return std::ranges::all_of(gpus,
                             [](const PhysicalGpu& gpu) { return gpu.measured.executes_kernels; });
}

}  // namespace quotarig::backend
