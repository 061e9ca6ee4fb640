#include "harness/backend/container/mount_table.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "harness/backend/container/scoped_umask.h"
#include "harness/support/os/file.h"

namespace quotarig::container {
namespace {

namespace fs = std::filesystem;

constexpr int kFirstRenderMinor = 128;

// Every user of the container may open its GPUs.
void CreateDevicePlaceholder(const std::string& path) {
  if (!os::WriteFile(path, "") || chmod(path.c_str(), 0666) != 0) os::ThrowErrno("create " + path);
}

// With mode 1777.
void MakeWorldWritableDirectory(const std::string& path) {
  fs::create_directories(path);
  fs::permissions(path, fs::perms::all | fs::perms::sticky_bit);
}

// Returns the paths that `argument` may contain: itself, the value of `--option=PATH`, or the items
// of a search path.
std::vector<std::string> SplitPathCandidates(const std::string& argument) {
  std::vector<std::string> candidates = {argument};
  for (size_t begin = 0; begin < argument.size();) {
    const size_t end = std::min(argument.find_first_of(":=,", begin), argument.size());
    if (argument[begin] == '/' && end - begin < argument.size()) {
      candidates.push_back(argument.substr(begin, end - begin));
    }
    begin = end + 1;
  }
  return candidates;
}

// Returns the absolute paths that `spec` refers to, before and after resolving symbolic links.
std::set<std::string> ResolveReferencedPaths(const MountSpec& spec) {
  std::vector<std::string> referenced_paths = spec.referenced_paths;
  referenced_paths.push_back(spec.working_directory);
  if (spec.keep_devices) referenced_paths.push_back(spec.private_root);
  std::set<std::string> normalized;
  for (const std::string& argument : referenced_paths) {
    for (const std::string& candidate : SplitPathCandidates(argument)) {
      normalized.insert((spec.working_directory / fs::path(candidate)).lexically_normal());
    }
  }
  std::set<std::string> paths = normalized;
  for (const std::string& path : normalized) {
    char real[PATH_MAX];
    if (realpath(path.c_str(), real) != nullptr) paths.insert(real);
  }
  return paths;
}

// Returns the existing direct children of `directory` that are prefixes of any of `paths`.
std::set<std::string> FindReferencedEntries(const std::set<std::string>& paths,
                                            const std::string& directory) {
  std::set<std::string> entries;
  for (const std::string& path : paths) {
    const std::optional<std::string_view> rest = StripDirectoryPrefix(directory, path);
    if (!rest || rest->size() <= 1) continue;
    std::string entry = directory + std::string(rest->substr(0, rest->find('/', 1)));
    if (access(entry.c_str(), F_OK) == 0) entries.insert(std::move(entry));
  }
  return entries;
}

}  // namespace

std::optional<std::string_view> StripDirectoryPrefix(std::string_view directory,
                                                     std::string_view path) {
  if (!path.starts_with(directory)) return std::nullopt;
  path.remove_prefix(directory.size());
  if (!path.empty() && path.front() != '/') return std::nullopt;
  return path;
}

MountTable::MountTable(const MountSpec& spec)
    : private_root_(spec.private_root),
      containment_(spec.containment),
      keeps_devices_(spec.keep_devices) {
  const ScopedUmask umask;
  const std::string dev = private_root_ + "/dev";
  MakeWorldWritableDirectory(dev + "/shm");
  MakeWorldWritableDirectory(private_root_ + "/tmp");
  const std::set<std::string> referenced = ResolveReferencedPaths(spec);
  for (const std::string container_path : {"/tmp", "/dev/shm"}) {
    const bool is_kept = spec.keep_working_directory && spec.working_directory == container_path;
    mounts_.push_back({container_path, is_kept ? container_path : private_root_ + container_path});
    if (is_kept) continue;
    for (const std::string& entry : FindReferencedEntries(referenced, container_path))
      mounts_.push_back({entry, entry});
  }

  // Listed even where there is no GPU, so as to hide the host's.
  mounts_.push_back({"/dev/kfd", dev + "/kfd"});
  mounts_.push_back({"/dev/dri", dev + "/dri"});
  if (!spec.drm_cards.empty()) {
    CreateDevicePlaceholder(dev + "/kfd");
    fs::create_directory(dev + "/dri");
  }
  for (const int card : spec.drm_cards) {
    CreateDevicePlaceholder(dev + "/dri/card" + std::to_string(card));
    CreateDevicePlaceholder(dev + "/dri/renderD" + std::to_string(kFirstRenderMinor + card));
  }
  MakeWorldWritableDirectory(dev + "/vgpu");  // it holds the ledger if /tmp is the host's
  mounts_.push_back({"/dev/vgpu", dev + "/vgpu"});
  for (const Mount& shared : spec.shared) {
    MakeWorldWritableDirectory(shared.host_path);
    fs::create_directories(private_root_ + shared.container_path);
    mounts_.push_back(shared);
  }
}

bool MountTable::has_own_tmp() const { return mounts_.front().host_path != "/tmp"; }

bool MountTable::IsMounted(std::string_view container_path) const {
  return UsesNamespaces(containment_) &&
         !(keeps_devices_ && StripDirectoryPrefix("/dev", container_path) &&
           !StripDirectoryPrefix("/dev/shm", container_path));
}

std::string MountTable::GetPathForProcess(const std::string& container_path) const {
  return containment_ == Containment::kPaths ? container_path : GetPathForSyscall(container_path);
}

std::string MountTable::GetPathForSyscall(const std::string& container_path) const {
  return IsMounted(container_path) ? container_path
                                   : ToHostPath(container_path).value_or(container_path);
}

std::optional<std::string> MountTable::ToHostPath(std::string_view path) const {
  if (path.find("/.") != std::string_view::npos || path.find("//") != std::string_view::npos) {
    const std::string normal = fs::path(path).lexically_normal();
    if (normal != path) {
      // If `..` leaves a private directory, the intermediate components may not exist on the host.
      const size_t dot_dot_offset = path.find("/..", 1);
      const bool starts_inside =
          dot_dot_offset != std::string_view::npos && ToHostPath(path.substr(0, dot_dot_offset));
      return starts_inside ? ToHostPath(normal).value_or(normal) : ToHostPath(normal);
    }
  }
  // Already a host path, which programs learn from links such as /proc/self/fd/3.
  if (StripDirectoryPrefix(private_root_, path)) return std::nullopt;
  for (size_t i = mounts_.size(); i-- > 0;) {
    const Mount& mount = mounts_[i];
    if (const std::optional<std::string_view> rest =
            StripDirectoryPrefix(mount.container_path, path)) {
      if (mount.host_path == mount.container_path) return std::nullopt;
      return mount.host_path + std::string(*rest);
    }
  }
  return std::nullopt;
}

std::optional<std::string> MountTable::ToContainerPath(std::string_view path) const {
  for (const Mount& mount : mounts_) {
    const std::optional<std::string_view> rest = StripDirectoryPrefix(mount.host_path, path);
    if (rest && mount.host_path != mount.container_path)
      return mount.container_path + std::string(*rest);
  }
  return std::nullopt;
}

}  // namespace quotarig::container
