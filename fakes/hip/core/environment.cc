#include "fakes/hip/core/environment.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "fakes/common/text.h"

namespace quotarig::fake_hip {
namespace {

// Returns uuids.size() if `entry` matches no device.
size_t FindDeviceIndex(std::string_view entry, const std::vector<std::string>& uuids) {
  const bool by_uuid = entry.find("GPU-") != std::string_view::npos;
  size_t index = 0;
  for (; index < uuids.size(); ++index) {
    if (by_uuid ? uuids[index].find(entry) != std::string::npos : entry == std::to_string(index))
      break;
  }
  return index;
}

std::string_view StripHexPrefix(std::string_view text) {
  return text.substr(text.starts_with("0x") || text.starts_with("0X") ? 2 : 0);
}

MaskWords IntersectMasks(const MaskWords& a, const MaskWords& b) {
  MaskWords intersection(std::min(a.size(), b.size()));
  for (size_t i = 0; i < intersection.size(); ++i) intersection[i] = a[i] & b[i];
  return intersection;
}

// Returns the first value of `name`. An empty value becomes one space, so that it counts as set.
std::optional<std::string> FindFlag(const char* const* environment, std::string_view name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    if (!entry.starts_with(name) || !entry.substr(name.size()).starts_with('=')) continue;
    return entry.size() == name.size() + 1 ? " " : std::string(entry.substr(name.size() + 1));
  }
  return std::nullopt;
}

// Returns the value of `name` without enclosing double quotes and the spaces outside them, or an
// empty string if it is unset.
std::string GetStringFlag(const char* const* environment, std::string_view name) {
  const std::string value = FindFlag(environment, name).value_or("");
  const size_t first = value.find_first_not_of(' ');
  const size_t last = value.find_last_not_of(' ');
  const bool is_quoted = first < last && value[first] == '"' && value[last] == '"';
  return is_quoted ? value.substr(first + 1, last - first - 1) : value;
}

}  // namespace

EnvironmentFlags ReadEnvironmentFlags(const char* const* environment) {
  EnvironmentFlags flags{GetStringFlag(environment, "HIP_VISIBLE_DEVICES"),
                         GetStringFlag(environment, "ROC_GLOBAL_CU_MASK")};
  if (flags.visible_devices.empty()) {
    flags.visible_devices = GetStringFlag(environment, "CUDA_VISIBLE_DEVICES");
  }
  if (flags.global_cu_mask == " ") flags.global_cu_mask.clear();
  if (const std::optional<std::string> count = FindFlag(environment, "GPU_MAX_HW_QUEUES")) {
    flags.max_hardware_queues = static_cast<uint32_t>(std::strtol(count->c_str(), nullptr, 10));
  }
  return flags;
}

uint32_t CountBits(const MaskWords& mask) {
  uint32_t count = 0;
  for (uint32_t word : mask) count += std::popcount(word);
  return count;
}

std::vector<size_t> ParseVisibleDevices(std::string_view text,
                                        const std::vector<std::string>& uuids) {
  std::vector<size_t> visible;
  for (std::string_view entry : fakes::Split(text, ',')) {
    const size_t index = FindDeviceIndex(entry, uuids);
    if (index == uuids.size()) break;
    if (std::ranges::count(visible, index) == 0) visible.push_back(index);
  }
  return visible;
}

MaskWords ParseGlobalMask(std::string_view text, uint32_t multiprocessor_count) {
  text = StripHexPrefix(text);
  text.remove_prefix(text.size() - std::min<size_t>(text.size(), multiprocessor_count / 4));
  MaskWords mask;
  while (!text.empty()) {
    const std::string digits(text.substr(text.size() - std::min<size_t>(text.size(), 8)));
    text.remove_suffix(digits.size());
    char* end = nullptr;
    mask.push_back(static_cast<uint32_t>(std::strtoul(digits.c_str(), &end, 16)));
    if (end == digits.c_str()) return {};
  }
  return CountBits(mask) == 0 ? MaskWords() : mask;
}

bool IsMaskFullyParsed(std::string_view text, uint32_t multiprocessor_count) {
  text = StripHexPrefix(text);
  text.remove_prefix(std::min(text.find_first_not_of('0'), text.size()));
  return text.size() <= multiprocessor_count / 4 &&
         text.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

bool MasksOverlap(const MaskWords& a, const MaskWords& b) {
  return CountBits(IntersectMasks(a, b)) != 0;
}

MaskWords CombineMasks(const MaskWords& global, const MaskWords& requested) {
  if (global.empty()) return requested;
  return MasksOverlap(global, requested) ? IntersectMasks(global, requested) : global;
}

MaskWords ExpandWgpMask(const MaskWords& mask) {
  MaskWords doubled(2 * mask.size());
  for (size_t bit = 0; bit < 32 * mask.size(); ++bit) {
    if ((mask[bit / 32] >> (bit % 32) & 1) != 0) doubled[bit / 16] |= 3U << (2 * (bit % 16));
  }
  return doubled;
}

}  // namespace quotarig::fake_hip
