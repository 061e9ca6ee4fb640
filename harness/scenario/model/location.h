#pragma once

#include <string>

namespace quotarig::scenario {

// A source position for diagnostics. `file` is the path as the user would type it.
struct Location {
  std::string file;
  int line = 0;  // 1-based; 0 refers to the whole file
};

inline std::string ToString(const Location& location) {
  return location.line == 0 ? location.file : location.file + ":" + std::to_string(location.line);
}

}  // namespace quotarig::scenario
