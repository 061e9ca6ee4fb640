// The subset of MessagePack that code object metadata needs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace quotarig::abi {

class MsgPackWriter {
 public:
  // The caller then writes `count` items, or `count` key-value pairs.
  MsgPackWriter& WriteArrayHeader(size_t count) { return WriteTag(0xdd, count); }
  MsgPackWriter& WriteMapHeader(size_t count) { return WriteTag(0xdf, count); }
  MsgPackWriter& WriteNumber(uint32_t number) { return WriteTag(0xce, number); }
  MsgPackWriter& WriteString(std::string_view text);

  const std::string& bytes() const { return bytes_; }

 private:
  MsgPackWriter& WriteTag(uint8_t tag, size_t value);

  std::string bytes_;
};

// Fields that do not apply to the value's type are zero or empty.
struct MsgPackValue {
  uint64_t number = 0;
  std::string_view text;
  std::vector<MsgPackValue> items;  // array elements, or alternating map keys and values

  // Returns the map's value for `key`, or an empty value if it is absent.
  const MsgPackValue& operator[](std::string_view key) const;
};

// Returns nullopt if `bytes` is malformed. The result points into `bytes`.
std::optional<MsgPackValue> ParseMsgPack(std::string_view bytes);

}  // namespace quotarig::abi
