#include "harness/backend/sim/hsa_copies.h"

#include <sys/stat.h>

#include <filesystem>
#include <system_error>

#include "harness/backend/api/rocm_names.h"

namespace quotarig::backend {

// One instance of the fake replaces both the installed ROCm and the one that `--hip` belongs to.
bool HsaLibraryCopier::IsSystemLibrary(const std::string& host_path) const {
  std::error_code error;
  const std::filesystem::path directory =
      std::filesystem::canonical(host_path, error).parent_path();
  for (const char* system : {"/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu", "/lib",
                             "/lib64", "/lib/x86_64-linux-gnu", "/usr/local/lib"}) {
    if (directory == system) return true;
  }
  return directory.native().starts_with("/opt/rocm") ||
         directory == settings_.installation.fakes_dir ||
         (settings_.hip &&
          directory == std::filesystem::path(settings_.hip->library).parent_path());
}

std::optional<std::string> HsaLibraryCopier::GetCopyPath(const std::string& path) {
  const std::string host_path = mount_table_.ToHostPath(path).value_or(path);
  struct stat status {};
  if (stat(host_path.c_str(), &status) != 0 || IsSystemLibrary(host_path)) return std::nullopt;
  std::string& copy_path = copy_paths_[{status.st_dev, status.st_ino}];
  if (copy_path.empty()) {
    const std::string container_path =
        "/dev/vgpu/hsa-copy-" + std::to_string(copy_paths_.size()) + ".so";
    std::filesystem::copy_file(
        settings_.installation.fakes_dir + "/" + std::string(kHsaLibrary) + ".1",
        mount_table_.ToHostPath(container_path).value());
    copy_path = mount_table_.GetPathForSyscall(container_path);
  }
  return copy_path;
}

}  // namespace quotarig::backend
