// Replaces each HSA library that a program bundles, as Python wheels do, with its own copy of the
// fake. With one shared file, the dynamic linker would load one instance where a real process has
// several.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "harness/backend/api/settings.h"
#include "harness/backend/container/mount_table.h"

namespace quotarig::backend {

class HsaLibraryCopier {
 public:
  HsaLibraryCopier(const Settings& settings, const container::MountTable& mount_table)
      : settings_(settings), mount_table_(mount_table) {}

  // Returns the path, for use in a syscall, of the copy that replaces the library at the absolute
  // container path `path`; nullopt if `path` does not exist or is a system library. Throws
  // std::system_error.
  std::optional<std::string> GetCopyPath(const std::string& path);

 private:
  bool IsSystemLibrary(const std::string& host_path) const;

  const Settings& settings_;
  const container::MountTable& mount_table_;
  std::map<std::pair<dev_t, ino_t>, std::string> copy_paths_;
};

}  // namespace quotarig::backend
