// Runs an untrusted shell command with a line-based request and response protocol.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "harness/support/os/file.h"

namespace quotarig::allocator {

// The command runs under a reaper process, which kills it and all its descendants when this object
// is destroyed or the calling process dies. REQUIRES: SIGPIPE is ignored.
class Subprocess {
 public:
  using Deadline = std::chrono::steady_clock::time_point;
  static constexpr size_t kMaxLineLength = 1 << 20;

  struct Response {
    enum class Kind : uint8_t { kLine, kExited, kTimeout, kTooLong, kInterrupted };
    Kind kind;
    std::string line;
  };

  explicit Subprocess(const std::string& command);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  // Writes `request` to standard input and waits until `deadline` for a non-blank line of output.
  Response SendRequest(std::string_view request, Deadline deadline);
  void CloseInput() { input_ = {}; }

  // The waitpid status. REQUIRES: SendRequest returned kExited.
  int status() const { return *status_; }
  // The most recent part of the command's standard error.
  const std::string& stderr_tail() const { return stderr_tail_; }

 private:
  std::optional<std::string> PopLine();
  bool PollIo(std::string_view& request, int timeout_ms);

  pid_t reaper_pid_ = -1;
  os::Fd control_socket_;  // the reaper sends the exit status on it, and cleans up when it closes
  os::Fd input_;
  os::Fd output_;
  os::Fd error_;
  std::string stdout_buffer_;
  std::string stderr_tail_;
  std::optional<int> status_;
};

}  // namespace quotarig::allocator
