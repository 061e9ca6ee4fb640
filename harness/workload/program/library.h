#pragma once

#include <initializer_list>
#include <string>

namespace quotarig::workload {

// A ROCm library, loaded with RTLD_GLOBAL and never unloaded.
class Library {
 public:
  // Tries `name`.so.VERSION for each of `versions`, then `name`.so. A file in the first directory
  // of LD_LIBRARY_PATH is tried first. Throws std::runtime_error if none loads.
  Library(std::string name, std::initializer_list<int> versions);

  // Resolves `function` as for a program linked to the library, so interposers take precedence.
  // Returns null if the library lacks it.
  void* FindSymbol(const char* function) const;

  // Like FindSymbol, but throws std::runtime_error instead of returning null.
  template <typename Signature>
  Signature* GetFunction(const char* function) const {
    return reinterpret_cast<Signature*>(RequireSymbol(function));
  }

 private:
  void* RequireSymbol(const char* function) const;

  std::string name_;
  void* handle_ = nullptr;
};

}  // namespace quotarig::workload
