#include "interposer/support/text.h"

#include <algorithm>
#include <charconv>

namespace quotarig::support {
namespace {

char ToLower(char character) {
  return character >= 'A' && character <= 'Z' ? character + ('a' - 'A') : character;
}

}  // namespace

std::string_view Trim(std::string_view text) {
  const auto is_space = [](char character) {
    return character == ' ' || (character >= 9 && character <= 13);
  };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

bool ConsumePrefix(std::string_view& text, std::string_view prefix) {
  if (text.size() < prefix.size()) return false;
  if (!std::ranges::equal(std::string_view(text.data(), prefix.size()), prefix, {}, ToLower,
                          ToLower)) {
    return false;
  }
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view ConsumeItem(std::string_view& text, char separator) {
  const std::string_view item(text.data(), std::min(text.find(separator), text.size()));
  text.remove_prefix(std::min(item.size() + 1, text.size()));
  return item;
}

std::optional<uint64_t> ConsumeNumber(std::string_view& text, int base) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.begin());
  return number;
}

std::optional<uint64_t> ParseNumber(std::string_view text, int base) {
  text = Trim(text);
  const std::optional<uint64_t> number = ConsumeNumber(text, base);
  return text.empty() ? number : std::nullopt;
}

FixedString::FixedString(std::string_view prefix, uint64_t number, std::string_view suffix) {
  Append(prefix);
  AppendNumber(number, 10, 1);
  Append(suffix);
}

FixedString::FixedString(std::string_view prefix, Hex hex, std::string_view suffix) {
  Append(prefix);
  AppendNumber(hex.number, 16, hex.min_digits);
  Append(suffix);
}

void FixedString::Append(std::string_view text) {
  for (const char character : text) {
    if (size_ < sizeof(characters_) - 1) characters_[size_++] = character;
  }
}

void FixedString::AppendNumber(uint64_t number, int base, int min_digits) {
  char digits[20];
  const char* end = std::to_chars(digits, std::end(digits), number, base).ptr;
  for (auto count = end - digits; count < min_digits; ++count) Append("0");
  Append({digits, end});
}

}  // namespace quotarig::support
