#include "harness/support/json/writer.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

namespace quotarig {
namespace {

template <typename T>
std::string FormatValue(const T& value, JsonStyle style = {}) {
  JsonWriter json(style);
  json.WriteValue(value);
  return json.TakeText();
}

std::string FormatSampleObject(JsonStyle style) {
  JsonWriter json(style);
  json.WriteObject([&] {
    json.WriteMember("a", std::vector<std::vector<std::optional<int>>>{{}, {1, std::nullopt}});
    json.WriteKey("b").WriteObject([] {});
    json.WriteMember("c", true);
  });
  return json.TakeText();
}

TEST(JsonWriter, InsertsCommasAndIndentation) {
  EXPECT_EQ(FormatSampleObject({}), R"({"a":[[],[1,null]],"b":{},"c":true})");
  EXPECT_EQ(FormatSampleObject({.indent = 1}), R"({
 "a": [
  [],
  [
   1,
   null
  ]
 ],
 "b": {},
 "c": true
})");
}

TEST(JsonWriter, FormatsNumbers) {
  const std::vector<double> numbers = {2, 0.1, 1e-5, 1e19, std::nan("")};
  EXPECT_EQ(FormatValue(numbers), "[2.0,0.1,1e-05,1e+19,null]");
  EXPECT_EQ(FormatValue(numbers, {.omits_zero_fraction = true}), "[2,0.1,1e-05,1e+19,null]");
  EXPECT_EQ(FormatValue(UINT64_MAX), "18446744073709551615");
}

TEST(JsonWriter, EscapesStringsByStyle) {
  const char* text = "</\"\n😀\xff";
  EXPECT_EQ(FormatValue(text), R"("</\"\n😀�")");
  EXPECT_EQ(FormatValue(text, {.escaping = JsonEscaping::kAscii}), R"("</\"\n\ud83d\ude00\ufffd")");
  EXPECT_EQ(FormatValue(text, {.escaping = JsonEscaping::kHtml}), R"("\u003c/\"\\n😀�")");
}

}  // namespace
}  // namespace quotarig
