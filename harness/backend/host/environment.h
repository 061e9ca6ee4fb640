// Builds the environment of a container's processes on top of the variables from the allocator.
#pragma once

#include <string>
#include <vector>

#include "harness/backend/api/backend.h"
#include "harness/backend/api/rocm_names.h"
#include "harness/backend/api/settings.h"
#include "harness/backend/container/container.h"
#include "harness/backend/container/mount_table.h"

namespace quotarig::backend {

// A ROCm installation's paths as seen inside the container. `lib` and `bin` may be empty.
struct RocmPaths {
  std::string lib;
  std::string bin = {};
  container::Environment variables = {};
};

// Returns a path to `library` that the container's dynamic loader accepts: `library` itself, or a
// new symbolic link /dev/vgpu/`link_name`.
std::string GetLoaderPath(const std::string& library, const std::string& link_name,
                          const container::MountTable& mount_table);

// Prepends `rocm.lib` to LD_LIBRARY_PATH and `rocm.bin` to PATH.
void PrependSearchPaths(const RocmPaths& rocm, container::Environment& environment);

// Returns the variables inherited from the harness: all of them if `settings.pass_through`,
// otherwise a short allowlist, so that results do not depend on the user's shell.
container::Environment GetInheritedEnvironment(const Settings& settings);

// Returns every path, argument and variable value that may refer to a file the container needs.
std::vector<std::string> ListReferencedPaths(const ContainerSpec& spec, const Settings& settings);

container::Environment BuildContainerEnvironment(const ContainerSpec& spec,
                                                 const Settings& settings,
                                                 const container::MountTable& mount_table,
                                                 const RocmPaths& rocm);

// Returns the environment of the container's PID 1.
container::Environment BuildInitEnvironment(container::Environment container_environment,
                                            const Settings& settings);

container::Environment BuildProcessEnvironment(const container::Environment& container_environment,
                                               const scenario::Process& process,
                                               const RocmPaths& rocm);

}  // namespace quotarig::backend
