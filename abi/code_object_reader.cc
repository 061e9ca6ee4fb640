#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "abi/amdgpu_elf.h"
#include "abi/code_object.h"
#include "abi/message_pack.h"

namespace quotarig::abi {
namespace {

constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";

struct BundleEntryHeader {
  uint64_t offset, size, target_size;
};

// An out-of-range read returns zeros and makes ok() false.
class BoundedReader {
 public:
  explicit BoundedReader(std::string_view bytes) : bytes_(bytes) {}

  bool ok() const { return ok_; }

  std::string_view Slice(uint64_t offset, uint64_t size) {
    ok_ &= offset <= bytes_.size() && size <= bytes_.size() - offset;
    return ok_ ? bytes_.substr(offset, size) : std::string_view();
  }

  template <typename T>
  T Read(uint64_t offset) {
    T value{};
    Slice(offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

 private:
  std::string_view bytes_;
  bool ok_ = true;
};

class ElfReader {
 public:
  explicit ElfReader(std::string_view image) : in_(image), header_(in_.Read<Elf64_Ehdr>(0)) {}

  std::optional<CodeObject> Read() {
    if (std::memcmp(header_.e_ident, ELFMAG, SELFMAG) != 0 ||
        header_.e_ident[EI_CLASS] != ELFCLASS64 || header_.e_machine != EM_AMDGPU) {
      return std::nullopt;
    }
    CodeObject object{.processor = header_.e_flags & kProcessorMask};
    std::string_view metadata;
    for (uint32_t i = 0; i < header_.e_shnum; ++i) {
      const Elf64_Shdr section = ReadSectionHeader(i);
      if (section.sh_type == SHT_DYNSYM && !ReadSymbols(section, object)) return std::nullopt;
      if (section.sh_type == SHT_NOTE && metadata.empty()) metadata = FindMetadata(section);
    }
    if (!in_.ok() || (!metadata.empty() && !AddArguments(metadata, object))) return std::nullopt;
    return object;
  }

 private:
  Elf64_Shdr ReadSectionHeader(uint64_t index) {
    return in_.Read<Elf64_Shdr>(header_.e_shoff + index * sizeof(Elf64_Shdr));
  }

  std::string_view GetSectionContents(const Elf64_Shdr& section) {
    return in_.Slice(section.sh_offset, section.sh_size);
  }

  bool ReadSymbols(const Elf64_Shdr& table, CodeObject& object) {
    const std::string_view names = GetSectionContents(ReadSectionHeader(table.sh_link));
    const uint64_t count = GetSectionContents(table).size() / sizeof(Elf64_Sym);
    for (uint64_t i = 0; i < count; ++i) {
      const auto symbol = in_.Read<Elf64_Sym>(table.sh_offset + i * sizeof(Elf64_Sym));
      const size_t end = names.find('\0', symbol.st_name);
      if (end == std::string_view::npos) return false;
      std::string_view name = names.substr(symbol.st_name, end - symbol.st_name);
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE) continue;
      const Elf64_Shdr section = ReadSectionHeader(symbol.st_shndx);
      const uint64_t offset = section.sh_offset + (symbol.st_value - section.sh_addr);
      if (name.ends_with(kDescriptorSuffix)) {
        name.remove_suffix(kDescriptorSuffix.size());
        const auto descriptor = in_.Read<KernelDescriptor>(offset);
        object.kernels.push_back({std::string(name), descriptor.kernarg_size,
                                  descriptor.group_segment_size, descriptor.private_segment_size});
      } else if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT) {
        const std::string_view initial_data =
            section.sh_type == SHT_NOBITS ? "" : in_.Slice(offset, symbol.st_size);
        object.variables.push_back({std::string(name), symbol.st_size,
                                    (section.sh_flags & SHF_WRITE) == 0,
                                    std::string(initial_data)});
      }
    }
    return true;
  }

  std::string_view FindMetadata(const Elf64_Shdr& section) {
    const auto pad_size = [](uint64_t size) { return (size + 3) / 4 * 4; };
    BoundedReader notes(GetSectionContents(section));
    for (uint64_t position = 0; notes.ok();) {
      const auto note = notes.Read<Elf64_Nhdr>(position);
      const uint64_t body = position + sizeof note + pad_size(note.n_namesz);
      if (note.n_type == kMetadataNoteType &&
          notes.Slice(position + sizeof note, note.n_namesz) == kMetadataNoteName) {
        return notes.Slice(body, note.n_descsz);
      }
      position = body + pad_size(note.n_descsz);
    }
    return {};
  }

