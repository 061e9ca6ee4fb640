// HAMi's notation for a set of CUs: "0-3,8,10-12".
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/cu_mask.h"

namespace quotarig {

// Formats in ascending order, with consecutive CUs as "a-b". Returns "" for an empty mask.
std::string FormatCuList(const CuMask& mask);

// Accepts any order, and spaces around numbers. Returns nullopt for an empty list or item, a
// descending range, or a CU >= CuMask::kCapacity.
std::optional<CuMask> ParseCuList(std::string_view text);

}  // namespace quotarig
