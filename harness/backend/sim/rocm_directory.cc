#include "harness/backend/sim/rocm_directory.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "harness/backend/container/scoped_umask.h"

namespace quotarig::backend {
namespace {

constexpr std::string_view kFakedLibraries[] = {kHipLibrary, kHsaLibrary, kRocmSmiLibrary,
                                                kAmdSmiLibrary};
constexpr RocmVersion kFirstWithoutRocmSmi{7, 13};

// Returns a map from file name to path.
std::map<std::string, std::string> ListLibraries(const Settings& settings, RocmVersion version) {
  const std::filesystem::path builtin_directory = settings.installation.fakes_dir;
  std::map<std::string, std::string> libraries;
  if (settings.hip) libraries = settings.hip->dependencies;
  for (const auto& entry : std::filesystem::directory_iterator(builtin_directory)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(kRocmSmiLibrary) && version >= kFirstWithoutRocmSmi) continue;
    if (name.starts_with(kHipLibrary) && settings.hip) {
      libraries[name] = settings.hip->library;
    } else if (name == kHipLibrary && version.major != 0) {
      libraries[name] = builtin_directory / (name + "." + std::to_string(version.major));
    } else {
      libraries[name] = entry.path();
    }
  }
  return libraries;
}

}  // namespace

RocmDirectory::RocmDirectory(const Settings& settings, RocmVersion version,
                             const container::MountTable& mount_table)
    : settings_(settings),
      version_(version),
      path_(std::filesystem::path(settings.installation.fakes_dir).parent_path()),
      path_for_kernel_(path_) {
  const bool is_search_path_safe = path_.find_first_of(":;$") == std::string::npos;
  if (version.major == 0 && !settings.hip && is_search_path_safe) return;
  const std::filesystem::path builtin_directory = path_;
  const std::string container_path = "/dev/vgpu/rocm";
  path_ = mount_table.GetPathForProcess(container_path);
  path_for_kernel_ = mount_table.GetPathForSyscall(container_path);

  const container::ScopedUmask umask;
  const std::filesystem::path directory = mount_table.ToHostPath(container_path).value();
  std::filesystem::create_directories(directory / "lib");
  for (const auto& entry : std::filesystem::directory_iterator(builtin_directory)) {
    const std::filesystem::path name = entry.path().filename();
    if (name != "lib") std::filesystem::create_symlink(entry.path(), directory / name);
  }
  for (const auto& [name, target] : ListLibraries(settings, version)) {
    std::filesystem::create_symlink(target, directory / "lib" / name);
  }
}

RocmPaths RocmDirectory::paths() const {
  RocmPaths paths{path_ + "/lib", path_ + "/bin", {{"ROCM_PATH", path_}}};
  if (version_ < kFirstWithoutRocmSmi) {
    paths.variables["ROCM_SMI_LIB_PATH"] = paths.lib + "/" + std::string(kRocmSmiLibrary);
  }
  return paths;
}

std::optional<std::string> RocmDirectory::FindReplacementLibrary(std::string_view name) const {
  const auto has_prefix = [&](std::string_view library) { return name.starts_with(library); };
  if (std::ranges::none_of(kFakedLibraries, has_prefix)) return std::nullopt;
  // Skip auxiliary files such as .debug and .sha256.
  const std::string_view extension = name.substr(name.rfind('.') + 1);
  if (extension != "so" && extension.find_first_of("0123456789") != 0) return std::nullopt;
  // Reduce a full version, such as libamdhip64.so.6.3.42134, to the soname.
  const std::string soname(name.substr(0, name.find('.', name.find(".so") + 4)));
  if (access((settings_.installation.fakes_dir + "/" + soname).c_str(), R_OK) != 0) {
    return std::nullopt;
  }
  return path_for_kernel_ + "/lib/" + soname;
}

}  // namespace quotarig::backend
