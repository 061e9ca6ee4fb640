// The cpu backend's interface to HIP-CPU.
#pragma once

#include <cstdint>

namespace quotarig::cpu {

// The kernels of harness/workload/protocol/kernels.hip.
enum class Kernel : uint32_t { kWork, kProbe };

// Executes `kernel` to completion on the calling thread. Thread-safe.
void RunKernel(Kernel kernel, uint32_t workgroups, const void* arguments);

}  // namespace quotarig::cpu
