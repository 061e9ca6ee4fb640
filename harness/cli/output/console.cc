#include "harness/cli/output/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>

#include "harness/support/os/environment.h"
#include "harness/support/os/file.h"
#include "harness/support/text/unicode.h"

namespace quotarig::cli {
namespace {

int stdout_error = 0;

// The status line must not wrap, because only the last terminal row can be erased.
std::string TruncateToTerminalWidth(const std::string& text) {
  winsize window{};
  const bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  const size_t columns = is_known ? window.ws_col : 80;
  size_t size = 0;
  for (size_t width = 0; size < text.size();) {
    const size_t next = DecodeFirstCodePoint(text.substr(size, 4)).size;
    width += GetDisplayWidth(text.substr(size, next));
    if (width >= columns) break;
    size += next;
  }
  return text.substr(0, size);
}

}  // namespace

Console::Console()
    : is_terminal_(isatty(STDOUT_FILENO) != 0 && os::GetEnv("TERM") != "dumb"),
      use_color_(is_terminal_ && os::GetEnv("NO_COLOR").value_or("").empty()) {}

void Console::Print(const std::string& lines) {
  SetStatusLine("");
  // EPIPE is not an error: the reader has closed the pipe early, as `head` does.
  if (!os::WriteAll(STDOUT_FILENO, lines) && errno != EPIPE) stdout_error = errno;
}

void Console::CheckWrites() {
  errno = stdout_error;
  if (stdout_error != 0) os::ThrowErrno("write to standard output");
}

void Console::SetStatusLine(const std::string& status) {
  if (!is_terminal_ || status == status_line_) return;
  status_line_ = status;
  os::WriteAll(STDOUT_FILENO, "\r\x1b[K" + TruncateToTerminalWidth(EscapeForDisplay(status)));
}

}  // namespace quotarig::cli
