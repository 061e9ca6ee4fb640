// Names and argument layouts of the blit kernels with which HIP copies and fills device memory in
// ROCm 6.3. The fake HSA recognizes them by name and emulates them.
#pragma once

#include <cstdint>
#include <string_view>

namespace quotarig::fakes {

struct CopyArguments {
  static constexpr std::string_view kKernelName = "__amd_rocclr_copyBuffer";
  const void* source;
  void* destination;
  uint64_t size;
  uint32_t unused[5];  // how the work-items divide the work
};

struct FillArguments {
  static constexpr std::string_view kKernelName = "__amd_rocclr_fillBufferAligned";
  void* destination;
  const void* pattern;
  uint32_t pattern_elements;
  uint32_t element_size;
  uint64_t end;  // the address after the last byte
  uint32_t unused;
};

}  // namespace quotarig::fakes
