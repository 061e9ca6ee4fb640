// A streaming JSON parser that builds no tree. Unlike library parsers, it accepts what profilers
// write in practice: strings with invalid UTF-8 or control characters, and inf or nan as numbers.
#pragma once

#include <string>
#include <string_view>

#include "harness/tools/import/input.h"

namespace quotarig::import {

class JsonScanner {
 public:
  explicit JsonScanner(Input& input) : input_(input) {}

  // Returns the first character of the next token without consuming it. Throws at end of input.
  char PeekToken();

  // Each consumes one value and throws if it has another type. `visit` must consume the member's
  // value or the element; the key passed to it is valid until then.
  template <typename Visitor>
  void ReadObject(Visitor visit) {
    for (bool more = BeginContainer('{', '}'); more; more = NextElement('}')) {
      key_.clear();
      ReadString(&key_);
      Expect(':');
      visit(std::string_view{key_});
    }
  }
  template <typename Visitor>
  void ReadArray(Visitor visit) {
    for (bool more = BeginContainer('[', ']'); more; more = NextElement(']')) visit();
  }
  // Consumes a value of any type. Sets `text` to a string's content or a literal as written; `text`
  // is empty for null, objects and arrays.
  void ReadScalar(std::string& text);
  void SkipValue();

  // Throws unless only white space remains.
  void ExpectEof();

 private:
  int SkipWhitespace();
  void Expect(char expected);
  bool BeginContainer(char opening, char closing);
  bool NextElement(char closing);
  void ReadString(std::string* text);
  char16_t ReadEscapeSequence(char16_t previous_unit, std::string& text);
  void ReadLiteral(std::string& text);
  char ReadRequiredByte();
  [[noreturn]] void RejectUnexpected(std::string_view expected);

  Input& input_;
  int depth_ = 0;
  std::string key_;
  std::string skipped_;
};

}  // namespace quotarig::import
