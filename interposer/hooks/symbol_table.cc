#include "interposer/hooks/symbol_table.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

namespace quotarig::hooks {
namespace {

constexpr Elf64_Addr kPageSize = 4096;

// The symbols are sorted by bucket, and a bit marks the last of each.
struct GnuHashTable {
  explicit GnuHashTable(const Elf64_Word* words)
      : first_hashed(words[1]), buckets(words + 4 + 2 * words[2], words[0]) {}

  size_t FindChainEnd(size_t symbol) const {
    const Elf64_Word* chains = buckets.data() + buckets.size();
    while ((chains[symbol - first_hashed] & 1) == 0) ++symbol;
    return symbol + 1;
  }

  // ELF records no symbol count.
  size_t CountSymbols() const {
    const size_t last = buckets.empty() ? 0 : *std::ranges::max_element(buckets);
    return buckets.empty() || last < first_hashed ? first_hashed : FindChainEnd(last);
  }

  size_t first_hashed;
  std::span<const Elf64_Word> buckets;
};

}  // namespace

SymbolTable::SymbolTable(const link_map& library) : base_(library.l_addr), path_(library.l_name) {
  std::optional<Elf64_Xword> soname_offset;
  std::optional<Elf64_Xword> needed_offset;
  for (const Elf64_Dyn* entry = library.l_ld; entry != nullptr && entry->d_tag != DT_NULL;
       ++entry) {
    // glibc has already added the base, unless the dynamic section is read-only.
    const Elf64_Addr address = entry->d_un.d_ptr + (entry->d_un.d_ptr < base_ ? base_ : 0);
    if (entry->d_tag == DT_SYMTAB) symbols_ = reinterpret_cast<Elf64_Sym*>(address);
    if (entry->d_tag == DT_STRTAB) string_table_ = reinterpret_cast<const char*>(address);
    if (entry->d_tag == DT_HASH) sysv_hash_ = reinterpret_cast<const Elf64_Word*>(address);
    if (entry->d_tag == DT_GNU_HASH) gnu_hash_ = reinterpret_cast<const Elf64_Word*>(address);
    if (entry->d_tag == DT_SONAME) soname_offset = entry->d_un.d_val;
    if (entry->d_tag == DT_NEEDED) needed_offset = needed_offset.value_or(entry->d_un.d_val);
    if (entry->d_tag == DT_FLAGS) has_static_tls_flag_ = (entry->d_un.d_val & DF_STATIC_TLS) != 0;
  }
  if (soname_offset && string_table_ != nullptr) soname_ = string_table_ + *soname_offset;
  if (needed_offset && string_table_ != nullptr)
    first_needed_name_ = string_table_ + *needed_offset;
  // A library that was linked for a nonzero address has nothing at `base_`.
  const auto is_in_first_page = [&](const void* table) {
    return table != nullptr && reinterpret_cast<Elf64_Addr>(table) - base_ < kPageSize;
  };
  is_header_mapped_ =
      is_in_first_page(symbols_) || is_in_first_page(sysv_hash_) || is_in_first_page(gnu_hash_);
}

SymbolTable::SymbolTable(const link_map& library, char* symbol_bytes) : SymbolTable(library) {
  symbols_ = reinterpret_cast<Elf64_Sym*>(symbol_bytes);
  original_protection_ = PROT_READ | PROT_WRITE;
}

std::string_view SymbolTable::GetSymbolBytes() const {
  return {reinterpret_cast<const char*>(symbols_), GetSymbols().size_bytes()};
}

uint64_t SymbolTable::ComputeStaticTlsSize() const {
  const SegmentTable segments = ReadSegments();
  const auto* tls = std::ranges::find(segments, Elf64_Word{PT_TLS}, &Elf64_Phdr::p_type);
  const auto is_exported_tls = [](const Elf64_Sym& symbol) {
    return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_TLS;
  };
  if (tls == segments.end()) return 0;
  return has_static_tls_flag_ || std::ranges::any_of(GetSymbols(), is_exported_tls)
             ? tls->p_memsz + tls->p_align
             : 0;
}

AddressRange SymbolTable::GetAddressRange() const {
  AddressRange GetAddressRange{.start = base_};
  for (const Elf64_Phdr& segment : ReadSegments()) {
    if (segment.p_type != PT_LOAD) continue;
    GetAddressRange.size = std::max(GetAddressRange.size, segment.p_vaddr + segment.p_memsz);
  }
  return GetAddressRange;
}

void* SymbolTable::Find(std::string_view name) const {
  for (const Elf64_Sym& symbol : GetHashChain(name)) {
    if (DefinesFunction(symbol, name)) return reinterpret_cast<void*>(base_ + symbol.st_value);
  }
  return nullptr;
}

bool SymbolTable::Redirect(std::string_view name, void* hook) const {
  for (Elf64_Sym& symbol : GetHashChain(name)) {
    if (DefinesFunction(symbol, name) && !OverwriteSymbol(symbol, symbol, hook)) return false;
  }
  return original_protection_ || !GetSymbols().empty();
}

// The dynamic linker resolves a local, hidden symbol within the library, without a lookup.
bool SymbolTable::RedirectImport(std::string_view name, void* hook) const {
  for (Elf64_Sym& symbol : GetSymbols()) {
    if (symbol.st_shndx != SHN_UNDEF || string_table_ + symbol.st_name != name) continue;
    const Elf64_Sym local = {.st_name = symbol.st_name,
                             .st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC),
                             .st_other = STV_HIDDEN,
                             .st_shndx = 1};
    return OverwriteSymbol(symbol, local, hook);
  }
  return false;
}

