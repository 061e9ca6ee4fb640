#include "harness/support/text/unicode.h"

#include <fmt/core.h>
#include <utf8.h>

#include <clocale>
#include <cstdint>
#include <cwchar>

namespace quotarig {
namespace {

constexpr char32_t kReplacement = 0xfffd;
constexpr std::string_view kReplacementBytes = "\xef\xbf\xbd";

bool IsControlCharacter(char32_t code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

// Keeps each character for which `substitute` returns "".
template <typename Substitute>
std::string ReplaceCodePoints(std::string_view text, Substitute substitute) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const auto [code, size] = DecodeFirstCodePoint(text);
    if (const auto replacement = substitute(code); !replacement.empty()) {
      out += replacement;
    } else {
      out += code == kReplacement ? kReplacementBytes : text.substr(0, size);
    }
    text.remove_prefix(size);
  }
  return out;
}

}  // namespace

CodePoint DecodeFirstCodePoint(std::string_view text) {
  constexpr size_t kMaxSequenceSize = 4;
  const std::string_view prefix = text.substr(0, kMaxSequenceSize);
  const char* next = prefix.data();
  if (utf8::find_invalid(next, next + prefix.size()) == next) return {kReplacement, 1};
  const char32_t code = utf8::unchecked::next(next);
  return {code, static_cast<size_t>(next - prefix.data())};
}

std::string SanitizeUtf8(std::string_view text) {
  // utf8::replace_invalid() would write one U+FFFD for a whole sequence.
  std::string sanitized;
  for (size_t end = 0; (end = utf8::find_invalid(text)) != std::string_view::npos;) {
    sanitized.append(text.substr(0, end)).append(kReplacementBytes);
    text.remove_prefix(end + 1);
  }
  sanitized += text;
  return sanitized;
}

std::string SanitizeXml(std::string_view text) {
  return ReplaceCodePoints(text, [](char32_t code) {
    const bool control = code < 0x20 && code != '\t' && code != '\n' && code != '\r';
    return control || code == 0xfffe || code == 0xffff ? kReplacementBytes : std::string_view();
  });
}

bool IsPrintable(std::string_view text) {
  if (!utf8::is_valid(text)) return false;
  for (const char* next = text.data(); next != text.data() + text.size();) {
    if (IsControlCharacter(utf8::unchecked::next(next))) return false;
  }
  return true;
}

std::string EscapeForDisplay(std::string_view text) {
  return ReplaceCodePoints(text, [](uint32_t code) -> std::string {
    if (code == '\n') return "\\n";
    if (code == '\r') return "\\r";
    if (code == '\t') return "\\t";
    if (IsControlCharacter(code)) return fmt::format("\\x{:02x}", code);
    // Line and paragraph separators, and the embeddings, overrides and isolates of direction.
    const bool layout = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return layout ? fmt::format("\\u{:04x}", code) : "";
  });
}

size_t GetDisplayWidth(std::string_view text) {
  // wcwidth() knows only ASCII in the C locale. Should C.UTF-8 be missing, this is null, which
  // leaves the locale as it is.
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(kUtf8);
  size_t width = 0;
  while (!text.empty()) {
    const auto [code, size] = DecodeFirstCodePoint(text);
    const int columns = wcwidth(static_cast<wchar_t>(code));
    width += columns < 0 ? 1 : columns;
    text.remove_prefix(size);
  }
  uselocale(previous);
  return width;
}

}  // namespace quotarig
