#include "harness/tools/import/input.h"

#include <fmt/core.h>
#define ZLIB_CONST
#include <zlib.h>

#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include "harness/support/text/encoding.h"
#include "harness/support/text/input_error.h"

namespace quotarig::import {
namespace {

// Returns at least kMaxMagicLength bytes, if available, and wraps `source` to return them again.
std::string PeekPrefix(BlockSource& source) {
  constexpr size_t kMaxMagicLength = 4;
  std::string start;
  for (std::string_view next; start.size() < kMaxMagicLength && !(next = source()).empty();) {
    start += next;
  }
  source = [rest = std::move(source), start, prefix_returned = false]() mutable {
    return std::exchange(prefix_returned, true) || start.empty() ? rest() : std::string_view{start};
  };
  return start;
}

class GzipFilter {
 public:
  explicit GzipFilter(BlockSource compressed) : compressed_(std::move(compressed)) {
    constexpr int kGzipWrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc();
  }
  GzipFilter(const GzipFilter&) = delete;
  GzipFilter& operator=(const GzipFilter&) = delete;
  ~GzipFilter() { inflateEnd(&stream_); }

  std::string_view ReadBlock() {
    stream_.next_out = reinterpret_cast<Bytef*>(text_);
    stream_.avail_out = kBlockSize;
    while (stream_.avail_out == kBlockSize) {
      const bool has_more = stream_.avail_in > 0 || RefillInput();
      if (at_stream_end_ && !has_more) break;
      if (at_stream_end_) inflateReset(&stream_);  // gzip streams may be concatenated
      const int status = inflate(&stream_, Z_NO_FLUSH);
      at_stream_end_ = status == Z_STREAM_END;
      if (status == Z_BUF_ERROR) throw std::runtime_error("the gzip file is truncated");
      if (status != Z_OK && !at_stream_end_) {
        throw std::runtime_error(fmt::format(
            "the gzip file is damaged: {}", stream_.msg != nullptr ? stream_.msg : zError(status)));
      }
    }
    return {text_, kBlockSize - stream_.avail_out};
  }

 private:
  bool RefillInput() {
    const std::string_view bytes = compressed_();
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    return !bytes.empty();
  }

  BlockSource compressed_;
  z_stream stream_{};
  bool at_stream_end_ = false;
  char text_[kBlockSize];
};

class Utf16Filter {
 public:
  Utf16Filter(BlockSource utf16_source, Utf16Decoder decoder)
      : utf16_source_(std::move(utf16_source)), decoder_(std::move(decoder)) {}

  // Returns the text before an error first, so that the error has the right line number.
  std::string_view ReadBlock() {
    for (text_.clear(); text_.empty();) {
      if (!is_valid_) throw std::runtime_error("this is not valid UTF-16; save it as UTF-8");
      const std::string_view block = utf16_source_();
      if (block.empty() && !decoder_.has_partial_character()) break;
      if (block.empty())
        throw std::runtime_error("the file is truncated inside a UTF-16 character");
      is_valid_ = decoder_.DecodeBlock(block, text_);
    }
    return text_;
  }

 private:
  BlockSource utf16_source_;
  Utf16Decoder decoder_;
  bool is_valid_ = true;
  std::string text_;
};

template <typename Filter, typename... Arguments>
void AddFilter(BlockSource& source, Arguments... arguments) {
  source = [filter = std::make_shared<Filter>(std::move(source), arguments...)] {
    return filter->ReadBlock();
  };
}

void AddDecoders(BlockSource& source) {
  std::string start = PeekPrefix(source);
  if (start.starts_with("\x1f\x8b")) {
    AddFilter<GzipFilter>(source);
    start = PeekPrefix(source);
  }
  if (start.starts_with("PK\3\4")) {
    throw std::runtime_error("this is a zip file or a workbook; unpack it, or save it as CSV");
  }
  if (const std::optional<Utf16Decoder> decoder = Utf16Decoder::Detect(start)) {
    AddFilter<Utf16Filter>(source, *decoder);
    PeekPrefix(source);  // so that the first block holds the whole byte order mark
  }
}

// A line ends with \n, \r\n or \r.
int64_t CountNewlines(char previous, std::string_view text) {
  int64_t newline_count = 0;
  for (const char c : text) {
    newline_count += static_cast<int>(c == '\r' || (c == '\n' && previous != '\r'));
    previous = c;
  }
  return newline_count;
}

}  // namespace

Input::Input(BlockSource source, std::string name)
    : source_(std::move(source)), name_(std::move(name)) {
  try {
    AddDecoders(source_);
  } catch (const std::runtime_error& error) {
    RejectFile(error.what());
  }
  while (PeekBuffer().starts_with(kByteOrderMark)) Skip(kByteOrderMark.size());
}

void Input::Refill() {
  newline_count_ += CountNewlines(previous_byte_, block_);
  if (!block_.empty()) previous_byte_ = block_.back();
  block_ = {};
  try {
    unread_ = block_ = source_();
  } catch (const std::runtime_error& error) {
    RejectLine(error.what());
  }
}

void Input::RejectLine(std::string_view cause) const {
  const std::string_view consumed = block_.substr(0, block_.size() - unread_.size());
  const char last = consumed.empty() ? previous_byte_ : consumed.back();
  const int64_t line = newline_count_ + CountNewlines(previous_byte_, consumed) +
                       (last == '\n' || last == '\r' ? 0 : 1);
  throw InputError(name_, line, cause);
}

void Input::RejectFile(std::string_view cause) const { throw InputError(name_, 0, cause); }

}  // namespace quotarig::import
