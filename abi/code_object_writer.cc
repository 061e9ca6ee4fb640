#include <elf.h>

#include <cstring>

#include "abi/amdgpu_elf.h"
#include "abi/code_object.h"
#include "abi/message_pack.h"

namespace quotarig::abi {
namespace {

enum SectionIndex : uint16_t {
  kNull,
  kNote,
  kRodata,
  kText,
  kDynsym,
  kDynstr,
  kSymtab,
  kStrtab,
  kShstrtab,
  kSectionCount
};

constexpr uint8_t kAbiVersion4 = 2;
constexpr uint64_t kEntryAlignment = 256;
constexpr uint16_t kSegmentCount = 2;

template <typename T>
void Append(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void Align(std::string& out, uint64_t alignment) {
  out.resize((out.size() + alignment - 1) / alignment * alignment);
}

uint32_t AddName(std::string& table, std::string_view name) {
  const auto offset = static_cast<uint32_t>(table.size());
  table.append(name).push_back('\0');
  return offset;
}

// s_endpgm, which gfx11 renumbered.
uint32_t GetEndProgramInstruction(std::string_view gfx) {
  return gfx.starts_with("gfx11") || gfx.starts_with("gfx12") ? 0xbfb00000 : 0xbf810000;
}

std::string BuildMetadata(std::string_view gfx, const std::vector<KernelSpec>& kernels) {
  MsgPackWriter out;
  out.WriteMapHeader(3)
      .WriteString("amdhsa.version")
      .WriteArrayHeader(2)
      .WriteNumber(1)
      .WriteNumber(1);
  out.WriteString("amdhsa.target").WriteString("amdgcn-amd-amdhsa--" + std::string(gfx));
  out.WriteString("amdhsa.kernels").WriteArrayHeader(kernels.size());
  for (const KernelSpec& kernel : kernels) {
    out.WriteMapHeader(11).WriteString(".name").WriteString(kernel.name);
    out.WriteString(".symbol").WriteString(kernel.name + std::string(kDescriptorSuffix));
    out.WriteString(".kernarg_segment_size").WriteNumber(kernel.kernarg_size);
    out.WriteString(".kernarg_segment_align").WriteNumber(8);
    out.WriteString(".group_segment_fixed_size").WriteNumber(0);
    out.WriteString(".private_segment_fixed_size").WriteNumber(0);
    out.WriteString(".wavefront_size").WriteNumber(64);
    out.WriteString(".sgpr_count").WriteNumber(0).WriteString(".vgpr_count").WriteNumber(0);
    out.WriteString(".max_flat_workgroup_size").WriteNumber(1024);
    out.WriteString(".args").WriteArrayHeader(kernel.kernarg_size == 0 ? 0 : 1);
    if (kernel.kernarg_size == 0) continue;
    out.WriteMapHeader(3).WriteString(".offset").WriteNumber(0).WriteString(".size").WriteNumber(
        kernel.kernarg_size);
    out.WriteString(".value_kind").WriteString("by_value");
  }
  return out.bytes();
}

std::string BuildNote(std::string_view metadata) {
  std::string note;
  Append(note, Elf64_Nhdr{kMetadataNoteName.size(), static_cast<uint32_t>(metadata.size()),
                          kMetadataNoteType});
  for (std::string_view part : {kMetadataNoteName, metadata}) {
    note += part;
    Align(note, 4);
  }
  return note;
}

// One segment maps the file at address 0, so an address is also an offset.
class ElfWriter {
 public:
  std::string Write(std::string_view gfx, const std::vector<KernelSpec>& kernels) {
    AddSection(kNote, ".note", SHT_NOTE, 4, BuildNote(BuildMetadata(gfx, kernels)));
    AddSection(kRodata, ".rodata", SHT_PROGBITS, sizeof(KernelDescriptor),
               std::string(kernels.size() * sizeof(KernelDescriptor), '\0'));
    AddSection(kText, ".text", SHT_PROGBITS, kEntryAlignment,
               std::string(kernels.size() * kEntryAlignment, '\0'));
    sections_[kText].sh_flags |= SHF_EXECINSTR;
    for (size_t i = 0; i < kernels.size(); ++i)
      AddKernel(i, kernels[i], GetEndProgramInstruction(gfx));

    AddSymbolTable(kDynsym, ".dynsym", SHT_DYNSYM, kDynstr, ".dynstr");
    AddSymbolTable(kSymtab, ".symtab", SHT_SYMTAB, kStrtab, ".strtab");  // AMD's HIP requires it
    AddSection(kShstrtab, ".shstrtab", SHT_STRTAB, 1, section_names_);
    AddHeaders(GetProcessorNumber(gfx));
    return file_;
  }

 private:
  template <typename T>
  void WriteAt(uint64_t offset, const T& value) {
    std::memcpy(&file_[offset], &value, sizeof value);
  }

  // `contents` may alias section_names_, to which `name` is appended first.
  void AddSection(SectionIndex index, std::string_view name, uint32_t type, uint64_t alignment,
                  const std::string& contents) {
    const uint32_t name_offset = AddName(section_names_, name);
    Align(file_, alignment);
    sections_[index] = {.sh_name = name_offset,
                        .sh_type = type,
                        .sh_flags = SHF_ALLOC,
                        .sh_addr = file_.size(),
                        .sh_offset = file_.size(),
                        .sh_size = contents.size(),
                        .sh_addralign = alignment};
    file_ += contents;
  }

  void AddSymbolTable(SectionIndex table, std::string_view name, uint32_t type,
                      SectionIndex string_table, std::string_view string_table_name) {
    AddSection(table, name, type, 8, symbols_);
    sections_[table].sh_link = string_table;
    sections_[table].sh_info = 1;  // the first global symbol
    sections_[table].sh_entsize = sizeof(Elf64_Sym);
    AddSection(string_table, string_table_name, SHT_STRTAB, 1, symbol_names_);
  }

  void AddSymbol(std::string_view name, int type, SectionIndex section, uint64_t address,
                 uint64_t size) {
    Append(symbols_, Elf64_Sym{.st_name = AddName(symbol_names_, name),
                               .st_info = static_cast<uint8_t>(ELF64_ST_INFO(STB_GLOBAL, type)),
                               .st_other = STV_PROTECTED,
                               .st_shndx = section,
                               .st_value = address,
                               .st_size = size});
  }

  void AddKernel(size_t index, const KernelSpec& kernel, uint32_t instruction) {
    const uint64_t descriptor = sections_[kRodata].sh_addr + index * sizeof(KernelDescriptor);
    const uint64_t entry = sections_[kText].sh_addr + index * kEntryAlignment;
    WriteAt(descriptor, KernelDescriptor{.kernarg_size = kernel.kernarg_size,
                                         .entry_offset = static_cast<int64_t>(entry - descriptor)});
    WriteAt(entry, instruction);
    AddSymbol(kernel.name, STT_FUNC, kText, entry, sizeof instruction);
    AddSymbol(kernel.name + std::string(kDescriptorSuffix), STT_OBJECT, kRodata, descriptor,
              sizeof(KernelDescriptor));
  }

  void AddHeaders(uint32_t processor) {
    Align(file_, 8);
    const uint64_t end = file_.size();
    Append(file_, sections_);
    WriteAt(0, Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                      EV_CURRENT, kOsAbiAmdHsa, kAbiVersion4},
                          .e_type = ET_DYN,
                          .e_machine = EM_AMDGPU,
                          .e_version = EV_CURRENT,
                          .e_phoff = sizeof(Elf64_Ehdr),
                          .e_shoff = end,
                          .e_flags = processor,
                          .e_ehsize = sizeof(Elf64_Ehdr),
                          .e_phentsize = sizeof(Elf64_Phdr),
                          .e_phnum = kSegmentCount,
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = kSectionCount,
                          .e_shstrndx = kShstrtab});
    const Elf64_Shdr& note = sections_[kNote];
    const Elf64_Phdr segments[kSegmentCount] = {
        {PT_LOAD, PF_R | PF_X, 0, 0, 0, end, end, 4096},
        {PT_NOTE, PF_R, note.sh_offset, note.sh_addr, note.sh_addr, note.sh_size, note.sh_size, 4}};
    WriteAt(sizeof(Elf64_Ehdr), segments);
  }

  std::string file_ = std::string(sizeof(Elf64_Ehdr) + kSegmentCount * sizeof(Elf64_Phdr), '\0');
  std::string symbols_ = std::string(sizeof(Elf64_Sym), '\0');
  std::string symbol_names_ = std::string(1, '\0');
  std::string section_names_ = std::string(1, '\0');
  Elf64_Shdr sections_[kSectionCount] = {};
};

}  // namespace

std::string WriteCodeObject(std::string_view gfx, const std::vector<KernelSpec>& kernels) {
  return ElfWriter().Write(gfx, kernels);
}

}  // namespace quotarig::abi
