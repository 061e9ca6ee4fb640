#include "harness/support/text/encoding.h"

#include <gtest/gtest.h>

namespace quotarig {
namespace {

using namespace std::string_literals;

std::string EncodeUtf16(std::u16string_view text, bool is_big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    const auto high = static_cast<char>(unit >> 8);
    const auto low = static_cast<char>(unit);
    bytes += is_big_endian ? std::string{high, low} : std::string{low, high};
  }
  return bytes;
}

std::string GetDecodingError(std::string_view bytes) {
  try {
    DecodeText(bytes, "f");
  } catch (const EncodingError& error) {
    return error.what();
  }
  return "no error";
}

TEST(DecodeText, NormalizesEncodingAndLineBreaks) {
  const std::string expected = "a\né\n\n😀\n";
  EXPECT_EQ(DecodeText("\ufeff\ufeffa\r\né\r\r\n😀\r", "f"), expected);
  for (const bool is_big_endian : {false, true}) {
    EXPECT_EQ(DecodeText(EncodeUtf16(u"\ufeffa\r\né\n\n😀\r", is_big_endian), "f"), expected);
    EXPECT_EQ(DecodeText(EncodeUtf16(u"a\né\n\n😀\n", is_big_endian), "f"), expected);
  }
  EXPECT_EQ(DecodeText("", "f"), "");
}

TEST(DecodeText, ReportsLineOfInvalidSequence) {
  for (const std::string& bytes :
       {"ab\r\n\rcaf\xe9\n"s, "ab\n\n\0\n\xff"s, "ab\n\n\xed\xa0\x80"s, "ab\n\n\xe2\x82"s,
        EncodeUtf16(u"a\r\n\n\xd83dx\n", false), EncodeUtf16(u"a\n\n\xde00\n", true),
        EncodeUtf16(u"a\n\n\xd83d", false)}) {
    EXPECT_EQ(GetDecodingError(bytes), "f:3: this line is not UTF-8 text; save the file as UTF-8");
  }
  EXPECT_EQ(GetDecodingError("a\0b"s),
            "f: the file appears to be truncated UTF-16; save it as UTF-8");
}

TEST(Utf16Decoder, AcceptsBlocksSplitAtAnyByte) {
  const std::string bytes = EncodeUtf16(u"a😀é", false);
  for (size_t split = 0; split <= bytes.size(); ++split) {
    Utf16Decoder decoder = Utf16Decoder::Detect(bytes).value();
    std::string text;
    EXPECT_TRUE(decoder.DecodeBlock(bytes.substr(0, split), text));
    EXPECT_EQ(decoder.has_partial_character(), split % 2 == 1 || split == 4) << split;
    EXPECT_TRUE(decoder.DecodeBlock(bytes.substr(split), text));
    EXPECT_EQ(text, "a😀é") << split;
  }
}

TEST(DecodeSurrogatePair, AcceptsOnlyHighThenLow) {
  EXPECT_EQ(DecodeSurrogatePair(0xd83d, 0xde00), "😀");
  EXPECT_EQ(DecodeSurrogatePair(0xde00, 0xd83d), "");
  EXPECT_EQ(DecodeSurrogatePair(0xd83d, 'a'), "");
  EXPECT_EQ(DecodeSurrogatePair('a', 'b'), "");
}

}  // namespace
}  // namespace quotarig
