#include "harness/workload/program/kernel_code.h"

#include "abi/code_object.h"
#include "abi/timed_kernels.h"

namespace quotarig::workload {

KernelCode MakeKernelCode(std::string_view gfx, const std::vector<int>& kernels) {
  std::vector<abi::KernelSpec> symbols;
  symbols.reserve(kernels.size());
  for (const int kernel : kernels) {
    symbols.push_back({.name = abi::FormatKernelSymbol(kernel),
                       .kernarg_size = sizeof(abi::TimedKernelArguments)});
  }
  return abi::WriteCodeObject(gfx, symbols);
}

}  // namespace quotarig::workload
