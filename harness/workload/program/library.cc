#include "harness/workload/program/library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <utility>
#include <vector>

#include "harness/workload/program/call_log.h"

namespace quotarig::workload {
namespace {

// The selected ROCm is first in LD_LIBRARY_PATH, but the loader may also find a newer soname
// elsewhere.
void PreferFirstSearchDirectory(std::vector<std::string>& files) {
  const char* path = std::getenv("LD_LIBRARY_PATH");
  if (path == nullptr) return;
  const std::string directory(path, std::strcspn(path, ":"));
  const auto found = std::ranges::find_if(files, [&](const std::string& file) {
    return access((directory + "/").append(file).c_str(), F_OK) == 0;
  });
  if (found != files.end()) std::rotate(files.begin(), found, found + 1);
}

}  // namespace

Library::Library(std::string name, std::initializer_list<int> versions) : name_(std::move(name)) {
  std::vector<std::string> files;
  for (const int version : versions) files.push_back(name_ + ".so." + std::to_string(version));
  files.push_back(name_ + ".so");
  PreferFirstSearchDirectory(files);
  // Any candidate may exist but fail to load, so collect every error except a missing file.
  std::string causes;
  for (const std::string& file : files) {
    handle_ = InvokeLogged("dlopen", dlopen, file.c_str(), RTLD_LAZY | RTLD_GLOBAL);
    if (handle_ != nullptr) return;
    const std::string cause = dlerror();
    const bool is_absent = cause.starts_with(file + ": cannot open");
    if (!is_absent) causes += ": " + cause;
  }
  throw std::runtime_error(causes.empty() ? "there is no " + name_ + " on the library path"
                                          : "cannot load " + name_ + causes);
}

// Only a global lookup finds an LD_PRELOAD library's wrappers. Those may include functions that
// this ROCm lacks, so check the library itself first.
void* Library::FindSymbol(const char* function) const {
  return dlsym(handle_, function) == nullptr ? nullptr : dlsym(RTLD_DEFAULT, function);
}

void* Library::RequireSymbol(const char* function) const {
  void* address = FindSymbol(function);
  if (address == nullptr) throw std::runtime_error(name_ + " has no " + function);
  return address;
}

}  // namespace quotarig::workload
