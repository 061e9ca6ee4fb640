#include "fakes/hsa/memory/sparse_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "fakes/common/tables.h"
#include "fakes/common/text.h"

namespace quotarig::fake_hsa {
namespace {

using fakes::ToAddress;

constexpr size_t kPageSize = 4096;
constexpr size_t kMinSparseSize = MiB(1).count();
constexpr size_t kMinProgramPatternSize = GiB(1).count();
// Linux allows a process 65,530 mappings, which at this size cover 2 TiB.
constexpr size_t kPatternFileSize = MiB(32).count();
constexpr size_t kMaxPatternFiles = 4;
constexpr std::string_view kPatternFilePathPrefix =
    "/memfd:fill-";  // then the pattern in hexadecimal
constexpr std::string_view kPatternFileNamePrefix =
    kPatternFilePathPrefix.substr(kPatternFilePathPrefix.find(':') + 1);
constexpr std::string_view kSegmentPath = "/SYSV";
constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int kUncommitted = MAP_PRIVATE | MAP_NORESERVE;
constexpr Pattern kZeros{};

char* ToPointer(uintptr_t address) { return reinterpret_cast<char*>(address); }
uintptr_t RoundDownToPage(uintptr_t address) { return address / kPageSize * kPageSize; }
uintptr_t RoundUpToPage(uintptr_t address) { return RoundDownToPage(address + kPageSize - 1); }

void WritePattern(uintptr_t begin, uintptr_t end, const Pattern& pattern) {
  for (; begin < end && begin % pattern.size() != 0; ++begin) {
    *ToPointer(begin) = static_cast<char>(pattern[begin % pattern.size()]);
  }
  for (; begin + pattern.size() <= end; begin += pattern.size()) {
    std::memcpy(ToPointer(begin), pattern.data(), pattern.size());
  }
  if (begin < end) std::memcpy(ToPointer(begin), pattern.data(), end - begin);
}

// Returns `pattern` as it appears after its bytes are copied `distance` bytes higher.
Pattern RotatePattern(const Pattern& pattern, uintptr_t distance) {
  Pattern rotated;
  for (size_t i = 0; i < pattern.size(); ++i) rotated[(i + distance) % rotated.size()] = pattern[i];
  return rotated;
}

std::string ReadMaps() {
  std::string text;
  const int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return text;
  char buffer[kPageSize];
  ssize_t count = 0;
  while ((count = read(fd, buffer, sizeof buffer)) > 0) text.append(buffer, count);
  close(fd);
  return text;
}

template <typename T>
T ParseHex(std::string_view digits) {
  T value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
  return value;
}

// Removes and returns the first field of a line of /proc/self/maps.
std::string_view ConsumeField(std::string_view& line, char separator = ' ') {
  const std::string_view field = line.substr(0, line.find(separator));
  line.remove_prefix(std::min(line.find_first_not_of(separator, field.size()), line.size()));
  return field;
}

struct AddressRange {
  uintptr_t begin, end;
};

void AddPage(std::vector<AddressRange>& ranges, uintptr_t page, const AddressRange& bounds) {
  if (ranges.empty() || ranges.back().end != page)
    ranges.push_back({std::max(page, bounds.begin), 0});
  ranges.back().end = std::min(page + kPageSize, bounds.end);
}

// Returns the resident ranges of a shared segment, or all of [begin, end) if any pages may be
// swapped out.
std::vector<AddressRange> FindResidentRanges(uintptr_t begin, uintptr_t end) {
  const uintptr_t first = RoundDownToPage(begin);
  std::vector<unsigned char> resident((RoundUpToPage(end) - first) / kPageSize);
  struct sysinfo host {};
  if (mincore(ToPointer(first), end - first, resident.data()) != 0 || sysinfo(&host) != 0 ||
      host.freeswap != host.totalswap) {
    return {{begin, end}};
  }
  std::vector<AddressRange> ranges;
  for (size_t i = 0; i < resident.size(); ++i) {
    if ((resident[i] & 1) != 0) AddPage(ranges, first + i * kPageSize, {begin, end});
  }
  return ranges;
}

// Returns the ranges of a private mapping that have anonymous pages, or all of [begin, end) if
// pagemap is unreadable.
std::vector<AddressRange> FindTouchedRanges(uintptr_t begin, uintptr_t end) {
  constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
  constexpr uint64_t kFilePage = uint64_t{1} << 61;
  const int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {{begin, end}};
  std::vector<AddressRange> ranges;
  std::vector<uint64_t> entries;
  for (uintptr_t page = RoundDownToPage(begin); page < end;) {
    entries.resize(std::min<size_t>((RoundUpToPage(end) - page) / kPageSize, 1 << 15));
    const auto size = static_cast<ssize_t>(entries.size() * sizeof(uint64_t));
    if (pread(fd, entries.data(), size, static_cast<off_t>(page / kPageSize * 8)) != size) {
      std::ranges::fill(entries, kPresentOrSwapped);
    }
    for (uint64_t entry : entries) {
      if ((entry & kPresentOrSwapped) != 0 && (entry & kFilePage) == 0) {
        AddPage(ranges, page, {begin, end});
      }
      page += kPageSize;
    }
  }
  close(fd);
  return ranges;
}

}  // namespace

struct SparseMemory::MappedRegion {
  uintptr_t begin, end;
  // The contents of untouched pages. Set only for writable memory whose pages can safely be
  // discarded.
  std::optional<Pattern> background;
  bool shared = false;
};

std::optional<Pattern> MakePattern(const void* start, const void* unit, size_t size) {
  Pattern pattern;
  if (size == 0 || pattern.size() % size != 0) return std::nullopt;
  for (size_t i = 0; i < pattern.size(); i += size) std::memcpy(&pattern[i], unit, size);
  return RotatePattern(pattern, ToAddress(start));
}

void* ReservePages(size_t size) {
  void* memory = mmap(nullptr, size, kReadWrite, kUncommitted | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  if (size >= kMinSparseSize) madvise(memory, size, MADV_DONTDUMP);
  return memory;
}

void MovePages(void* destination, void* source, size_t size) {
  constexpr int kMove = MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP;
  if (mremap(source, size, size, kMove, destination) == destination) return;
  // mremap may fail for pages that a fill has mapped from a file, or that span several mappings.
  static_cast<void>(
      mmap(destination, size, kReadWrite, kUncommitted | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
  SparseMemory().Copy(destination, source, size, MappingOwner::kRuntime);
}

SparseMemory::~SparseMemory() {
  for (const PatternFile& file : pattern_files_) {
    if (file.IsOpen()) close(file.fd);
  }
}

void SparseMemory::Fill(void* destination, size_t size, const Pattern& pattern,
                        MappingOwner owner) {
  const uintptr_t begin = ToAddress(destination);
  if (size < kMinSparseSize) return WritePattern(begin, begin + size, pattern);
  for (const MappedRegion& mapped_region : ReadMappings(begin, begin + size))
    FillRegion(mapped_region, pattern, owner);
}

void SparseMemory::Copy(void* destination, const void* source, size_t size, MappingOwner owner) {
  const uintptr_t distance = ToAddress(destination) - ToAddress(source);
  if (size < kMinSparseSize || distance < size || -distance < size) {
    std::memmove(destination, source, size);
    return;
  }
  for (const MappedRegion& mapped_region :
       ReadMappings(ToAddress(source), ToAddress(source) + size)) {
    std::vector<AddressRange> ranges = {{mapped_region.begin, mapped_region.end}};
    const size_t region_size = mapped_region.end - mapped_region.begin;
    if (mapped_region.background && region_size >= kMinSparseSize) {
      ranges = (mapped_region.shared ? FindResidentRanges : FindTouchedRanges)(mapped_region.begin,
                                                                               mapped_region.end);
      if (ranges.size() != 1 || ranges[0].end - ranges[0].begin != region_size) {
        Fill(ToPointer(mapped_region.begin + distance), region_size,
             RotatePattern(*mapped_region.background, distance), owner);
      }
    }
    for (const AddressRange& range : ranges) {
      std::memcpy(ToPointer(range.begin + distance), ToPointer(range.begin),
                  range.end - range.begin);
    }
  }
}

// Returns regions that cover [begin, end) exactly. Adjacent regions with the same background are
// merged.
std::vector<SparseMemory::MappedRegion> SparseMemory::ReadMappings(uintptr_t begin, uintptr_t end) {
  std::vector<MappedRegion> mapped_regions;
  const auto extend_to = [&](uintptr_t limit, const std::optional<Pattern>& background,
                             bool shared = false) {
    limit = std::min(limit, end);
    if (limit <= begin) return;
    if (mapped_regions.empty() || mapped_regions.back().background != background ||
        mapped_regions.back().shared != shared) {
      mapped_regions.push_back({begin, limit, background, shared});
    }
    mapped_regions.back().end = begin = limit;
  };
  const std::string maps = ReadMaps();
  for (std::string_view line : fakes::Split(maps, '\n')) {
    extend_to(ParseHex<uintptr_t>(ConsumeField(line, '-')), std::nullopt);
    const auto limit = ParseHex<uintptr_t>(ConsumeField(line));
    const std::string_view mode = ConsumeField(line);
    const bool is_private = mode == "rw-p";
    ConsumeField(line);  // the offset
    ConsumeField(line);  // the device
    const bool anonymous = ConsumeField(line) == "0" && line.empty();
    std::optional<Pattern> background;
    const bool shared = mode == "rw-s" && line.starts_with(kSegmentPath);
    if (shared || (is_private && anonymous)) background = kZeros;
    if (is_private && line.starts_with(kPatternFilePathPrefix) &&
        line.size() >= kPatternFilePathPrefix.size() + 32) {
      background.emplace();
      for (size_t i = 0; i < background->size(); ++i) {
        (*background)[i] = ParseHex<uint8_t>(line.substr(kPatternFilePathPrefix.size() + 2 * i, 2));
      }
    }
    extend_to(limit, background, shared);
  }
  extend_to(end, std::nullopt);
  return mapped_regions;
}

void SparseMemory::FillRegion(const MappedRegion& mapped_region, const Pattern& pattern,
                              MappingOwner owner) {
  const uintptr_t begin = RoundUpToPage(mapped_region.begin);
  const uintptr_t end = RoundDownToPage(mapped_region.end);
  bool replaced = false;
  if (mapped_region.background && begin < end) {
    const size_t size = end - begin;
    if (mapped_region.shared) {
      replaced = pattern == kZeros && madvise(ToPointer(begin), size, MADV_REMOVE) == 0;
    } else if (*mapped_region.background == pattern) {
      replaced = madvise(ToPointer(begin), size, MADV_DONTNEED) == 0;
    } else if (pattern == kZeros) {
      replaced = mmap(ToPointer(begin), size, kReadWrite, kUncommitted | MAP_ANONYMOUS | MAP_FIXED,
                      -1, 0) != MAP_FAILED;
    } else if (owner == MappingOwner::kRuntime || size + 2 * kPageSize >= kMinProgramPatternSize) {
      replaced = MapPattern(begin, end, pattern);
    }
  }
  if (!replaced) return WritePattern(mapped_region.begin, mapped_region.end, pattern);
  WritePattern(mapped_region.begin, begin, pattern);
  WritePattern(end, mapped_region.end, pattern);
}

bool SparseMemory::MapPattern(uintptr_t begin, uintptr_t end, const Pattern& pattern) {
  const int fd = GetPatternFile(pattern, std::min(end - begin, kPatternFileSize));
  if (fd < 0) return false;
  for (; begin < end; begin += kPatternFileSize) {
    if (mmap(ToPointer(begin), std::min(end - begin, kPatternFileSize), kReadWrite,
             kUncommitted | MAP_FIXED, fd, 0) == MAP_FAILED) {
      return false;
    }
  }
  return true;
}

bool SparseMemory::PatternFile::IsOpen() const {
  struct stat status {};
  return fstat(fd, &status) == 0 && status.st_ino == inode && status.st_nlink == 0;
}

// Returns the descriptor of a file with at least `size` bytes of `pattern`, or -1 on failure.
int SparseMemory::GetPatternFile(const Pattern& pattern, size_t size) {
  std::erase_if(pattern_files_, [](const PatternFile& file) { return !file.IsOpen(); });
  auto file = std::ranges::find(pattern_files_, pattern, &PatternFile::pattern);
  if (file == pattern_files_.end()) {
    if (pattern_files_.size() == kMaxPatternFiles) {
      close(pattern_files_.front().fd);
      pattern_files_.erase(pattern_files_.begin());
    }
    std::string name(kPatternFileNamePrefix);
    for (uint8_t byte : pattern) {
      for (int digit : {byte / 16, byte % 16}) name += "0123456789abcdef"[digit];
    }
    const int fd = memfd_create(name.c_str(), MFD_CLOEXEC);
    struct stat status {};
    if (fstat(fd, &status) != 0) return -1;
    file = pattern_files_.insert(pattern_files_.end(), {pattern, fd, status.st_ino, 0});
  }
  if (file->size >= size) return file->fd;
  const std::vector<Pattern> chunk(kMinSparseSize / sizeof pattern, pattern);
  for (; file->size < size; file->size += kMinSparseSize) {
    if (pwrite(file->fd, chunk.data(), kMinSparseSize, static_cast<off_t>(file->size)) !=
        kMinSparseSize)
      return -1;
  }
  return file->fd;
}

}  // namespace quotarig::fake_hsa
