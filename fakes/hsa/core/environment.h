// Parsers for ROCr's environment variables. Like ROCr, they silently ignore invalid entries.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/cu_mask.h"

namespace quotarig::fake_hsa {

// "GPU-" and 16 hexadecimal digits.
std::string FormatUuid(uint64_t unique_id);

// Parses ROCR_VISIBLE_DEVICES into indices of `unique_ids`, stopping at the first invalid or
// duplicate entry. Returns nullopt at an empty entry, for which ROCr fails to initialize.
std::optional<std::vector<uint32_t>> ParseVisibleDevices(std::string_view text,
                                                         const std::vector<uint64_t>& unique_ids);

struct CuMaskSetting {
  std::map<uint32_t, CuMask> masks;  // by visible GPU; may name CUs that the GPU lacks
  std::string ignored;               // the text from the first invalid entry on
};

// Parses HSA_CU_MASK. `cu_count` is the CU count of the largest GPU.
CuMaskSetting ParseCuMaskSetting(std::string_view text, uint32_t gpu_count, uint32_t cu_count);

}  // namespace quotarig::fake_hsa
