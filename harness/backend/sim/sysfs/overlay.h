// A container's /sys: the host's, overlaid with the simulated driver's files.
//
// These are regular files in a per-container backing directory. Mount points cannot be created in
// sysfs, so the supervisor redirects the paths even with namespaces. That also allows the files to
// be written lazily and refreshed on each access.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "harness/backend/container/mount_table.h"
#include "harness/backend/sim/driver/telemetry.h"
#include "harness/backend/sim/sysfs/files.h"

namespace quotarig::sysfs {

class SysfsOverlay {
 public:
  // `backing_directory` gives the directory's path in the container and on the host.
  SysfsOverlay(container::Mount backing_directory,
               std::function<const driver::Telemetry&()> telemetry)
      : backing_directory_(std::move(backing_directory)), telemetry_(std::move(telemetry)) {}

  // Returns the backing path for the absolute `path`, or nullopt if it is not overlaid. Throws
  // std::system_error.
  std::optional<std::string> RedirectPath(std::string_view path);
  // The inverse of RedirectPath.
  std::optional<std::string> UnredirectPath(std::string_view path) const;
  // While false, a relative path cannot reach the overlay without a `sys` component.
  bool has_been_entered() const { return has_been_entered_; }

  // Also redirects `path`, which is outside /sys, to `target`. Like the driver's files, it cannot
  // be opened for writing.
  void AddReadOnlyFile(std::string path, std::string target) {
    other_files_.emplace(std::move(path), std::move(target));
  }

  // For use without the supervisor: writes the files and returns the bind mounts that expose them.
  std::vector<container::Mount> ListBindMounts();
  // Updates the files from the current telemetry. Throws std::system_error.
  void Refresh();

 private:
  std::optional<std::string> ResolveDotDot(std::string_view path);
  void FindOverlayRoots();
  bool IsOverlaid(std::string_view path) const;
  bool MergeHostDirectory(const std::string& path);
  void SyncFiles(FileMap& written, FileMap desired) const;

  const container::Mount backing_directory_;
  const std::function<const driver::Telemetry&()> telemetry_;
  std::map<std::string, std::string> other_files_;
  bool has_been_entered_ = false;
  std::set<std::string> overlay_roots_;  // these hide the host's subtrees
  std::set<std::string> merged_;
  std::optional<uint64_t> on_bus_mask_;
  FileMap static_files_;
  FileMap sensor_files_;
};

}  // namespace quotarig::sysfs
