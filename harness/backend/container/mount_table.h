// Describes how a container's file system differs from the host's. Both bind mounts and path
// redirection use this table, so that they give the same results.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace quotarig::container {

enum class Containment {
  kNamespaces,      // as root, which keeps access to other users' files
  kUserNamespaces,  // unprivileged
  kPaths,           // the supervisor redirects paths
  kNone,            // in real time, on a host without namespaces
};

constexpr bool UsesNamespaces(Containment containment) {
  return containment == Containment::kNamespaces || containment == Containment::kUserNamespaces;
}

struct Mount {
  std::string container_path;
  std::string host_path;
};

struct MountSpec {
  std::string private_root;    // new host directory for the container's private files
  std::vector<int> drm_cards;  // DRM card numbers of its GPUs
  std::vector<Mount> shared;   // directories shared between containers, under /dev/vgpu
  std::string working_directory;
  // Arguments and variable values. Host entries of /tmp and /dev/shm that they refer to stay
  // visible.
  std::vector<std::string> referenced_paths;
  // If the working directory is /tmp or /dev/shm itself, keeps the host's directory there.
  bool keep_working_directory = false;
  Containment containment = Containment::kPaths;
  // Keeps the host's /dev, with the real GPUs, and makes only /dev/shm private. Files under
  // /dev/vgpu are then accessed by their host paths.
  bool keep_devices = false;
};

class MountTable {
 public:
  // Creates the container's directories and placeholder device files. Throws std::system_error.
  explicit MountTable(const MountSpec& spec);

  const std::string& private_root() const { return private_root_; }
  Containment containment() const { return containment_; }
  bool keeps_devices() const { return keeps_devices_; }
  bool has_own_tmp() const;

  // In mount order. A host entry that stays visible has equal container and host paths.
  std::span<const Mount> mounts() const { return mounts_; }

  // Returns the host path of the absolute container path `path`, or nullopt if they are the same.
  std::optional<std::string> ToHostPath(std::string_view path) const;
  // The inverse of ToHostPath.
  std::optional<std::string> ToContainerPath(std::string_view path) const;

  // Returns the path by which a process reaches `container_path`: that path, or its host path if it
  // is neither mounted nor redirected.
  std::string GetPathForProcess(const std::string& container_path) const;
  // Likewise for a path that the supervisor substitutes in a syscall, which is not redirected
  // again.
  std::string GetPathForSyscall(const std::string& container_path) const;
  bool IsMounted(std::string_view container_path) const;

 private:
  std::string private_root_;
  Containment containment_;
  bool keeps_devices_;
  std::vector<Mount> mounts_;
};

// Returns the part of `path` after `directory`, which is empty or starts with '/'; nullopt if
// `path` is not within `directory`.
std::optional<std::string_view> StripDirectoryPrefix(std::string_view directory,
                                                     std::string_view path);

}  // namespace quotarig::container
