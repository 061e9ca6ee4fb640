#include "harness/backend/api/external_hip.h"

#include <fcntl.h>

#include <filesystem>
#include <vector>

#include "harness/backend/api/rocm_names.h"
#include "harness/support/os/elf_file.h"
#include "harness/support/os/file.h"

namespace quotarig::backend {
namespace {

std::vector<std::string> ReadNeededLibraries(const std::string& library) {
  const os::Fd file(open(library.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return os::ReadNeededLibraries(file.get());
}

}  // namespace

ExternalHip ExternalHip::FromLibrary(const std::string& library) {
  const std::filesystem::path directory = std::filesystem::path(library).parent_path();
  std::vector<std::string> worklist = ReadNeededLibraries(library);
  // These are loaded with dlopen, so they have no DT_NEEDED entry.
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("libamd_comgr.so") || name.starts_with("libhiprtc"))
      worklist.push_back(name);
  }
  ExternalHip hip{library};
  while (!worklist.empty()) {
    const std::string name = std::move(worklist.back());
    worklist.pop_back();
    const std::string path = directory / name;
    if (name.starts_with(kHsaLibrary) || name.starts_with(kHipLibrary) ||
        name.find('/') != std::string::npos || !std::filesystem::is_regular_file(path) ||
        !hip.dependencies.emplace(name, path).second) {
      continue;
    }
    for (std::string& dependency : ReadNeededLibraries(path))
      worklist.push_back(std::move(dependency));
  }
  return hip;
}

}  // namespace quotarig::backend
