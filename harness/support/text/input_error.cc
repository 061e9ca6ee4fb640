#include "harness/support/text/input_error.h"

#include <fmt/core.h>

#include "harness/support/text/unicode.h"

namespace quotarig {

InputError::InputError(std::string_view file, int64_t line, std::string_view cause)
    : InputError(EscapeForDisplay(line == 0 ? fmt::format("{}: {}", file, cause)
                                            : fmt::format("{}:{}: {}", file, line, cause))) {}

}  // namespace quotarig
