#include "abi/timed_kernels.h"

#include <gtest/gtest.h>

namespace quotarig::abi {
namespace {

TEST(KernelSymbolTest, SymbolsAndIndicesMapOneToOne) {
  EXPECT_EQ(FormatKernelSymbol(12), "quotarig_kernel_12");
  for (int kernel : {0, 12, INT32_MAX})
    EXPECT_EQ(ParseKernelSymbol(FormatKernelSymbol(kernel)), kernel);
  for (const char* suffix : {"", "-1", "01", "+1", "1x", "1.kd", "2147483648"}) {
    EXPECT_EQ(ParseKernelSymbol(std::string("quotarig_kernel_") + suffix), std::nullopt) << suffix;
  }
  EXPECT_EQ(ParseKernelSymbol("gemm"), std::nullopt);
}

}  // namespace
}  // namespace quotarig::abi
