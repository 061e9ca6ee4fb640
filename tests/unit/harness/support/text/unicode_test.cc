#include "harness/support/text/unicode.h"

#include <gtest/gtest.h>

namespace quotarig {
namespace {

TEST(SanitizeUtf8, ReplacesEachInvalidByte) {
  // An invalid byte, an overlong NUL, a surrogate, a code point above U+10FFFF, and a truncated
  // sequence.
  const std::string text = "\xff|\xc0\x80|\xed\xa0\x80|\xf4\x90\x80\x80|é😀|\xe2\x82";
  const std::string expected = "�|��|���|����|é😀|��";
  EXPECT_EQ(SanitizeUtf8(text), expected);
  EXPECT_EQ(SanitizeXml(text), expected);
  EXPECT_EQ(EscapeForDisplay(text), expected);
}

TEST(SanitizeXml, ReplacesForbiddenCharacters) {
  EXPECT_EQ(SanitizeXml("\t\n\x1b\xef\xbf\xbf"), "\t\n��");
}

TEST(EscapeForDisplay, EscapesControlAndBidirectionalCharacters) {
  EXPECT_EQ(EscapeForDisplay("\t\n\x1b\x7f\xc2\x9b\xe2\x81\xa9é"), R"(\t\n\x1b\x7f\x9b\u2069é)");
}

TEST(IsPrintable, RejectsOnlyControlCharactersAndInvalidUtf8) {
  for (const char* text : {"", "a é😀", "�", "\xe2\x81\xa9"}) EXPECT_TRUE(IsPrintable(text)) << text;
  for (const char* text : {"a\n", "\x7f", "\xc2\x85", "caf\xe9"})
    EXPECT_FALSE(IsPrintable(text)) << text;
}

TEST(GetDisplayWidth, CountsTerminalColumns) { EXPECT_EQ(GetDisplayWidth("a試試e\u0301"), 6U); }

}  // namespace
}  // namespace quotarig
