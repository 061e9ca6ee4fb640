// Streams a trace as decompressed UTF-8 without a byte order mark, and tracks the line number.
// Memory use is a few blocks, regardless of file size.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace quotarig::import {

// Returns the next block, valid until the next call. Returns an empty view at and after end of
// input.
using BlockSource = std::function<std::string_view()>;

inline constexpr size_t kBlockSize = 1 << 16;
// Maximum length of a name, field or line. Skipped values may be longer.
inline constexpr size_t kMaxTextLength = 1 << 20;

class Input {
 public:
  static constexpr int kEof = -1;

  // `source` may throw std::runtime_error, which is rethrown as InputError.
  Input(BlockSource source, std::string name);

  const std::string& name() const { return name_; }

  // Returns the buffered unread bytes; empty only at end of input. The view is valid until all of
  // it has been skipped.
  std::string_view PeekBuffer() {
    if (unread_.empty()) Refill();
    return unread_;
  }
  void Skip(size_t count) { unread_.remove_prefix(count); }

  int Peek() { return PeekBuffer().empty() ? kEof : static_cast<unsigned char>(unread_[0]); }
  int ReadByte() {
    const int next = Peek();
    if (next != kEof) Skip(1);
    return next;
  }

  // Both throw InputError. RejectLine includes the line number of the last byte consumed.
  [[noreturn]] void RejectLine(std::string_view cause) const;
  [[noreturn]] void RejectFile(std::string_view cause) const;

 private:
  void Refill();

  BlockSource source_;
  std::string name_;
  std::string_view block_;
  std::string_view unread_;    // a suffix of `block_`
  int64_t newline_count_ = 0;  // before `block_`
  char previous_byte_ = 0;     // the byte before `block_`
};

}  // namespace quotarig::import
