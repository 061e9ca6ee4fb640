#include "abi/timed_kernels.h"

#include <charconv>

namespace quotarig::abi {
namespace {

constexpr std::string_view kKernelSymbolPrefix = "quotarig_kernel_";

}  // namespace

std::string FormatKernelSymbol(int kernel) {
  return std::string(kKernelSymbolPrefix) + std::to_string(kernel);
}

std::optional<int> ParseKernelSymbol(std::string_view symbol) {
  if (!symbol.starts_with(kKernelSymbolPrefix)) return std::nullopt;
  int kernel = -1;
  std::from_chars(symbol.data() + kKernelSymbolPrefix.size(), symbol.data() + symbol.size(),
                  kernel);
  if (kernel < 0 || FormatKernelSymbol(kernel) != symbol) return std::nullopt;
  return kernel;
}

}  // namespace quotarig::abi
