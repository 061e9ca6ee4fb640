// Fills and copies whose cost is proportional to the number of written pages instead of the size,
// so that a host can simulate a GPU with far more memory than its own.
//
// A large fill replaces whole pages: with anonymous pages for zeros, otherwise with private
// mappings of a small file that contains the pattern. A large copy fills the destination with the
// pattern of the source's untouched pages, then copies the touched ones. All state is read from
// Linux: /proc/self/maps gives each mapping's pattern (encoded in the file name) and
// /proc/self/pagemap the touched pages. If those are unreadable, every byte is copied.
//
// Pages of a System V segment cannot be replaced. There, a zero fill discards the pages, any other
// fill writes them, and a copy reads only resident pages.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace quotarig::fake_hsa {

// The byte at address A is pattern[A % 16].
using Pattern = std::array<uint8_t, 16>;

// Returns the pattern that repeats the `size` bytes at `unit`, aligned to address `start`, or
// nullopt if `size` does not divide 16.
std::optional<Pattern> MakePattern(const void* start, const void* unit, size_t size);

// Maps `size` zeroed bytes that are not committed until written. Returns null on failure. Release
// with munmap.
void* ReservePages(size_t size);

// Moves whole pages obtained from ReservePages to `destination`, replacing the pages there.
// `source` stays mapped with unspecified contents.
void MovePages(void* destination, void* source, size_t size);

// Who mapped a destination. An allocator may expect zeros after discarding pages, which file-backed
// pattern pages do not provide, so kProgram memory gets pattern mappings only for fills of 1 GiB or
// more.
enum class MappingOwner { kRuntime, kProgram };

// Not thread-safe.
class SparseMemory {
 public:
  SparseMemory() = default;
  SparseMemory(const SparseMemory&) = delete;
  SparseMemory& operator=(const SparseMemory&) = delete;
  ~SparseMemory();

  void Fill(void* destination, size_t size, const Pattern& pattern, MappingOwner owner);

  // The ranges may overlap, in which case every byte is copied.
  void Copy(void* destination, const void* source, size_t size, MappingOwner owner);

 private:
  struct MappedRegion;
  struct PatternFile {
    Pattern pattern;
    int fd;
    ino_t inode;  // detects that the program has closed `fd`
    size_t size;

    bool IsOpen() const;
  };

  static std::vector<MappedRegion> ReadMappings(uintptr_t begin, uintptr_t end);
  void FillRegion(const MappedRegion& mapped_region, const Pattern& pattern, MappingOwner owner);
  bool MapPattern(uintptr_t begin, uintptr_t end, const Pattern& pattern);
  int GetPatternFile(const Pattern& pattern, size_t size);

  std::vector<PatternFile> pattern_files_;  // oldest first
};

}  // namespace quotarig::fake_hsa
