#include "fakes/hsa/memory/sparse_memory.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "base/bytes.h"
#include "base/random.h"

namespace quotarig::fake_hsa {
namespace {

class ReservedRegion {
 public:
  explicit ReservedRegion(Bytes size)
      : size_(size.count()), bytes_(static_cast<char*>(ReservePages(size_))) {}
  ReservedRegion(const ReservedRegion&) = delete;
  ~ReservedRegion() { munmap(bytes_, size_); }

  char* data() const { return bytes_; }
  size_t size() const { return size_; }

 private:
  size_t size_;
  char* bytes_;
};

Pattern MakeTextPattern(const char* start, std::string_view unit) {
  return MakePattern(start, unit.data(), unit.size()).value_or(Pattern());
}

Bytes GetResidentSize() {
  uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return Bytes(pages * 4096);
}

TEST(SparseMemory, MatchesPlainFillsAndCopies) {
  using namespace std::string_view_literals;
  constexpr std::string_view kUnits[] = {"\0"sv, "a", "bc", "defg", "hijklmno", "0123456789ABCDEF"};
  const ReservedRegion region(MiB(8));
  std::string model(region.size(), '\0');
  SparseMemory memory;
  Random random(1);
  for (int step = 0; step < 200; ++step) {
    const size_t size = 1 + random.NextBelow(step % 3 == 0 ? 5000 : MiB(3).count());
    const size_t to = random.NextBelow(region.size() - size);
    const MappingOwner owner =
        random.NextBelow(4) == 0 ? MappingOwner::kProgram : MappingOwner::kRuntime;
    if (random.NextBelow(2) == 0) {
      const std::string_view unit = kUnits[random.NextBelow(std::size(kUnits))];
      memory.Fill(region.data() + to, size, MakeTextPattern(region.data() + to, unit), owner);
      std::string filled(unit);
      while (filled.size() < size) filled += filled;
      model.replace(to, size, filled, 0, size);
    } else {
      const size_t from = random.NextBelow(region.size() - size);
      memory.Copy(region.data() + to, region.data() + from, size, owner);
      std::memmove(&model[to], &model[from], size);
    }
    // Comparing touches the pages, so it is done only every tenth step.
    if (step % 10 == 9) {
      ASSERT_EQ(std::memcmp(region.data(), model.data(), model.size()), 0) << step;
    }
  }
}

TEST(SparseMemory, CopiesMoreThanHostMemory) {
  const ReservedRegion source(GiB(64));
  const ReservedRegion destination(GiB(64) + KiB(4));
  const size_t half = source.size() / 2;
  const Bytes before = GetResidentSize();
  SparseMemory memory;
  memory.Fill(source.data(), half, MakeTextPattern(source.data(), "wxyz"), MappingOwner::kRuntime);
  source.data()[half / 2] = '!';
  source.data()[half + 5] = '?';
  destination.data()[half + 999'999] = '#';

  char* const copy = destination.data() + 3;
  memory.Copy(copy, source.data(), source.size(), MappingOwner::kProgram);
  EXPECT_EQ(std::string_view(copy - 1, 6), std::string_view("\0wxyzw", 6));
  EXPECT_EQ(std::string_view(copy + half / 2 - 2, 5), "yz!xy");
  EXPECT_EQ(std::string_view(copy + half - 2, 9), std::string_view("yz\0\0\0\0\0?\0", 9));
  EXPECT_EQ(destination.data()[half + 999'999], 0);
  EXPECT_LT(GetResidentSize().whole_mib(), before.whole_mib() + 200);
}

TEST(SparseMemory, WritesThroughSharedMappings) {
  const size_t size = MiB(2).count();
  const int fd = memfd_create("shared", MFD_CLOEXEC);
  ASSERT_EQ(ftruncate(fd, size), 0);
  auto* shared = static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
  SparseMemory memory;
  memory.Fill(shared, size, MakeTextPattern(shared, "s"), MappingOwner::kRuntime);
  char in_file = 0;
  ASSERT_EQ(pread(fd, &in_file, 1, size / 2), 1);
  EXPECT_EQ(in_file, 's');

  const ReservedRegion region(MiB(2));
  memory.Copy(region.data(), shared, size, MappingOwner::kRuntime);
  EXPECT_EQ(region.data()[size / 2], 's');
  munmap(shared, size);
  close(fd);
}

TEST(SparseMemory, ProgramPagesReadZeroAfterDiscard) {
  const ReservedRegion region(MiB(4));
  SparseMemory().Fill(region.data(), region.size(), MakeTextPattern(region.data(), "p"),
                      MappingOwner::kProgram);
  EXPECT_EQ(region.data()[region.size() / 2], 'p');
  ASSERT_EQ(madvise(region.data(), region.size(), MADV_DONTNEED), 0);
  EXPECT_EQ(region.data()[region.size() / 2], 0);
}

TEST(SparseMemory, RejectsPatternSizesThatDoNotDivideSixteen) {
  EXPECT_FALSE(MakePattern(nullptr, "abc", 3));
  EXPECT_FALSE(MakePattern(nullptr, "", 0));
}

}  // namespace
}  // namespace quotarig::fake_hsa
