#pragma once

#include <functional>
#include <string>

#include "base/bytes.h"
#include "harness/support/os/file.h"
#include "harness/support/os/poller.h"

namespace quotarig::backend {

// Collects what a process and its descendants write to a pipe.
class OutputCapture {
 public:
  static constexpr Bytes kMaxBytes = MiB(16);
  static constexpr size_t kMaxLines = 250'000;

  // `on_read` is called after each read from the pipe.
  OutputCapture(os::Poller& poller, std::function<void()> on_read);
  OutputCapture(const OutputCapture&) = delete;
  OutputCapture& operator=(const OutputCapture&) = delete;
  ~OutputCapture() { Close(); }

  os::Fd TakeWriteEnd() { return std::move(pipe_.write); }

  bool exceeds_limit() const { return text_.size() > kMaxBytes.count() || line_count_ > kMaxLines; }

  // Drains and closes the pipe. Returns the output, or only its last 4 KiB if exceeds_limit().
  std::string Finish();

 private:
  bool ReadChunk();
  void Close();

  os::Poller& poller_;
  os::Pipe pipe_;
  std::string text_;
  size_t line_count_ = 0;
};

}  // namespace quotarig::backend
