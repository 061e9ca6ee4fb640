#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace quotarig::results {

// Returns the tail of `output` that a Result stores: at most 20 lines and 4096 bytes.
inline std::string GetLastLines(std::string_view output) {
  constexpr int kMaxLines = 20;
  constexpr size_t kMaxBytes = 4096;
  if (output.size() > kMaxBytes) {
    output.remove_prefix(output.size() - kMaxBytes);
    // Skips the continuation bytes of a truncated UTF-8 character.
    for (int i = 0; i < 3 && (output.front() & 0xc0) == 0x80; ++i) output.remove_prefix(1);
  }
  int lines = 0;
  for (size_t i = std::max<size_t>(output.size(), 1) - 1; i > 0; --i) {
    if (output[i - 1] == '\n' && ++lines == kMaxLines) return std::string(output.substr(i));
  }
  return std::string(output);
}

}  // namespace quotarig::results