bool SymbolTable::HasRedirectedImport(std::string_view name) const {
  return std::ranges::any_of(GetSymbols(), [&](const Elf64_Sym& symbol) {
    return ELF64_ST_BIND(symbol.st_info) == STB_LOCAL && DefinesFunction(symbol, name);
  });
}

void SymbolTable::ReplaceTableEntry(std::string_view name, void* original, void* hook) const {
  for (const Elf64_Sym& symbol : GetHashChain(name)) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || string_table_ + symbol.st_name != name)
      continue;
    const std::span table(reinterpret_cast<void**>(base_ + symbol.st_value),
                          symbol.st_size / sizeof(void*));
    const auto entry = std::ranges::find(table, original);
    if (original == nullptr || entry == table.end()) continue;
    const auto address = reinterpret_cast<Elf64_Addr>(&*entry);
    void* page = reinterpret_cast<void*>(address - address % kPageSize);
    const std::optional<int> original_protection =
        IsInRelroPage(address) ? PROT_READ : GetSegmentProtection(address);
    if (!original_protection || mprotect(page, kPageSize, *original_protection | PROT_WRITE) != 0)
      continue;
    *entry = hook;
    mprotect(page, kPageSize, *original_protection);
  }
}

bool SymbolTable::RestoreProtection() const {
  const std::optional<int> original_protection = std::exchange(original_protection_, std::nullopt);
  return !original_protection || SetProtection(*original_protection);
}

// File offsets equal memory offsets only in the first page, and patchelf, which Python wheels are
// processed with, may move the program header table to the end of the file.
SymbolTable::SegmentTable SymbolTable::ReadSegments() const {
  int file = -1;
  const auto read_bytes = [&](void* data, size_t size, uint64_t offset) {
    if (is_header_mapped_ && offset + size <= kPageSize) {
      std::memcpy(data, reinterpret_cast<const void*>(base_ + offset), size);
      return true;
    }
    if (file < 0) file = open(path_, O_RDONLY | O_CLOEXEC);
    return pread(file, data, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
  };
  Elf64_Ehdr header{};
  SegmentTable table{};
  const bool was_read =
      read_bytes(&header, sizeof(header), 0) && std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
      read_bytes(table.data(), std::min<size_t>(header.e_phnum, table.size()) * sizeof(Elf64_Phdr),
                 header.e_phoff);
  if (file >= 0) close(file);
  return was_read ? table : SegmentTable{};
}

std::optional<int> SymbolTable::GetSegmentProtection(Elf64_Addr address) const {
  for (const Elf64_Phdr& segment : ReadSegments()) {
    if (segment.p_type != PT_LOAD || address - base_ - segment.p_vaddr >= segment.p_memsz) continue;
    return PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
           ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  }
  return std::nullopt;
}

// The dynamic linker rounds both ends of the segment down to a page.
bool SymbolTable::IsInRelroPage(Elf64_Addr address) const {
  const Elf64_Addr page = (address - base_) / kPageSize;
  return std::ranges::any_of(ReadSegments(), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_GNU_RELRO && page >= segment.p_vaddr / kPageSize &&
           page < (segment.p_vaddr + segment.p_memsz) / kPageSize;
  });
}

std::span<Elf64_Sym> SymbolTable::GetSymbols() const {
  if (symbols_ == nullptr || string_table_ == nullptr) return {};
  if (sysv_hash_ != nullptr) return {symbols_, sysv_hash_[1]};
  return {symbols_, gnu_hash_ != nullptr ? GnuHashTable(gnu_hash_).CountSymbols() : 0};
}

std::span<Elf64_Sym> SymbolTable::GetHashChain(std::string_view name) const {
  if (symbols_ == nullptr || string_table_ == nullptr || gnu_hash_ == nullptr) return GetSymbols();
  const GnuHashTable table(gnu_hash_);
  if (table.buckets.empty()) return {};
  Elf64_Word hash = 5381;
  for (const unsigned char character : name) hash = 33 * hash + character;
  const size_t first = table.buckets[hash % table.buckets.size()];
  if (first == STN_UNDEF || first < table.first_hashed) return {};
  return {symbols_ + first, symbols_ + table.FindChainEnd(first)};
}

bool SymbolTable::SetProtection(int protection) const {
  const auto address = reinterpret_cast<Elf64_Addr>(symbols_);
  return mprotect(reinterpret_cast<void*>(address - address % kPageSize),
                  address % kPageSize + GetSymbols().size_bytes(), protection) == 0;
}

bool SymbolTable::DefinesFunction(const Elf64_Sym& symbol, std::string_view name) const {
  return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
         string_table_ + symbol.st_name == name;
}

bool SymbolTable::OverwriteSymbol(Elf64_Sym& symbol, Elf64_Sym replacement, void* hook) const {
  // The dynamic linker adds the base again, so unsigned wraparound is harmless.
  replacement.st_value = reinterpret_cast<Elf64_Addr>(hook) - base_;
  if (!original_protection_) {
    const auto original_protection = GetSegmentProtection(reinterpret_cast<Elf64_Addr>(&symbol));
    if (!original_protection || !SetProtection(PROT_READ | PROT_WRITE)) return false;
    original_protection_ = original_protection;
  }
  symbol = replacement;
  return true;
}

}  // namespace quotarig::hooks
