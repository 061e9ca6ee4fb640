#include "harness/backend/sim/supervisor/memory_maps.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

namespace quotarig::supervisor {
namespace {

// Removes and returns the prefix of `text` before `separator`, and removes the separator too.
std::string_view ConsumeField(std::string_view& text, char separator) {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

// The format is "start-end rwxs offset major:minor inode   name".
std::optional<MemoryMapping> ParseMapsLine(std::string_view line) {
  bool is_valid = true;
  const auto consume_number = [&](char separator, int base) {
    const std::string_view field = ConsumeField(line, separator);
    const char* const end = field.data() + field.size();
    uint64_t number = 0;
    const std::from_chars_result parsed = std::from_chars(field.data(), end, number, base);
    is_valid = is_valid && parsed.ec == std::errc() && parsed.ptr == end;
    return number;
  };
  MemoryMapping mapping{.start = consume_number('-', 16), .end = consume_number(' ', 16)};
  const std::string_view permissions = ConsumeField(line, ' ');
  mapping.offset = consume_number(' ', 16);
  mapping.device = consume_number(':', 16) << 32;
  mapping.device |= consume_number(' ', 16);
  mapping.inode = consume_number(' ', 10);
  if (!is_valid || permissions.size() != 4 || mapping.start >= mapping.end) return std::nullopt;
  mapping.is_executable = permissions[2] == 'x';
  mapping.is_shared = permissions[3] == 's';
  mapping.name = line.substr(std::min(line.find_first_not_of(' '), line.size()));
  return mapping;
}

}  // namespace

std::vector<MemoryMapping> ParseMemoryMaps(std::string_view text) {
  std::vector<MemoryMapping> mappings;
  while (!text.empty()) {
    if (std::optional<MemoryMapping> mapping = ParseMapsLine(ConsumeField(text, '\n')))
      mappings.push_back(std::move(*mapping));
  }
  return mappings;
}

}  // namespace quotarig::supervisor
