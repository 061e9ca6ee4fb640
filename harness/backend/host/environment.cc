#include "harness/backend/host/environment.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "harness/backend/api/native_runtime.h"
#include "interposer/scheduler/environment.h"

namespace quotarig::backend {
namespace {

using container::Containment;
using container::Environment;

void PrependToList(Environment& environment, const std::string& name, const std::string& item) {
  std::string& list = environment[name];
  if (list.empty()) {
    list = item;
  } else if (list != item && !list.starts_with(item + ":")) {
    list = item + ":" + list;
  }
}

}  // namespace

// The dynamic loader splits its lists at some of these characters, expands `$`, and silently skips
// long paths.
std::string GetLoaderPath(const std::string& library, const std::string& link_name,
                          const container::MountTable& mount_table) {
  constexpr size_t kMaxPathLength = 254;
  if (library.find_first_of(": \t\n$#") == std::string::npos && library.size() <= kMaxPathLength) {
    return library;
  }
  const std::string link = "/dev/vgpu/" + link_name;
  std::filesystem::create_symlink(library, mount_table.ToHostPath(link).value());
  return mount_table.GetPathForProcess(link);
}

void PrependSearchPaths(const RocmPaths& rocm, Environment& environment) {
  if (!rocm.lib.empty()) PrependToList(environment, "LD_LIBRARY_PATH", rocm.lib);
  environment.emplace("PATH", "/bin:/usr/bin");  // execvp's default
  if (!rocm.bin.empty()) PrependToList(environment, "PATH", rocm.bin);
}

Environment GetInheritedEnvironment(const Settings& settings) {
  constexpr std::string_view kAlwaysInherited[] = {"HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH",
                                                   "PATH"};
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    if (name.size() < text.size() &&
        (settings.pass_through || std::ranges::count(kAlwaysInherited, name) > 0)) {
      environment.emplace(name, text.substr(name.size() + 1));
    }
  }
  return environment;
}

std::vector<std::string> ListReferencedPaths(const ContainerSpec& spec, const Settings& settings) {
  std::vector<std::string> paths = {settings.installation.init, settings.installation.fakes_dir,
                                    settings.installation.preload,
                                    settings.interposer.value_or("")};
  if (settings.hip) paths.push_back(settings.hip->library);
  if (settings.native_runtime) paths.push_back(settings.native_runtime->library_dir);
  const auto add_values = [&](const Environment& environment) {
    for (const auto& [name, value] : environment) {
      if (value.find('/') != std::string::npos) paths.push_back(value);
    }
  };
  add_values(GetInheritedEnvironment(settings));
  add_values(spec.env);
  for (const scenario::Process& process : spec.processes) {
    add_values(process.env);
    paths.insert(paths.end(), process.command.begin(), process.command.end());
  }
  std::ranges::sort(paths);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

Environment BuildContainerEnvironment(const ContainerSpec& spec, const Settings& settings,
                                      const container::MountTable& mount_table,
                                      const RocmPaths& rocm) {
  Environment environment = GetInheritedEnvironment(settings);
  // Interposers keep their accounting file in /tmp by default; containers must not share it.
  if (settings.containment == Containment::kNone || !mount_table.has_own_tmp()) {
    environment["HIP_DEVICE_MEMORY_SHARED_CACHE"] =
        mount_table.GetPathForProcess("/dev/vgpu/cache");
  }
  if (settings.containment == Containment::kNone) {
    environment["TMPDIR"] = mount_table.GetPathForProcess("/tmp");
  }
  for (const auto& [name, value] : spec.env) {
    environment[name] = name.starts_with(scheduler::kSharedDirPrefix)
                            ? mount_table.GetPathForProcess(value)
                            : value;
  }
  if (spec.interposed && settings.interposer) {
    PrependToList(environment, settings.preload ? "LD_PRELOAD" : "LD_AUDIT",
                  GetLoaderPath(*settings.interposer, "interposer.so", mount_table));
  }
  // Does not overwrite the user's values, which may locate a compiler or a library's data.
  environment.insert(rocm.variables.begin(), rocm.variables.end());
  PrependSearchPaths(rocm, environment);
  return environment;
}

// `exec` without an interposer represents a host with whole GPUs. If its program starts containers
// without their own PID namespace, their interposers must not read this PID 1's limits.
Environment BuildInitEnvironment(Environment container_environment, const Settings& settings) {
  if (settings.pass_through && !settings.interposer) {
    std::erase_if(container_environment,
                  [](const auto& entry) { return entry.first.starts_with(kMemoryLimitPrefix); });
  }
  return container_environment;
}

Environment BuildProcessEnvironment(const Environment& container_environment,
                                    const scenario::Process& process, const RocmPaths& rocm) {
  Environment environment = process.env;
  environment.insert(container_environment.begin(), container_environment.end());
  PrependSearchPaths(rocm, environment);
  return environment;
}

}  // namespace quotarig::backend
