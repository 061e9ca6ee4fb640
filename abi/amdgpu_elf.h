// Definitions shared by the code object reader and writer. See LLVM's "AMDGPU Usage".
#pragma once

#include <cstdint>
#include <string_view>

namespace quotarig::abi {

inline constexpr uint8_t kOsAbiAmdHsa = 64;
inline constexpr uint32_t kProcessorMask = 0xff;  // of e_flags
inline constexpr uint32_t kMetadataNoteType = 32;
inline constexpr std::string_view kMetadataNoteName{"AMDGPU\0", 7};
inline constexpr std::string_view kDescriptorSuffix = ".kd";

struct KernelDescriptor {
  uint32_t group_segment_size;
  uint32_t private_segment_size;
  uint32_t kernarg_size;
  uint32_t reserved0;
  int64_t entry_offset;  // from this descriptor
  uint32_t registers_and_reserved[10];
};
static_assert(sizeof(KernelDescriptor) == 64);

struct Processor {
  std::string_view gfx;
  uint32_t number;
};

inline constexpr Processor kProcessors[] = {
    {"gfx900", 0x2c},  {"gfx906", 0x2f},  {"gfx908", 0x30},  {"gfx90a", 0x3f},
    {"gfx942", 0x4c},  {"gfx950", 0x4f},  {"gfx1030", 0x36}, {"gfx1100", 0x41},
    {"gfx1101", 0x46}, {"gfx1102", 0x47}, {"gfx1200", 0x48}, {"gfx1201", 0x4e},
};

// Returns 0 if `gfx` is unknown.
constexpr uint32_t GetProcessorNumber(std::string_view gfx) {
  for (const Processor& processor : kProcessors) {
    if (processor.gfx == gfx) return processor.number;
  }
  return 0;
}

}  // namespace quotarig::abi
