// Parses CU masks, and restricts a stream's mask to the container's.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "base/cu_mask.h"

namespace quotarig::settings {

// Parses an HSA_CU_MASK such as "0:0-75;1,2:0xff". Returns the CUs of GPU `gpu_index`, or an empty
// mask if it is not listed. Returns nullopt if any item is malformed, which ROCr silently ignores.
std::optional<CuMask> ParseHsaMask(std::string_view text, size_t gpu_index);

// Parses a ROC_GLOBAL_CU_MASK, a nonzero hexadecimal number. With `has_cu_pairs` (RDNA), each bit
// enables two CUs.
std::optional<CuMask> ParseHipMask(std::string_view text, bool has_cu_pairs);

// Whether `mask` enables only one CU of some pair. On RDNA the driver rejects such a mask, and the
// queue keeps its previous one.
bool SplitsCuPair(const CuMask& mask);

// Whether some XCD has no bit in `mask`, and therefore runs on all its CUs. Bit i belongs to XCD i
// mod `xcd_count`.
bool HasEmptyXcd(const CuMask& mask, int xcd_count);

// Returns `requested & allowed`, plus the lowest allowed CU of each XCD that has none in it.
// Returns `allowed` if the intersection is empty.
CuMask RestrictCuMask(const CuMask& requested, const CuMask& allowed, int xcd_count);

}  // namespace quotarig::settings
