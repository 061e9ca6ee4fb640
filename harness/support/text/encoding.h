// Converts input files, which may be UTF-8 or UTF-16, to UTF-8.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "harness/support/text/input_error.h"

namespace quotarig {

inline constexpr std::string_view kByteOrderMark = "\ufeff";  // in UTF-8

// The fields are the parts of what(), for a caller that formats its own location.
struct EncodingError : InputError {
  EncodingError(std::string_view file, int error_line, const char* error_cause)
      : InputError(file, error_line, error_cause), line(error_line), cause(error_cause) {}

  int line;  // 1-based; 0 refers to the whole file
  const char* cause;
};

// Returns valid UTF-8 with no byte order mark, and with "\n" for every line break. Throws
// EncodingError, located in `file`, if `bytes` has an invalid sequence or a NUL character.
std::string DecodeText(std::string_view bytes, std::string_view file);

// Converts a stream that may be split into blocks at any byte. Keeps the byte order mark.
class Utf16Decoder {
 public:
  // Returns a decoder if a file that starts with `prefix` is UTF-16: it has a byte order mark, or
  // one of its first two bytes is 0.
  static std::optional<Utf16Decoder> Detect(std::string_view prefix);

  // Appends the UTF-8 form of `block` to `text`. At an unpaired surrogate, returns false after
  // appending what precedes it; the decoder must not be used again.
  [[nodiscard]] bool DecodeBlock(std::string_view block, std::string& text);

  // Whether the blocks so far end inside a character.
  bool has_partial_character() const { return !pending_bytes_.empty(); }

 private:
  explicit Utf16Decoder(bool is_big_endian) : is_big_endian_(is_big_endian) {}

  bool is_big_endian_;
  std::string pending_bytes_;
};

// Returns the UTF-8 form of the character that `high` and `low` encode, or "" if they are not a
// surrogate pair.
std::string DecodeSurrogatePair(char16_t high, char16_t low);

// A surrogate `code_point` yields three bytes of invalid UTF-8.
void AppendUtf8(char32_t code_point, std::string& text);

}  // namespace quotarig
