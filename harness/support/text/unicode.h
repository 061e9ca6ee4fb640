// Sanitizes user-supplied text, which may contain arbitrary bytes, for each report format.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace quotarig {

struct CodePoint {
  char32_t code;  // U+FFFD for a byte that is not UTF-8
  size_t size;    // in bytes
};

// REQUIRES: `text` is not empty.
CodePoint DecodeFirstCodePoint(std::string_view text);

// Replaces each invalid UTF-8 byte with U+FFFD.
std::string SanitizeUtf8(std::string_view text);

// As SanitizeUtf8(), and also replaces each character that XML 1.0 forbids.
std::string SanitizeXml(std::string_view text);

// Whether `text` is valid UTF-8 without control characters.
bool IsPrintable(std::string_view text);

// Returns valid UTF-8 on one line. Control and bidirectional formatting characters are escaped, as
// in "\x1b", and each invalid byte becomes U+FFFD.
std::string EscapeForDisplay(std::string_view text);

// Returns the number of terminal columns that `text` occupies. REQUIRES: it is already escaped.
size_t GetDisplayWidth(std::string_view text);

}  // namespace quotarig
