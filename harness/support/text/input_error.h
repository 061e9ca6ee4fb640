#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>

namespace quotarig {

// Invalid input from the user. what() is "file:line: cause", followed by the including file and the
// matrix cell where there is one. It has one line per invalid file, and no other control character.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  // Applies EscapeForDisplay() to the message. A `line` of 0 refers to the whole file.
  InputError(std::string_view file, int64_t line, std::string_view cause);
};

}  // namespace quotarig
