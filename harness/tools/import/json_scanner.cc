#include "harness/tools/import/json_scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "harness/support/text/encoding.h"
#include "harness/support/text/strings.h"

namespace quotarig::import {
namespace {

constexpr std::string_view kTruncatedJson = "unexpected end of JSON; the file is truncated";

bool IsLiteralCharacter(int c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '.' ||
         c == '-' || c == '+';
}

}  // namespace

int JsonScanner::SkipWhitespace() {
  for (;; input_.Skip(1)) {
    const int c = input_.Peek();
    if (c != ' ' && c != '\n' && c != '\r' && c != '\t') return c;
  }
}

char JsonScanner::PeekToken() {
  const int c = SkipWhitespace();
  if (c == Input::kEof) input_.RejectLine(kTruncatedJson);
  return static_cast<char>(c);
}

char JsonScanner::ReadRequiredByte() {
  const int c = input_.ReadByte();
  if (c == Input::kEof) input_.RejectLine(kTruncatedJson);
  return static_cast<char>(c);
}

void JsonScanner::RejectUnexpected(std::string_view expected) {
  const char found = ReadRequiredByte();
  input_.RejectLine(
      fmt::format("not valid JSON: expected {}, not {}", expected, Quote({&found, 1})));
}

void JsonScanner::Expect(char expected) {
  if (PeekToken() != expected) RejectUnexpected({&expected, 1});
  input_.Skip(1);
}

bool JsonScanner::BeginContainer(char opening, char closing) {
  constexpr int kMaxDepth = 200;
  Expect(opening);
  if (PeekToken() == closing) {
    input_.Skip(1);
    return false;
  }
  if (++depth_ > kMaxDepth) input_.RejectLine("too many levels of nesting");
  return true;
}

bool JsonScanner::NextElement(char closing) {
  if (PeekToken() == ',') {
    input_.Skip(1);
    if (PeekToken() != closing) return true;
  }
  if (PeekToken() != closing) RejectUnexpected(closing == '}' ? "a comma or }" : "a comma or ]");
  input_.Skip(1);
  --depth_;
  return false;
}

// Discards the string if `text` is null.
void JsonScanner::ReadString(std::string* text) {
  Expect('"');
  char16_t previous_unit = 0;
  for (;;) {
    const std::string_view buffer = input_.PeekBuffer();
    const size_t plain_length =
        std::ranges::find_if(buffer, [](char c) { return c == '"' || c == '\\'; }) - buffer.begin();
    if (text != nullptr) {
      text->append(buffer.substr(0, plain_length));
      if (text->size() > kMaxTextLength) text->resize(kMaxTextLength);
    }
    input_.Skip(plain_length);
    if (plain_length > 0) previous_unit = 0;
    if (plain_length == buffer.size() && plain_length > 0) continue;
    if (ReadRequiredByte() == '"') return;
    if (text != nullptr) {
      previous_unit = ReadEscapeSequence(previous_unit, *text);
    } else {
      ReadRequiredByte();
    }
  }
}

// Returns the code unit of a "\uXXXX" escape, or 0 for any other. `previous_unit` is that of the
// escape at the end of `text`.
char16_t JsonScanner::ReadEscapeSequence(char16_t previous_unit, std::string& text) {
  constexpr std::string_view kEscapeLetters = "\"\\/bfnrt";
  constexpr std::string_view kUnescaped = "\"\\/\b\f\n\r\t";
  const char letter = ReadRequiredByte();
  if (const size_t index = kEscapeLetters.find(letter); index != std::string_view::npos) {
    text += kUnescaped[index];
    return 0;
  }
  if (letter != 'u') {
    text.append({'\\', letter});  // an unescaped Windows path
    return 0;
  }
  const char digits[] = {ReadRequiredByte(), ReadRequiredByte(), ReadRequiredByte(),
                         ReadRequiredByte()};
  uint16_t unit = 0;
  if (std::from_chars(digits, std::end(digits), unit, 16).ptr != std::end(digits)) {
    input_.RejectLine("not valid JSON: \\u needs four hexadecimal digits");
  }
  if (const std::string character = DecodeSurrogatePair(previous_unit, unit); !character.empty()) {
    constexpr size_t kSurrogateSize = 3;  // as AppendUtf8() wrote `previous_unit`
    text.replace(text.size() - kSurrogateSize, kSurrogateSize, character);
  } else {
    AppendUtf8(unit, text);
  }
  return unit;
}

void JsonScanner::ReadLiteral(std::string& text) {
  if (!IsLiteralCharacter(PeekToken())) RejectUnexpected("a value");
  while (IsLiteralCharacter(input_.Peek())) {
    const std::string_view buffer = input_.PeekBuffer();
    const size_t length = std::ranges::find_if_not(buffer, IsLiteralCharacter) - buffer.begin();
    text.append(buffer.substr(0, length));
    input_.Skip(length);
    if (text.size() > kMaxTextLength)
      input_.RejectLine("not valid JSON: a number is longer than 1 MiB");
  }
  PeekToken();  // throws at end of input, where the number may be truncated
}

void JsonScanner::ReadScalar(std::string& text) {
  text.clear();
  const char first = PeekToken();
  if (first == '"') return ReadString(&text);
  if (first == '{' || first == '[') return SkipValue();
  ReadLiteral(text);
  if (text == "null") text.clear();
}

void JsonScanner::SkipValue() {
  switch (PeekToken()) {
    case '"':
      return ReadString(nullptr);
    case '{':
      return ReadObject([&](std::string_view /*key*/) { SkipValue(); });
    case '[':
      return ReadArray([&] { SkipValue(); });
    default:
      skipped_.clear();
      return ReadLiteral(skipped_);
  }
}

void JsonScanner::ExpectEof() {
  if (SkipWhitespace() != Input::kEof) RejectUnexpected("the end of the file");
}

}  // namespace quotarig::import
