#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace quotarig::supervisor {

// One line of /proc/PID/maps.
struct MemoryMapping {
  uint64_t start = 0;
  uint64_t end = 0;  // excluded
  uint64_t offset = 0;
  uint64_t device = 0;  // major << 32 | minor
  uint64_t inode = 0;
  bool is_executable = false;
  bool is_shared = false;
  std::string name;  // a path, a pseudo-path such as "[vdso]", or empty
};

// Parses the text of /proc/PID/maps, and skips malformed lines.
std::vector<MemoryMapping> ParseMemoryMaps(std::string_view text);

}  // namespace quotarig::supervisor
