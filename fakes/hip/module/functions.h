// Kernel occupancy, computed with ROCm's formulas. The GPU model does not use these values.
#pragma once

#include "fakes/hip/module/modules.h"

namespace quotarig::fake_hip {

// REQUIRES: block_size is positive.
int ComputeBlocksPerMultiprocessor(const Function& function, int block_size, size_t shared_bytes);

// Returns the kernel's launch bound in threads per block, capped at the device's limit.
int GetMaxBlockSize(const Function& function);

}  // namespace quotarig::fake_hip
