#include "harness/support/text/strings.h"

#include <gtest/gtest.h>

namespace quotarig {
namespace {

TEST(SplitLines, RemovesLineBreaks) {
  EXPECT_EQ(SplitLines("a\r\n\nb\rc\n"), (StringViews{"a", "", "b\rc"}));
  EXPECT_EQ(SplitLines("a"), StringViews{"a"});
  EXPECT_EQ(SplitLines(""), StringViews{});
}

TEST(TruncateWithEllipsis, KeepsWholeCharacters) {
  EXPECT_EQ(TruncateWithEllipsis("a😀b", 4), "a...");
  EXPECT_EQ(TruncateWithEllipsis("a😀b", 5), "a😀...");
  EXPECT_EQ(TruncateWithEllipsis("a😀b", 6), "a😀b");
}

TEST(Trim, RemovesNoBreakSpaces) { EXPECT_EQ(Trim(" \u00a0\ta b\u202f\n"), "a b"); }

TEST(FormatSuggestion, PrefersClosestNameToList) {
  EXPECT_EQ(FormatSuggestion("Luanch", {"sleep", "launch"}), R"(; did you mean "launch"?)");
  EXPECT_EQ(FormatSuggestion("x", {"sleep", "launch"}), R"(; known: "sleep", "launch")");
}

}  // namespace
}  // namespace quotarig
