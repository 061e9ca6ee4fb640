#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/gpu_types.h"
#include "harness/backend/api/settings.h"
#include "harness/backend/container/mount_table.h"
#include "harness/backend/host/environment.h"

namespace quotarig::backend {

// The ROCm installation that a container sees: the installed fakes, or a directory of symbolic
// links to them if the node sets a ROCm version or `--hip` is given.
class RocmDirectory {
 public:
  RocmDirectory(const Settings& settings, RocmVersion version,
                const container::MountTable& mount_table);

  RocmPaths paths() const;

  // Returns the path to open instead of a ROCm library with file name `name`, or nullopt if that
  // library has no fake. The path does not exist if this ROCm version lacks the library.
  std::optional<std::string> FindReplacementLibrary(std::string_view name) const;

 private:
  const Settings& settings_;
  const RocmVersion version_;
  std::string path_;
  std::string path_for_kernel_;
};

}  // namespace quotarig::backend
