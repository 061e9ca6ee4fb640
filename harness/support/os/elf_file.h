// Reads x86-64 ELF files through their section headers, which stripped files keep. For any other
// file, an invalid descriptor or a truncated table, the result is empty.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace quotarig::os {

// File offsets, with `end` excluded. `start` <= `end`, but they may be beyond the end of the file.
struct FileRange {
  uint64_t start;
  uint64_t end;
};

// Returns the executable sections. Segments are too coarse: older linkers put constants in the
// executable one.
std::vector<FileRange> ReadCodeSections(int fd);

// Returns the names of the DT_NEEDED entries, each truncated to NAME_MAX bytes.
std::vector<std::string> ReadNeededLibraries(int fd);

}  // namespace quotarig::os
