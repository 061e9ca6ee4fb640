// String helpers for parsing input and for formatting error messages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace quotarig {

using StringViews = std::vector<std::string_view>;

std::string ToLower(std::string_view text);  // ASCII letters only
std::string_view Trim(std::string_view text);
StringViews Split(std::string_view text, char separator);
std::string Join(const StringViews& words, std::string_view separator);
std::string FormatWithCommas(int64_t number);

// Splits at "\n" and "\r\n". A final line break does not start another line.
StringViews SplitLines(std::string_view text);

// Returns the longest prefix of at most `max_bytes` that does not end inside a UTF-8 character.
std::string_view TruncateUtf8(std::string_view text, size_t max_bytes);
// As TruncateUtf8(), and appends "..." if it removed anything.
std::string TruncateWithEllipsis(std::string_view text, size_t max_bytes);

// Returns `text` in double quotes, truncated to 80 bytes.
std::string Quote(std::string_view text);

// Returns the suffix of an error message about the unknown name `word`: the closest match in
// `known` if there is one, otherwise the first few of `known`. Starts with "; " unless empty.
std::string FormatSuggestion(std::string_view word, const StringViews& known);

// Returns the `name` member of each of `entries`.
template <typename Entries>
StringViews ListNames(const Entries& entries) {
  StringViews names;
  for (const auto& entry : entries) names.emplace_back(entry.name);
  return names;
}

}  // namespace quotarig
