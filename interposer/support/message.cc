#include "interposer/support/message.h"

#include <unistd.h>

#include <cerrno>
#include <cstddef>

namespace quotarig::support {

// Avoids stdio: the audit namespace's libc does not flush its buffers when the program exits.
void PrintError(std::initializer_list<std::string_view> parts) {
  char line[1024];
  size_t length = 0;
  const auto append = [&](std::string_view part) {
    for (const char character : part) {
      const bool is_control = static_cast<unsigned char>(character) < ' ' || character == '\x7f';
      if (length < sizeof(line) - 1) line[length++] = is_control ? '?' : character;
    }
  };
  append("quotarig-interposer: ");
  for (const std::string_view part : parts) append(part);
  line[length++] = '\n';
  while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR) {
  }
}

}  // namespace quotarig::support
