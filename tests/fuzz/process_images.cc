// Fuzz targets for a pod's ELF files and its /proc/PID/maps.

#include <sys/mman.h>

#include <climits>
#include <string>
#include <vector>

#include "base/check.h"
#include "harness/backend/sim/supervisor/memory_maps.h"
#include "harness/support/os/elf_file.h"
#include "harness/support/os/file.h"
#include "targets.h"

namespace quotarig::fuzz {

// Accepts a file that has both code and a DT_NEEDED entry.
bool FuzzElfFile(std::string_view input) {
  const os::Fd file(memfd_create("elf_file", MFD_CLOEXEC));
  QR_CHECK(os::WriteAll(file.get(), input));
  const std::vector<os::FileRange> sections = os::ReadCodeSections(file.get());
  for (const os::FileRange& section : sections) QR_CHECK(section.start <= section.end);
  const std::vector<std::string> names = os::ReadNeededLibraries(file.get());
  for (const std::string& name : names)
    QR_CHECK(name.size() <= NAME_MAX && input.find(name) != std::string_view::npos);
  return !sections.empty() && !names.empty();
}

bool FuzzMemoryMaps(std::string_view input) {
  const std::vector<supervisor::MemoryMapping> mappings = supervisor::ParseMemoryMaps(input);
  for (const supervisor::MemoryMapping& mapping : mappings)
    QR_CHECK(mapping.start < mapping.end && mapping.name.find('\n') == std::string::npos);
  return !mappings.empty();
}

}  // namespace quotarig::fuzz
