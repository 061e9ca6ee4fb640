#include "harness/support/json/value.h"

#include <gtest/gtest.h>

namespace quotarig {
namespace {

size_t GetErrorOffset(std::string_view text) {
  try {
    ParseJson(text);
  } catch (const JsonParseError& error) {
    return error.offset;
  }
  return std::string_view::npos;
}

TEST(ParseJson, PreservesValuesAndOrder) {
  const std::string text = R"({"z":[null,true,-1,18446744073709551615,1.0,"é\n"],"a":{"":[]}})";
  EXPECT_EQ(FormatJson(ParseJson(text)), text);
}

TEST(ParseJson, ReportsErrorOffset) {
  EXPECT_EQ(GetErrorOffset("[1,?]"), 3U);
  EXPECT_EQ(GetErrorOffset("[1, "), 4U);
}

TEST(ParseJson, DiscardsChildrenBeyondMaxDepth) {
  const auto make_document = [](size_t depth) {
    return R"({"a":)" + std::string(depth, '[') + std::string(depth, ']') + R"(,"b":1})";
  };
  EXPECT_EQ(FormatJson(ParseJson(make_document(100'000))), make_document(kMaxJsonDepth));
}

TEST(JsonValue, FindsLastMemberOfObjectOnly) {
  EXPECT_EQ(ParseJson(R"({"a": 1, "a": 2})").GetMemberOrNull("a").number, 2);
  EXPECT_TRUE(ParseJson("[1]").GetMemberOrNull("").is_null());
}

}  // namespace
}  // namespace quotarig
