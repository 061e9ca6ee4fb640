#include "harness/backend/host/output_capture.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace quotarig::backend {

OutputCapture::OutputCapture(os::Poller& poller, std::function<void()> on_read)
    : poller_(poller), pipe_(os::MakePipe()) {
  fcntl(pipe_.read.get(), F_SETFL, O_NONBLOCK);
  poller_.Add(pipe_.read.get(), [this, on_read = std::move(on_read)] {
    if (ReadChunk()) on_read();
  });
}

bool OutputCapture::ReadChunk() {
  char buffer[65536];
  const ssize_t count = read(pipe_.read.get(), buffer, sizeof buffer);
  if (count == 0) Close();
  if (count <= 0) return false;
  text_.append(buffer, count);
  line_count_ += std::count(buffer, buffer + count, '\n');
  return true;
}

void OutputCapture::Close() {
  poller_.Remove(pipe_.read.get());
  pipe_.read = {};
}

std::string OutputCapture::Finish() {
  constexpr size_t kOverflowTailSize = 4096;
  while (!exceeds_limit() && ReadChunk()) {
  }
  Close();
  return exceeds_limit() ? text_.substr(text_.size() - kOverflowTailSize) : std::move(text_);
}

}  // namespace quotarig::backend
