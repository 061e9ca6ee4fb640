#include "abi/message_pack.h"

namespace quotarig::abi {
namespace {

constexpr int kMaxDepth = 16;

class MsgPackParser {
 public:
  explicit MsgPackParser(std::string_view bytes) : remaining_(bytes) {}

  bool failed() const { return failed_; }

  MsgPackValue ParseValue(int depth) {
    const uint64_t tag = ReadBigEndian(1);
    if (tag < 0x80) return {.number = tag};
    if (tag < 0x90) return ParseItems(2 * (tag - 0x80), depth);
    if (tag < 0xa0) return ParseItems(tag - 0x90, depth);
    if (tag < 0xc0) return {.text = Consume(tag - 0xa0)};
    if (tag <= 0xc3 || tag >= 0xe0) return {};  // nil, booleans and small negative numbers
    if (tag <= 0xc6) return {.text = Consume(ReadBigEndian(1 << (tag - 0xc4)))};
    if (tag == 0xca || tag == 0xcb) return Skip(4 << (tag - 0xca));
    if (tag >= 0xcc && tag <= 0xd3) return {.number = ReadBigEndian(1 << ((tag - 0xcc) % 4))};
    if (tag >= 0xde) return ParseItems(2 * ReadBigEndian(2 << (tag - 0xde)), depth);
    if (tag >= 0xdc) return ParseItems(ReadBigEndian(2 << (tag - 0xdc)), depth);
    if (tag >= 0xd9) return {.text = Consume(ReadBigEndian(1 << (tag - 0xd9)))};
    failed_ = true;  // an extension type
    return {};
  }

 private:
  std::string_view Consume(uint64_t size) {
    failed_ |= size > remaining_.size();
    const std::string_view taken = remaining_.substr(0, size);
    remaining_.remove_prefix(taken.size());
    return taken;
  }

  MsgPackValue Skip(uint64_t size) {
    Consume(size);
    return {};
  }

  uint64_t ReadBigEndian(uint64_t size) {
    uint64_t number = 0;
    for (char byte : Consume(size)) number = number << 8 | static_cast<uint8_t>(byte);
    return number;
  }

  MsgPackValue ParseItems(uint64_t count, int depth) {
    failed_ |= depth == kMaxDepth;
    MsgPackValue value;
    for (uint64_t i = 0; i < count && !failed_; ++i) value.items.push_back(ParseValue(depth + 1));
    return value;
  }

  std::string_view remaining_;
  bool failed_ = false;
};

}  // namespace

MsgPackWriter& MsgPackWriter::WriteString(std::string_view text) {
  WriteTag(0xdb, text.size());
  bytes_ += text;
  return *this;
}

MsgPackWriter& MsgPackWriter::WriteTag(uint8_t tag, size_t value) {
  bytes_ += static_cast<char>(tag);
  for (int shift = 24; shift >= 0; shift -= 8) bytes_ += static_cast<char>(value >> shift);
  return *this;
}

const MsgPackValue& MsgPackValue::operator[](std::string_view key) const {
  for (size_t i = 0; i + 1 < items.size(); i += 2) {
    if (items[i].text == key) return items[i + 1];
  }
  static const auto* const empty = new MsgPackValue;
  return *empty;
}

std::optional<MsgPackValue> ParseMsgPack(std::string_view bytes) {
  MsgPackParser parser(bytes);
  MsgPackValue value = parser.ParseValue(0);
  if (parser.failed()) return std::nullopt;
  return value;
}

}  // namespace quotarig::abi
