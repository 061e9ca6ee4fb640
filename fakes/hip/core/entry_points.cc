// API functions that look up entry points by name. As in ROCm, they call dlsym on this library, so
// an interposer that hooks dlsym can substitute its own functions.
#include <dlfcn.h>

#include "fakes/hip/stream/streams.h"

namespace quotarig::fake_hip {
namespace {

constexpr int kSymbolFound = 0;
constexpr int kSymbolNotFound = 1;
constexpr int kFirstVersionOfR0600 = 600;

void* FindLibrarySymbol(const std::string& name) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&FindLibrarySymbol), &self);
  void* const library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  void* const symbol = dlsym(library, name.c_str());
  dlclose(library);
  dlerror();  // hide a failed lookup from the program
  return symbol;
}

Status FindEntryPoint(const char* symbol, void** out, bool r0600, bool per_thread, int* result) {
  if (symbol == nullptr || *symbol == '\0' || out == nullptr) return kErrorInvalidValue;
  std::string name = symbol;
  if (r0600 && (name == "hipGetDeviceProperties" || name == "hipChooseDevice")) name += "R0600";
  *out = per_thread ? FindLibrarySymbol(name + "_spt") : nullptr;
  if (*out == nullptr) *out = FindLibrarySymbol(name);
  WriteOptionalOutput(result, *out == nullptr ? kSymbolNotFound : kSymbolFound);
  return CheckArgument(*out != nullptr);
}

Status FindDriverEntryPoint(const char* symbol, void** out, uint64_t flags, bool per_thread,
                            int* result) {
  HIP_TRY(CheckArgument(flags <= hip::kPerThreadEntryPoint));
  return FindEntryPoint(symbol, out, GetSonameMajor() >= 6,
                        flags == hip::kPerThreadEntryPoint || (per_thread && flags == 0), result);
}

}  // namespace

extern "C" {

// ROCm 6 ignores the flags.
Status hipGetProcAddress(const char* symbol, void** out, int version, uint64_t flags, int* result) {
  return RunApi([&] {
    return FindEntryPoint(symbol, out, version >= kFirstVersionOfR0600,
                          flags == hip::kPerThreadEntryPoint && IsRocmAtLeast(7), result);
  });
}

Status hipGetProcAddress_spt(const char* symbol, void** out, int version, uint64_t flags,
                             int* result) {
  return RunApi([&] {
    return FindEntryPoint(symbol, out, version >= kFirstVersionOfR0600,
                          flags == 0 || flags == hip::kPerThreadEntryPoint, result);
  });
}

Status hipGetDriverEntryPoint(const char* symbol, void** out, unsigned long long flags,
                              int* result) {
  return RunApi([&] { return FindDriverEntryPoint(symbol, out, flags, false, result); });
}

Status hipGetDriverEntryPoint_spt(const char* symbol, void** out, unsigned long long flags,
                                  int* result) {
  return RunApi([&] { return FindDriverEntryPoint(symbol, out, flags, true, result); });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
