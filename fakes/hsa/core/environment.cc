#include "fakes/hsa/core/environment.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <set>

#include "fakes/common/text.h"

namespace quotarig::fake_hsa {
namespace {

using fakes::Split;

constexpr std::string_view kSpaces = " \t\n\v\f\r";
constexpr std::string_view kHexDigits = "0123456789ABCDEF";

std::string ToUpper(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return upper;
}

std::string_view Trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

// An empty `text` parses as 0.
std::optional<uint64_t> ParseNumber(std::string_view text, int base) {
  const std::string digits(text);
  char* end = nullptr;
  const uint64_t number = std::strtoull(digits.c_str(), &end, base);
  return *end == '\0' ? std::optional(number) : std::nullopt;
}

std::optional<uint32_t> FindDevice(const std::string& entry, const std::vector<uint64_t>& ids) {
  if (entry.starts_with("GPU-") && entry.size() > 4) {
    const auto matches = [&](uint64_t id) { return ToUpper(FormatUuid(id)).starts_with(entry); };
    if (std::ranges::count_if(ids, matches) != 1) return std::nullopt;
    return static_cast<uint32_t>(std::ranges::find_if(ids, matches) - ids.begin());
  }
  const std::optional<uint64_t> index = ParseNumber(entry, 0);
  if (!index || *index >= ids.size()) return std::nullopt;
  return static_cast<uint32_t>(*index);
}

// Parses a list such as "0,2-4", dropping IDs above `max_id`. Returns an empty set if it is
// malformed or repeats an ID.
std::set<uint32_t> ParseIds(std::string_view list, uint32_t max_id) {
  std::set<uint32_t> ids;
  for (std::string_view item : Split(list, ',')) {
    const std::vector<std::string_view> bounds = Split(item, '-');
    if (bounds.empty() || bounds.size() > 2) return {};
    const std::optional<uint64_t> first = ParseNumber(bounds.front(), 10);
    const std::optional<uint64_t> last = ParseNumber(bounds.back(), 10);
    if (!first || !last || *last < *first) return {};
    for (uint64_t id = *first; id <= std::min<uint64_t>(*last, max_id); ++id) {
      if (!ids.insert(static_cast<uint32_t>(id)).second) return {};
    }
  }
  return ids;
}

// Returns an empty mask if `list` is malformed.
CuMask ParseCus(std::string_view list, uint32_t cu_count) {
  CuMask mask;
  const auto set_cu = [&](size_t cu) {
    if (cu < CuMask::kCapacity) mask.Set(static_cast<int>(cu));
  };
  if (!list.starts_with("0X")) {
    for (uint32_t cu : ParseIds(list, cu_count)) set_cu(cu);
    return mask;
  }
  list.remove_prefix(2);
  if (list.find_first_not_of(kHexDigits) != std::string_view::npos) return {};
  const size_t bits = std::min<size_t>(4 * list.size(), (cu_count / 32 + 1) * 32);
  for (size_t cu = 0; cu < bits; ++cu) {
    if ((kHexDigits.find(list[list.size() - 1 - cu / 4]) >> (cu % 4) & 1) != 0) set_cu(cu);
  }
  return mask;
}

bool ParseMaskEntry(std::string_view entry, uint32_t gpu_count, uint32_t cu_count,
                    std::map<uint32_t, CuMask>& masks) {
  const std::vector<std::string_view> parts = Split(entry, ':');
  if (parts.size() != 2) return false;
  const std::set<uint32_t> gpus = ParseIds(parts[0], gpu_count);
  const CuMask mask = ParseCus(parts[1], cu_count);
  if (gpus.empty() || mask.empty()) return false;
  if (std::ranges::any_of(gpus, [&](uint32_t gpu) { return masks.contains(gpu); })) return false;
  for (uint32_t gpu : gpus) masks[gpu] = mask;
  return true;
}

}  // namespace

std::string FormatUuid(uint64_t unique_id) {
  char text[21];
  std::snprintf(text, sizeof text, "GPU-%016" PRIx64, unique_id);
  return text;
}

std::optional<std::vector<uint32_t>> ParseVisibleDevices(std::string_view text,
                                                         const std::vector<uint64_t>& unique_ids) {
  std::vector<uint32_t> visible;
  for (std::string_view entry : Split(text, ',')) {
    if (Trim(entry).empty()) return std::nullopt;
    const std::optional<uint32_t> index = FindDevice(ToUpper(Trim(entry)), unique_ids);
    if (!index || std::ranges::count(visible, *index) != 0) break;
    visible.push_back(*index);
  }
  return visible;
}

CuMaskSetting ParseCuMaskSetting(std::string_view text, uint32_t gpu_count, uint32_t cu_count) {
  std::string compact(text);
  std::erase_if(compact, [](char c) { return kSpaces.find(c) != std::string_view::npos; });
  CuMaskSetting setting;
  for (std::string_view entry : Split(compact, ';')) {
    if (!ParseMaskEntry(ToUpper(entry), gpu_count, cu_count, setting.masks)) {
      setting.ignored = compact.substr(entry.data() - compact.data());
      break;
    }
  }
  return setting;
}

}  // namespace quotarig::fake_hsa
