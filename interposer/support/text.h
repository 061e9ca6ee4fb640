// String parsing and formatting without allocation. Avoids string_view::substr, which needs
// libstdc++, and <cctype>, which crashes in an audit library on threads that the program created.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace quotarig::support {

std::string_view Trim(std::string_view text);

// If `text` starts with `prefix` (case-insensitive), removes it and returns true.
bool ConsumePrefix(std::string_view& text, std::string_view prefix);

// Returns the part of `text` before the first `separator`, and removes it and the separator.
std::string_view ConsumeItem(std::string_view& text, char separator);

// Parses and removes the leading digits. Returns nullopt if there are none or they overflow.
std::optional<uint64_t> ConsumeNumber(std::string_view& text, int base = 10);

// Parses all of `text` as one number, ignoring leading and trailing whitespace.
std::optional<uint64_t> ParseNumber(std::string_view text, int base = 10);

// Formats `prefix`, a number and `suffix`, such as "/proc/12/stat", into an inline buffer. The
// result is truncated to 95 characters.
class FixedString {
 public:
  struct Hex {
    uint64_t number;
    int min_digits;
  };

  FixedString(std::string_view prefix, uint64_t number, std::string_view suffix = "");
  FixedString(std::string_view prefix, Hex hex, std::string_view suffix = "");

  const char* c_str() const { return characters_; }

 private:
  void Append(std::string_view text);
  void AppendNumber(uint64_t number, int base, int min_digits);

  char characters_[96] = {};
  size_t size_ = 0;
};

}  // namespace quotarig::support
