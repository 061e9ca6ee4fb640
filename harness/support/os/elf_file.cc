#include "harness/support/os/elf_file.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>

namespace quotarig::os {
namespace {

// Returns at most 65536 entries, and none after a short read.
template <typename Entry>
std::vector<Entry> ReadElfTable(int fd, uint64_t offset, uint64_t entry_count) {
  constexpr uint64_t kMaxEntryCount = 1 << 16;
  std::vector<Entry> entries(std::min(entry_count, kMaxEntryCount));
  const auto size = static_cast<ssize_t>(entries.size() * sizeof(Entry));
  if (pread(fd, entries.data(), size, static_cast<off_t>(offset)) != size) entries.clear();
  return entries;
}

std::vector<Elf64_Shdr> ReadSectionHeaders(int fd) {
  Elf64_Ehdr header{};
  if (pread(fd, &header, sizeof header, 0) != sizeof header ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != EM_X86_64 ||
      header.e_shentsize != sizeof(Elf64_Shdr)) {
    return {};
  }
  return ReadElfTable<Elf64_Shdr>(fd, header.e_shoff, header.e_shnum);
}

}  // namespace

std::vector<FileRange> ReadCodeSections(int fd) {
  std::vector<FileRange> ranges;
  for (const Elf64_Shdr& section : ReadSectionHeaders(fd)) {
    if ((section.sh_flags & SHF_EXECINSTR) != 0 && section.sh_type == SHT_PROGBITS &&
        section.sh_size <= UINT64_MAX - section.sh_offset) {
      ranges.push_back({section.sh_offset, section.sh_offset + section.sh_size});
    }
  }
  return ranges;
}

std::vector<std::string> ReadNeededLibraries(int fd) {
  const std::vector<Elf64_Shdr> sections = ReadSectionHeaders(fd);
  const auto dynamic = std::ranges::find(sections, Elf64_Word{SHT_DYNAMIC}, &Elf64_Shdr::sh_type);
  if (dynamic == sections.end() || dynamic->sh_link >= sections.size()) return {};
  std::vector<std::string> names;
  for (const Elf64_Dyn& entry :
       ReadElfTable<Elf64_Dyn>(fd, dynamic->sh_offset, dynamic->sh_size / sizeof(Elf64_Dyn))) {
    if (entry.d_tag != DT_NEEDED) continue;
    char name[NAME_MAX + 1] = {};
    const auto offset = static_cast<off_t>(sections[dynamic->sh_link].sh_offset + entry.d_un.d_val);
    if (pread(fd, name, NAME_MAX, offset) > 0) names.emplace_back(name);
  }
  return names;
}

}  // namespace quotarig::os
