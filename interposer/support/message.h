#pragma once

#include <initializer_list>
#include <string_view>

namespace quotarig::support {

// Writes "quotarig-interposer: " and the concatenation of `parts` to standard error as one line of
// at most 1024 bytes. Control characters are replaced by '?'.
void PrintError(std::initializer_list<std::string_view> parts);

}  // namespace quotarig::support