  static bool AddArguments(std::string_view packed, CodeObject& object) {
    const std::optional<MsgPackValue> metadata = ParseMsgPack(packed);
    if (!metadata) return false;
    std::map<std::string_view, const MsgPackValue*> by_symbol;
    for (const MsgPackValue& entry : (*metadata)["amdhsa.kernels"].items) {
      by_symbol[entry[".symbol"].text] = &entry;
    }
    for (Kernel& kernel : object.kernels) {
      const auto found = by_symbol.find(kernel.name + std::string(kDescriptorSuffix));
      if (found == by_symbol.end()) continue;
      const MsgPackValue& entry = *found->second;
      // Older compilers leave the descriptor's kernarg_size at 0.
      kernel.kernarg_size = static_cast<uint32_t>(entry[".kernarg_segment_size"].number);
      kernel.vgprs = static_cast<uint32_t>(entry[".vgpr_count"].number);
      kernel.sgprs = static_cast<uint32_t>(entry[".sgpr_count"].number);
      kernel.max_workgroup_size = static_cast<uint32_t>(entry[".max_flat_workgroup_size"].number);
      for (const MsgPackValue& argument : entry[".args"].items) {
        if (argument[".value_kind"].text.starts_with("hidden_")) continue;
        const uint64_t offset = argument[".offset"].number;
        const uint64_t size = argument[".size"].number;
        if (offset > kernel.kernarg_size || size > kernel.kernarg_size - offset) return false;
        kernel.arguments.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(size)});
      }
    }
    return true;
  }

  BoundedReader in_;
  Elf64_Ehdr header_;
};

template <typename T>
T ReadUnchecked(const char* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

uint64_t ComputeElfSize(const char* start) {
  const auto header = ReadUnchecked<Elf64_Ehdr>(start);
  if (header.e_machine != EM_AMDGPU) return SELFMAG;
  uint64_t size = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
  for (uint64_t i = 0; i < header.e_shnum; ++i) {
    const auto section = ReadUnchecked<Elf64_Shdr>(start + header.e_shoff + i * sizeof(Elf64_Shdr));
    if (section.sh_type != SHT_NOBITS) size = std::max(size, section.sh_offset + section.sh_size);
  }
  return size;
}

uint64_t ComputeBundleSize(const char* start) {
  const auto count = ReadUnchecked<uint64_t>(start + kBundleMagic.size());
  uint64_t position = kBundleMagic.size() + sizeof count;
  uint64_t size = 0;
  for (uint64_t i = 0; i < count; ++i) {
    const auto entry = ReadUnchecked<BundleEntryHeader>(start + position);
    position += sizeof entry + entry.target_size;
    size = std::max(size, entry.offset + entry.size);
  }
  return std::max(size, position);
}

}  // namespace

bool CodeObject::IsCompatibleWith(std::string_view gfx) const {
  const uint32_t requested = GetProcessorNumber(gfx);
  return processor == requested || requested == 0 ||
         std::ranges::count(kProcessors, processor, &Processor::number) == 0;
}

std::optional<CodeObject> ReadCodeObject(std::string_view image) { return ElfReader(image).Read(); }

std::string_view BundleEntry::gfx() const {
  const size_t start = target.find("-gfx");
  if (start == std::string_view::npos) return {};
  const std::string_view rest = target.substr(start + 1);
  return rest.substr(0, rest.find(':'));
}

std::optional<std::vector<BundleEntry>> ReadBundle(std::string_view bundle) {
  if (!bundle.starts_with(kBundleMagic)) return std::nullopt;
  BoundedReader in(bundle);
  const auto count = in.Read<uint64_t>(kBundleMagic.size());
  uint64_t position = kBundleMagic.size() + sizeof count;
  std::vector<BundleEntry> entries;
  for (uint64_t i = 0; i < count && in.ok(); ++i) {
    const auto entry = in.Read<BundleEntryHeader>(position);
    position += sizeof entry;
    entries.push_back({in.Slice(position, entry.target_size), in.Slice(entry.offset, entry.size)});
    position += entry.target_size;
  }
  if (!in.ok()) return std::nullopt;
  return entries;
}

bool IsCompressedBundle(std::string_view bundle) { return bundle.starts_with("CCOB"); }

std::string_view GetImageAt(const void* start) {
  const auto* bytes = static_cast<const char*>(start);
  if (std::strncmp(bytes, ELFMAG, SELFMAG) == 0) return {bytes, ComputeElfSize(bytes)};
  if (std::strncmp(bytes, kBundleMagic.data(), kBundleMagic.size()) == 0) {
    return {bytes, ComputeBundleSize(bytes)};
  }
  return {bytes, strnlen(bytes, 4)};
}

}  // namespace quotarig::abi
