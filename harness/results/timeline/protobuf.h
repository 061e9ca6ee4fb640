// The subset of the Protocol Buffers wire format that a trace needs.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace quotarig::timeline {

class ProtoWriter {
 public:
  ProtoWriter& AddVarint(int field, uint64_t value) {
    AppendVarint(field << 3 | kVarint);
    AppendVarint(value);
    return *this;
  }
  ProtoWriter& AddDouble(int field, double value) {
    AppendVarint(field << 3 | kFixed64);
    for (int shift = 0; shift < 64; shift += 8) {
      bytes_ += static_cast<char>(std::bit_cast<uint64_t>(value) >> shift);
    }
    return *this;
  }
  ProtoWriter& AddString(int field, std::string_view text) {
    AppendVarint(field << 3 | kDelimited);
    AppendVarint(text.size());
    bytes_ += text;
    return *this;
  }
  ProtoWriter& AddMessage(int field, const ProtoWriter& message) {
    return AddString(field, message.bytes_);
  }

  // Retains the buffer's capacity.
  ProtoWriter& Clear() {
    bytes_.clear();
    return *this;
  }
  const std::string& bytes() const { return bytes_; }

 private:
  enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2 };

  void AppendVarint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

}  // namespace quotarig::timeline
