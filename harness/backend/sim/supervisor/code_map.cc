#include "harness/backend/sim/supervisor/code_map.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <utility>

#include "harness/backend/sim/supervisor/instruction_effect.h"
#include "harness/support/os/elf_file.h"

namespace quotarig::supervisor {
namespace {

constexpr std::string_view kRuntimeLibraries[] = {"libamdhip64", "libhsa-runtime64",
                                                  "librocm_smi64", "libamd_smi"};

// A file without section headers is treated as all code.
std::vector<os::FileRange> ListCodeRanges(const std::string& path) {
  const os::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::vector<os::FileRange> ranges = os::ReadCodeSections(file.get());
  if (ranges.empty()) ranges.push_back({0, UINT64_MAX});
  return ranges;
}

std::string_view GetBaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// The vDSO counts: it replaces a syscall, and a pause inside it would move the thread's clock
// backwards.
bool IsRuntimeMapping(const MemoryMapping& mapping) {
  const std::string_view name = GetBaseName(mapping.name);
  return name == "[vdso]" ||
         std::ranges::any_of(kRuntimeLibraries, [name](std::string_view library) {
           return name.starts_with(library);
         });
}

}  // namespace

CodeMap::CodeMap(const Tracee& tracee, const std::string& interposer)
    : tracee_(tracee.tid()),
      memory_(os::CheckSyscall(open(tracee.GetProcPath("mem").c_str(), O_RDWR | O_CLOEXEC),
                               "open a pod's memory")),
      mappings_(tracee.ReadMappings()) {
  if (interposer.empty()) return;
  const std::vector<os::FileRange> code = ListCodeRanges(interposer);
  for (const MemoryMapping& mapping : mappings_) {
    // Suffix match: under chroot, paths from another mount namespace have the chroot as a prefix.
    if (!mapping.is_executable || !mapping.name.ends_with(interposer)) continue;
    for (const os::FileRange& range : code) {
      const uint64_t from = std::max(range.start, mapping.offset);
      const uint64_t to = std::min(range.end, mapping.offset + (mapping.end - mapping.start));
      if (from >= to) continue;
      TextRange text{mapping.start + (from - mapping.offset), std::string(to - from, '\0')};
      if (tracee.Read(text.start, text.bytes.data(), to - from))
        text_ranges_.push_back(std::move(text));
    }
  }
}

const MemoryMapping* CodeMap::FindCodeMapping(uint64_t address) {
  const auto find = [&]() -> const MemoryMapping* {
    const auto found = std::ranges::upper_bound(mappings_, address, {}, &MemoryMapping::end);
    return found != mappings_.end() && found->start <= address && found->is_executable ? &*found
                                                                                       : nullptr;
  };
  if (find() == nullptr)
    mappings_ = tracee_.ReadMappings();  // a library may have been loaded since
  return find();
}

bool CodeMap::IsInterposerCode(uint64_t address) const {
  return std::ranges::any_of(text_ranges_, [&](const TextRange& text) {
    return address - text.start < text.bytes.size();
  });
}

bool CodeMap::IsRuntimeCode(uint64_t address) {
  const MemoryMapping* mapping = FindCodeMapping(address);
  return mapping != nullptr && IsRuntimeMapping(*mapping) && !IsInterposerCode(address);
}

run_log::InstructionEffect CodeMap::GetEffectAt(uint64_t address) {
  const auto [entry, is_new] = effects_.try_emplace(address);
  if (is_new) {
    std::array<uint8_t, 16> code{};
    const ssize_t size =
        pread(memory_.get(), code.data(), code.size(), static_cast<off_t>(address));
    entry->second = ClassifyInstruction(std::span(code).first(std::max<ssize_t>(size, 0)));
  }
  return entry->second;
}

std::string CodeMap::FormatAddress(uint64_t address) {
  const MemoryMapping* mapping = FindCodeMapping(address);
  if (mapping == nullptr || !mapping->name.starts_with('/')) return "code that is in no file";
  // Use the nearest preceding load address: an audit library loads a second copy of libc.
  uint64_t base = 0;
  for (const MemoryMapping& other : std::span(mappings_.data(), mapping + 1)) {
    if (other.offset == 0 && other.name == mapping->name) base = other.start;
  }
  char offset[24];
  std::snprintf(offset, sizeof offset, "+0x%" PRIx64, address - base);
  return std::string(GetBaseName(mapping->name)) + offset;
}

void CodeMap::SetBreakpoints(bool enabled) {
  constexpr char kInt3 = '\xcc';
  if (std::exchange(has_breakpoints_, enabled) == enabled) return;
  for (const TextRange& text : text_ranges_) {
    const std::string bytes = enabled ? std::string(text.bytes.size(), kInt3) : text.bytes;
    // If the process has exited, pwrite returns 0, which is not an error.
    os::CheckSyscall(
        pwrite(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(text.start)),
        "set breakpoints in the interposer");
  }
}

}  // namespace quotarig::supervisor
