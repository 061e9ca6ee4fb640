// Hooks a library by changing the addresses in its dynamic symbol table, before anything binds to
// it. Every later look-up then finds the hook: the PLT, the GOT (-fno-plt, a taken address), dlsym
// and dlvsym. la_symbind64 sees only the first and the last two.
#pragma once

#include <elf.h>
#include <link.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

namespace quotarig::hooks {

// The address range that a library occupies.
struct AddressRange {
  uintptr_t start = 0;
  uintptr_t size = 0;

  bool Contains(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - start < size;
  }
};

class SymbolTable {
 public:
  // REQUIRES: `library` is mapped. It need not be relocated.
  explicit SymbolTable(const link_map& library);
  // Operates on `symbol_bytes`, a copy of GetSymbolBytes(), instead of the library's own table.
  // RestoreProtection must not be called on such an object.
  SymbolTable(const link_map& library, char* symbol_bytes);
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;

  // Empty if it has none.
  std::string_view soname() const { return soname_; }

  // Its first DT_NEEDED entry, or null.
  const char* first_needed_name() const { return first_needed_name_; }

  AddressRange GetAddressRange() const;
  std::string_view GetSymbolBytes() const;

  // The bytes of static TLS that the library can need, with padding. 0 if it has no TLS, or if only
  // its own code can access that, and not by the initial-exec model.
  uint64_t ComputeStaticTlsSize() const;

  // The function that the library defines under `name`, or null.
  void* Find(std::string_view name) const;
  template <typename Function>
  void Find(std::string_view name, Function*& function) const {
    function = reinterpret_cast<Function*>(Find(name));
  }

  // Makes every version of `name` resolve to `hook`. A name that is not defined needs no hook, so
  // this fails only if the table cannot be read or written.
  [[nodiscard]] bool Redirect(std::string_view name, void* hook) const;
  template <typename Function>
  [[nodiscard]] bool Redirect(std::string_view name, std::type_identity_t<Function>* hook) const {
    return Redirect(name, reinterpret_cast<void*>(hook));
  }

  // Binds this library's calls to the imported function `name` to `hook`. Returns false if it does
  // not import `name`. REQUIRES: the library is not yet relocated.
  [[nodiscard]] bool RedirectImport(std::string_view name, void* hook) const;
  bool HasRedirectedImport(std::string_view name) const;

  // In the exported array of pointers `name`, replaces `original` by `hook`, if it is there and can
  // be written. REQUIRES: the library is relocated, and no other thread runs.
  void ReplaceTableEntry(std::string_view name, void* original, void* hook) const;

  // Restores the table's original page protection. Call it after the last redirection.
  [[nodiscard]] bool RestoreProtection() const;

 private:
  using SegmentTable = std::array<Elf64_Phdr, 64>;  // unused entries are PT_NULL

  SegmentTable ReadSegments() const;
  // Returns the PROT_* flags of the segment that contains `address`.
  std::optional<int> GetSegmentProtection(Elf64_Addr address) const;
  bool IsInRelroPage(Elf64_Addr address) const;
  std::span<Elf64_Sym> GetSymbols() const;
  // Returns a range that includes every symbol that the library exports as `name`.
  std::span<Elf64_Sym> GetHashChain(std::string_view name) const;
  bool SetProtection(int protection) const;
  bool DefinesFunction(const Elf64_Sym& symbol, std::string_view name) const;
  bool OverwriteSymbol(Elf64_Sym& symbol, Elf64_Sym replacement, void* hook) const;

  Elf64_Addr base_;
  const char* path_;
  Elf64_Sym* symbols_ = nullptr;
  const char* string_table_ = nullptr;
  const Elf64_Word* sysv_hash_ = nullptr;
  const Elf64_Word* gnu_hash_ = nullptr;
  std::string_view soname_;
  const char* first_needed_name_ = nullptr;
  bool has_static_tls_flag_ = false;
  bool is_header_mapped_ = false;                   // known to be mapped, at base_
  mutable std::optional<int> original_protection_;  // set while the table is writable
};

}  // namespace quotarig::hooks
