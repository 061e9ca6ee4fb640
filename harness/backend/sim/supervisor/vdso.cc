#include "harness/backend/sim/supervisor/vdso.h"

#include <elf.h>
#include <sys/syscall.h>

#include <cstddef>
#include <string_view>

#include "base/check.h"
#include "fakes/channel/protocol.h"
#include "harness/backend/sim/supervisor/clocks.h"

namespace quotarig::supervisor {
namespace {

constexpr clockid_t kLastFastPathClock = CLOCK_BOOTTIME;
// A thread that polls the clock must still stop periodically, so that external events are handled.
constexpr int kMaxFastPathReads = 1024;

struct VersionDefinition {
  Elf64_Verdef definition;
  Elf64_Verdaux name;
};

// The smallest ELF image in which glibc, musl and Go can look up a symbol.
struct VdsoImage {
  Elf64_Ehdr header;
  Elf64_Phdr segments[2];
  Elf64_Dyn dynamic[10];
  Elf64_Sym symbols[2];
  Elf64_Word hash[6];
  Elf64_Versym symbol_versions[2];
  VersionDefinition versions[2];
  char names[48];
  int64_t origins[kLastFastPathClock + 1];  // 0 for a clock that needs the supervisor
  uint64_t shared_state;
  char code[256];
};

// Returns position-independent code that is only copied here. It addresses its data relative to
// VdsoImage::code.
std::string_view GetClockGettimeCode() {
  using channel::SharedState;
  const char* begin = nullptr;
  const char* end = nullptr;
  asm(R"(
      .pushsection .rodata
  1:  mov 1b-%c[to_region](%%rip), %%r8
      test %%r8, %%r8
      jz 2f
      mov %%edi, %%ecx
      cmp %[last_clock], %%ecx
      ja 2f
      lea 1b-%c[to_origins](%%rip), %%r9
      mov (%%r9,%%rcx,8), %%r9
      test %%r9, %%r9
      jz 2f
      mov %c[posted](%%r8), %%rax
      cmp %c[taken](%%r8), %%rax
      jne 2f
      cmpq %[most_reads], %c[reads](%%r8)
      jae 2f

      mov %c[poll_time](%%r8), %%rcx
      shr %[growth], %%rcx
      mov %[cheapest], %%eax
      cmp %%rax, %%rcx
      cmovb %%rax, %%rcx
      mov %[dearest], %%eax
      cmp %%rax, %%rcx
      cmova %%rax, %%rcx
      mov %c[now](%%r8), %%rax
      add %%rcx, %%rax
      cmp %c[horizon](%%r8), %%rax
      jge 2f

      add %%rcx, %c[now](%%r8)
      add %%rcx, %c[poll_time](%%r8)
      incq %c[reads](%%r8)
      add %%r9, %%rax
      xor %%edx, %%edx
      mov $1000000000, %%ecx
      div %%rcx
      mov %%rax, (%%rsi)
      mov %%rdx, 8(%%rsi)
      xor %%eax, %%eax
      ret

  2:  mov %[number], %%eax
      syscall
      ret
  3:  .popsection
      lea 1b(%%rip), %[begin]
      lea 3b(%%rip), %[end])"
      : [begin] "=r"(begin), [end] "=r"(end)
      : [to_region] "i"(offsetof(VdsoImage, code) - offsetof(VdsoImage, shared_state)),
        [to_origins] "i"(offsetof(VdsoImage, code) - offsetof(VdsoImage, origins)),
        [posted] "i"(offsetof(SharedState, write_index)),
        [taken] "i"(offsetof(SharedState, read_index)), [now] "i"(offsetof(SharedState, now)),
        [horizon] "i"(offsetof(SharedState, next_event_time)),
        [poll_time] "i"(offsetof(SharedState, clock_poll_time)),
        [reads] "i"(offsetof(SharedState, clock_reads)), [last_clock] "i"(kLastFastPathClock),
        [most_reads] "i"(kMaxFastPathReads), [growth] "i"(kPollGrowthBits),
        [cheapest] "i"(kMinPollCost.count()), [dearest] "i"(kMaxPollCost.count()),
        [number] "i"(SYS_clock_gettime));
  return {begin, end};
}

VdsoImage MakeVdso() {
  constexpr uint64_t kDynamic = offsetof(VdsoImage, dynamic);
  constexpr uint64_t kDynamicSize = sizeof(VdsoImage::dynamic);
  constexpr Elf64_Word kLibraryName = 1;
  constexpr Elf64_Word kFunctionName = 17;
  constexpr Elf64_Word kVersionName = 38;
  constexpr Elf64_Word kVersionNameHash = 0x3ae75f6;
  const std::string_view code = GetClockGettimeCode();
  VdsoImage image{
      .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                             EV_CURRENT},
                 .e_type = ET_DYN,
                 .e_machine = EM_X86_64,
                 .e_version = EV_CURRENT,
                 .e_phoff = offsetof(VdsoImage, segments),
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 2},
      .segments = {{PT_LOAD, PF_R | PF_X, 0, 0, 0, sizeof image, sizeof image, 4096},
                   {PT_DYNAMIC, PF_R, kDynamic, kDynamic, kDynamic, kDynamicSize, kDynamicSize, 8}},
      .dynamic = {{DT_SONAME, {kLibraryName}},
                  {DT_HASH, {offsetof(VdsoImage, hash)}},
                  {DT_SYMTAB, {offsetof(VdsoImage, symbols)}},
                  {DT_SYMENT, {sizeof(Elf64_Sym)}},
                  {DT_STRTAB, {offsetof(VdsoImage, names)}},
                  {DT_STRSZ, {sizeof image.names}},
                  {DT_VERSYM, {offsetof(VdsoImage, symbol_versions)}},
                  {DT_VERDEF, {offsetof(VdsoImage, versions)}},
                  {DT_VERDEFNUM, {2}}},
      .symbols = {{},
                  {.st_name = kFunctionName,
                   .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                   .st_shndx = 1,
                   .st_value = offsetof(VdsoImage, code),
                   .st_size = code.size()}},
      .hash = {1, 2, 1},  // one bucket and two symbols; the bucket holds symbol 1
      .symbol_versions = {0, 2},
      .versions = {{{VER_DEF_CURRENT, VER_FLG_BASE, 1, 1, 0, sizeof(Elf64_Verdef),
                     sizeof(VersionDefinition)},
                    {kLibraryName}},
                   {{VER_DEF_CURRENT, 0, 2, 1, kVersionNameHash, sizeof(Elf64_Verdef)},
                    {kVersionName}}},
      .names = "\0linux-vdso.so.1\0__vdso_clock_gettime\0LINUX_2.6"};
  for (clockid_t clock = 0; clock <= kLastFastPathClock; ++clock) {
    image.origins[clock] = GetClockOrigin(clock).value_or(Duration(0)).count();
  }
  QR_CHECK(code.copy(image.code, sizeof image.code) == code.size());
  return image;
}

}  // namespace

bool ReplaceVdso(const Tracee& tracee, uint64_t address) {
  static const VdsoImage image = MakeVdso();
  return tracee.Patch(address, &image, sizeof image);
}

void SetVdsoSharedState(const Tracee& tracee, uint64_t address, uint64_t shared_state) {
  tracee.Patch(address + offsetof(VdsoImage, shared_state), &shared_state, sizeof shared_state);
}

}  // namespace quotarig::supervisor
