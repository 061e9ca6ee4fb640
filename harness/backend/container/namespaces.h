// Creates a container's PID and mount namespaces, where the host allows it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>

#include "harness/backend/container/mount_table.h"

namespace quotarig::container {

// Returns the namespace mode that works, tested in a child since some hosts allow the namespaces
// but deny the mounts. Otherwise returns nullopt and sets `error_message`.
std::optional<Containment> ProbeNamespaces(std::string& error_message);

// Like fork, but the child is PID 1 of new namespaces if `containment` uses them.
// REQUIRES: the caller has one thread.
pid_t ForkContained(Containment containment);

struct Credentials {
  uid_t user;
  gid_t group;
};

// A file that a container has directly in /etc, whether or not the host has one of that name.
struct EtcFile {
  std::string path;
  std::string source;  // container path of the contents
};

// Call in the child of ForkContained. Applies `mount_table` and, with namespaces, `etc_files`.
// `credentials` are the parent's. Throws std::system_error.
void SetUpMounts(const MountTable& mount_table, Credentials credentials,
                 std::span<const EtcFile> etc_files);

// Call after SetUpMounts, with namespaces. Applies `bind_mounts` in order, with all sources
// resolved before the first mount. Skips those without a mount point, as on a host without sysfs.
void ApplyBindMounts(std::span<const Mount> bind_mounts);

}  // namespace quotarig::container
