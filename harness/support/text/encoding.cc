#include "harness/support/text/encoding.h"

#include <utf8.h>

#include <algorithm>
#include <cstdint>
#include <iterator>

namespace quotarig {
namespace {

bool IsHighSurrogate(char16_t code_unit) { return code_unit >= 0xd800 && code_unit < 0xdc00; }

// At an unpaired surrogate, returns false after appending what precedes it.
bool AppendUtf16(std::u16string_view code_units, std::string& text) {
  try {
    utf8::utf16to8(code_units.begin(), code_units.end(), std::back_inserter(text));
    return true;
  } catch (const utf8::invalid_utf16&) {
    return false;
  }
}

std::string NormalizeLineBreaks(std::string_view text) {
  std::string normalized;
  normalized.reserve(text.size());
  for (size_t end = 0; (end = text.find('\r')) != std::string_view::npos;) {
    normalized.append(text.substr(0, end)) += '\n';
    text.remove_prefix(end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  }
  normalized += text;
  return normalized;
}

}  // namespace

std::string DecodeText(std::string_view bytes, std::string_view file) {
  std::string converted;
  bool is_fully_converted = true;
  if (std::optional<Utf16Decoder> decoder = Utf16Decoder::Detect(bytes)) {
    if (bytes.size() % 2 != 0) {
      throw EncodingError(file, 0, "the file appears to be truncated UTF-16; save it as UTF-8");
    }
    is_fully_converted =
        decoder->DecodeBlock(bytes, converted) && !decoder->has_partial_character();
    bytes = converted;
  }
  while (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());

  std::string text = NormalizeLineBreaks(bytes);
  const auto valid_end =
      std::find(text.begin(), utf8::find_invalid(text.begin(), text.end()), '\0');
  if (valid_end != text.end() || !is_fully_converted) {
    throw EncodingError(file, 1 + static_cast<int>(std::count(text.begin(), valid_end, '\n')),
                        "this line is not UTF-8 text; save the file as UTF-8");
  }
  return text;
}

std::optional<Utf16Decoder> Utf16Decoder::Detect(std::string_view prefix) {
  if (prefix.size() < 2) return std::nullopt;
  if (prefix.starts_with("\xfe\xff") || prefix[0] == '\0') return Utf16Decoder(true);
  if (prefix.starts_with("\xff\xfe") || prefix[1] == '\0') return Utf16Decoder(false);
  return std::nullopt;
}

bool Utf16Decoder::DecodeBlock(std::string_view block, std::string& text) {
  pending_bytes_ += block;
  std::u16string code_units(pending_bytes_.size() / 2, u'\0');
  const char* high_bytes = pending_bytes_.data() + (is_big_endian_ ? 0 : 1);
  const char* low_bytes = pending_bytes_.data() + (is_big_endian_ ? 1 : 0);
  for (size_t i = 0; i < code_units.size(); ++i) {
    code_units[i] = static_cast<char16_t>(static_cast<uint8_t>(high_bytes[2 * i]) << 8 |
                                          static_cast<uint8_t>(low_bytes[2 * i]));
  }
  if (!code_units.empty() && IsHighSurrogate(code_units.back())) code_units.pop_back();
  pending_bytes_.erase(0, 2 * code_units.size());
  return AppendUtf16(code_units, text);
}

std::string DecodeSurrogatePair(char16_t high, char16_t low) {
  std::string character;
  if (IsHighSurrogate(high)) AppendUtf16(std::u16string{high, low}, character);
  return character;
}

void AppendUtf8(char32_t code_point, std::string& text) {
  utf8::unchecked::append(code_point, std::back_inserter(text));
}

}  // namespace quotarig
