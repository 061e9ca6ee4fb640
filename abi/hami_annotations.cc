#include "abi/hami_annotations.h"

#include <algorithm>
#include <charconv>

#include "base/cu_list.h"

namespace quotarig::hami {
namespace {

constexpr std::string_view kWhitespace = " \t\r\n";

// Returns the part of `text` before `separator`, and removes it and the separator.
std::string_view ConsumeField(std::string_view& text, char separator) {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

bool ParseCount(std::string_view digits, int& count, int base = 10) {
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), count, base);
  return error == std::errc() && end == digits.end() && count >= 0;
}

bool ConsumeDelimiter(std::string_view& text, char delimiter) {
  text.remove_prefix(std::min(text.find_first_not_of(kWhitespace), text.size()));
  if (!text.starts_with(delimiter)) return false;
  text.remove_prefix(1);
  return true;
}

std::optional<std::string> ConsumeJsonString(std::string_view& text) {
  if (!ConsumeDelimiter(text, '"')) return std::nullopt;
  std::string value;
  while (!text.empty() && text[0] != '"') {
    size_t length = 1;
    int code = static_cast<unsigned char>(text[0]);
    if (text.starts_with("\\u")) {
      length = 6;
      if (text.size() < length || !ParseCount(text.substr(2, 4), code, 16) || code > 0x7f) break;
    } else if (text[0] == '\\') {
      length = 2;
      if (text.find_first_of("\"\\/", 1) != 1) break;
      code = static_cast<unsigned char>(text[1]);
    }
    value += static_cast<char>(code);
    text.remove_prefix(length);
  }
  return ConsumeDelimiter(text, '"') ? std::optional(value) : std::nullopt;
}

std::string QuoteJsonString(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    if (c < ' ') {
      quoted.append("\\u00").append({kHex[c / 16], kHex[c % 16]});
    } else {
      quoted.append(c == '"' || c == '\\' ? "\\" : "").push_back(static_cast<char>(c));
    }
  }
  return quoted + '"';
}

}  // namespace

std::map<std::string, std::string> BuildPlacementAnnotations(const std::string& node,
                                                             const AllocatedDevices& devices,
                                                             const AllocatedCus& cus,
                                                             int64_t time_s) {
  std::string allocated;
  for (const std::vector<AllocatedDevice>& container : devices) {
    for (const AllocatedDevice& device : container) {
      allocated += device.id + ',' + device.type + ',' + std::to_string(device.memory_mib) + ',' +
                   std::to_string(device.cus) + ':';
    }
    allocated += ';';
  }
  std::string lists;
  for (const auto& [id, mask] : cus) {
    if (!lists.empty()) lists += ',';
    lists += QuoteJsonString(id) + ':' + QuoteJsonString(FormatCuList(mask));
  }
  return {{kDevicesAllocated, allocated},
          {"hami.io/amd-devices-to-allocate", std::string(devices.size(), ';')},
          {kCusAllocated, '{' + lists + '}'},
          {kAssignedNode, node},
          {"hami.io/vgpu-time", std::to_string(time_s)},
          {"hami.io/bind-time", std::to_string(time_s)},
          {"hami.io/bind-phase", "success"}};
}

std::optional<AllocatedDevices> ParseAllocatedDevices(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(kWhitespace) + 1);
  AllocatedDevices devices;
  while (!text.empty()) {
    std::vector<AllocatedDevice>& container = devices.emplace_back();
    for (std::string_view list = ConsumeField(text, ';'); !list.empty();) {
      std::string_view fields = ConsumeField(list, ':');
      AllocatedDevice& device = container.emplace_back();
      device.id = ConsumeField(fields, ',');
      device.type = ConsumeField(fields, ',');
      if (device.id.empty() || !ParseCount(ConsumeField(fields, ','), device.memory_mib) ||
          !ParseCount(fields, device.cus)) {
        return std::nullopt;
      }
    }
  }
  return devices;
}

std::optional<AllocatedCus> ParseAllocatedCus(std::string_view text) {
  AllocatedCus cus;
  if (!ConsumeDelimiter(text, '{')) return std::nullopt;
  while (!ConsumeDelimiter(text, '}')) {
    if (!cus.empty() && !ConsumeDelimiter(text, ',')) return std::nullopt;
    const std::optional<std::string> id = ConsumeJsonString(text);
    if (!id || !ConsumeDelimiter(text, ':')) return std::nullopt;
    const std::optional<CuMask> mask = ParseCuList(ConsumeJsonString(text).value_or(""));
    if (!mask || !cus.emplace(*id, *mask).second) return std::nullopt;
  }
  if (text.find_first_not_of(kWhitespace) != std::string_view::npos) return std::nullopt;
  return cus;
}

}  // namespace quotarig::hami
