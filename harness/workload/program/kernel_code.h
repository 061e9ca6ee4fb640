// The workload program's kernels for simulated GPUs. See kernels.hip for real GPUs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace quotarig::workload {

// An image for hipModuleLoadData.
using KernelCode = std::string;

// Returns a code object with a kernel abi::FormatKernelSymbol(k) for each k in
// `kernels`. The kernels are empty: the simulated device provides their duration.
KernelCode MakeKernelCode(std::string_view gfx, const std::vector<int>& kernels);

}  // namespace quotarig::workload
