#include "interposer/settings/cu_masks.h"

#include <cstdint>

#include "interposer/support/text.h"

namespace quotarig::settings {
namespace {

using support::ConsumeItem;
using support::ConsumePrefix;
using support::ParseNumber;
using support::Trim;

// Parses "0,2-4". Ignores numbers from CuMask::kCapacity on. Returns an empty mask on a syntax
// error.
CuMask ParseRanges(std::string_view list) {
  CuMask mask;
  for (list = Trim(list); !list.empty();) {
    std::string_view range = ConsumeItem(list, ',');
    const bool is_single = range.find('-') == std::string_view::npos;
    const std::optional<uint64_t> first = ParseNumber(ConsumeItem(range, '-'));
    const std::optional<uint64_t> last = is_single ? first : ParseNumber(range);
    if (!first || !last || *last < *first) return {};
    for (uint64_t bit = *first; bit <= *last && bit < CuMask::kCapacity; ++bit) {
      mask.Set(static_cast<int>(bit));
    }
  }
  return mask;
}

// Each bit of `digits` enables `cus_per_bit` CUs. Returns an empty mask on a syntax error.
CuMask ParseHexBits(std::string_view digits, int cus_per_bit) {
  CuMask mask;
  for (size_t first = 0; !digits.empty(); digits.remove_suffix(1), first += 4 * cus_per_bit) {
    const std::optional<uint64_t> digit = ParseNumber({&digits.back(), 1}, 16);
    if (!digit) return {};
    for (int cu = 0; cu < 4 * cus_per_bit && first + cu < CuMask::kCapacity; ++cu) {
      if ((*digit >> (cu / cus_per_bit) & 1) != 0) mask.Set(static_cast<int>(first) + cu);
    }
  }
  return mask;
}

std::optional<int> FindLowestCuOnXcd(const CuMask& mask, int xcd, int xcd_count) {
  for (int cu = xcd; cu < CuMask::kCapacity; cu += xcd_count) {
    if (mask.Has(cu)) return cu;
  }
  return std::nullopt;
}

}  // namespace

std::optional<CuMask> ParseHsaMask(std::string_view text, size_t gpu_index) {
  CuMask result_mask;
  CuMask listed_gpus;
  for (text = Trim(text); !text.empty();) {
    std::string_view item = ConsumeItem(text, ';');
    const CuMask gpus = ParseRanges(ConsumeItem(item, ':'));
    item = Trim(item);
    const CuMask cus = ConsumePrefix(item, "0x") ? ParseHexBits(item, 1) : ParseRanges(item);
    if (gpus.empty() || cus.empty() || !(gpus & listed_gpus).empty()) return std::nullopt;
    listed_gpus = listed_gpus | gpus;
    if (gpu_index < CuMask::kCapacity && gpus.Has(static_cast<int>(gpu_index))) result_mask = cus;
  }
  return result_mask;
}

std::optional<CuMask> ParseHipMask(std::string_view text, bool has_cu_pairs) {
  text = Trim(text);
  ConsumePrefix(text, "0x");
  const CuMask mask = ParseHexBits(text, has_cu_pairs ? 2 : 1);
  return mask.empty() ? std::nullopt : std::optional(mask);
}

bool SplitsCuPair(const CuMask& mask) {
  for (int cu = 0; cu < CuMask::kCapacity; cu += 2) {
    if (mask.Has(cu) != mask.Has(cu + 1)) return true;
  }
  return false;
}

bool HasEmptyXcd(const CuMask& mask, int xcd_count) {
  for (int xcd = 0; xcd < xcd_count; ++xcd) {
    if (!FindLowestCuOnXcd(mask, xcd, xcd_count)) return true;
  }
  return false;
}

CuMask RestrictCuMask(const CuMask& requested, const CuMask& allowed, int xcd_count) {
  CuMask mask = requested & allowed;
  if (mask.empty()) return allowed;
  for (int xcd = 0; xcd < xcd_count; ++xcd) {
    if (FindLowestCuOnXcd(mask, xcd, xcd_count)) continue;
    if (const std::optional<int> cu = FindLowestCuOnXcd(allowed, xcd, xcd_count)) mask.Set(*cu);
  }
  return mask;
}

}  // namespace quotarig::settings
