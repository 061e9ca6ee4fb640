#include "harness/backend/sim/sysfs/overlay.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "harness/backend/container/scoped_umask.h"
#include "harness/support/os/file.h"

namespace quotarig::sysfs {
namespace {

namespace fs = std::filesystem;
using container::StripDirectoryPrefix;

// True if `path` may be an overlay entry or an ancestor of one. Must be fast, and false for
// commonly read paths such as /sys/devices/system and /sys/fs/cgroup.
bool MayBeGpuPath(std::string_view path) {
  constexpr std::string_view kPrefixes[] = {
      kProcModulesPath,    kModuleDirectory, kDrmClassDirectory, kKfdClassDirectory,
      kKfdDeviceDirectory, kPartitionPrefix, "/sys/bus/pci",     "/sys/devices/pci"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view start) {
    return path.starts_with(start) ||
           (path.starts_with("/sys/") && StripDirectoryPrefix(path, start));
  });
}

std::vector<fs::directory_entry> ListDirectory(const std::string& directory) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator iterator(directory, error), end; iterator != end;
       iterator.increment(error)) {
    entries.push_back(*iterator);
  }
  return entries;
}

// Uses rename, so that a concurrent reader in real time never sees partial contents.
void WriteFileAtomically(const fs::path& path, const std::string& text,
                         const std::string& temporary_path) {
  const os::Fd file(open(temporary_path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444));
  if (!file || !os::WriteAll(file.get(), text) ||
      std::rename(temporary_path.c_str(), path.c_str()) != 0) {
    os::ThrowErrno("write " + path.string());
  }
}

}  // namespace

std::optional<std::string> SysfsOverlay::RedirectPath(std::string_view path) {
  for (const auto& [file, target] : other_files_) {
    if (path.ends_with(std::string_view{file}.substr(file.rfind('/'))) &&
        fs::path(path).lexically_normal() == file) {
      return target;
    }
  }
  if (path.find("/sys") == std::string_view::npos && !path.ends_with("/modules")) {
    return std::nullopt;
  }
  if (const std::optional<std::string> resolved = ResolveDotDot(path)) {
    return RedirectPath(*resolved).value_or(*resolved);
  }
  std::string normal = fs::path(path).lexically_normal();
  // Keep a trailing slash, which makes the kernel follow a final symbolic link.
  const std::string slash = normal.ends_with('/') ? "/" : "";
  normal.resize(normal.size() - slash.size());
  if (normal == "/sys") has_been_entered_ = true;
  if (!MayBeGpuPath(normal)) return std::nullopt;
  has_been_entered_ = true;
  Refresh();
  if (!IsOverlaid(normal) && !MergeHostDirectory(normal)) return std::nullopt;
  return backing_directory_.container_path + normal + slash;
}

// Resolves the first `..` in `path` if it follows an overlay entry, which may be a symbolic link.
std::optional<std::string> SysfsOverlay::ResolveDotDot(std::string_view path) {
  constexpr std::string_view kDotDot = "/..";
  const size_t dot_dot_offset = (std::string(path) + "/").find("/../");
  if (dot_dot_offset == std::string::npos) return std::nullopt;
  const std::optional<std::string> start = RedirectPath(path.substr(0, dot_dot_offset));
  if (!start) return std::nullopt;
  std::error_code error;
  const fs::path real = fs::canonical(
      backing_directory_.host_path + start->substr(backing_directory_.container_path.size()),
      error);
  const std::string parent = real.parent_path();
  const std::optional<std::string_view> container_path =
      StripDirectoryPrefix(backing_directory_.host_path, parent);
  if (!container_path) return std::nullopt;
  return std::string(*container_path).append(path.substr(dot_dot_offset + kDotDot.size()));
}

std::optional<std::string> SysfsOverlay::UnredirectPath(std::string_view path) const {
  const std::optional<std::string_view> rest =
      StripDirectoryPrefix(backing_directory_.container_path, path);
  return rest && !rest->empty() ? std::optional<std::string>(*rest) : std::nullopt;
}

// The backing directories are mounted over the host's, whose entries are then mounted back onto
// their placeholders.
std::vector<container::Mount> SysfsOverlay::ListBindMounts() {
  Refresh();
  std::vector<container::Mount> bind_mounts = {
      {kProcModulesPath, backing_directory_.container_path + kProcModulesPath}};
  std::vector<std::string> directories = {"/sys/bus", "/sys/class", "/sys/devices", "/sys/module"};
  for (const std::string& top : directories)
    bind_mounts.push_back({top, backing_directory_.container_path + top});
  while (!directories.empty()) {
    const std::string directory = std::move(directories.back());
    directories.pop_back();
    MergeHostDirectory(directory);
    for (const fs::directory_entry& entry : ListDirectory(directory)) {
      if (IsOverlaid(entry.path().native()) || entry.is_symlink()) continue;
      if (MergeHostDirectory(entry.path())) {
        directories.push_back(entry.path());
      } else {
        bind_mounts.push_back({entry.path(), entry.path()});
      }
    }
  }
  return bind_mounts;
}

void SysfsOverlay::FindOverlayRoots() {
  overlay_roots_ = {kProcModulesPath,   kModuleDirectory,   kDriverDirectory,
                    kDrmClassDirectory, kKfdClassDirectory, kKfdDeviceDirectory};
  for (const driver::GpuDevice* gpu_device : telemetry_().gpu_devices()) {
    for (std::string& root : ListOverlayRoots(gpu_device->description()))
      overlay_roots_.insert(std::move(root));
  }
  for (const fs::directory_entry& host_entry : ListDirectory(kDriverDirectory)) {
    overlay_roots_.insert(kPciDevicesDirectory / host_entry.path().filename());
  }
}

bool SysfsOverlay::IsOverlaid(std::string_view path) const {
  return path.starts_with(kPartitionPrefix) ||
         std::ranges::any_of(overlay_roots_, [&](const std::string& root) {
           return StripDirectoryPrefix(root, path).has_value();
         });
}

// An ancestor of an overlay entry must also list the host's entries. Empty placeholders of the same
// file type suffice, since paths to them are not redirected. Returns false if `path` is no such
// ancestor.
bool SysfsOverlay::MergeHostDirectory(const std::string& path) {
  const auto is_inside = [&](const std::string& root) {
    return StripDirectoryPrefix(path, root).has_value();
  };
  if (!is_inside(kPartitionPrefix) && std::ranges::none_of(overlay_roots_, is_inside)) return false;
  if (!merged_.insert(path).second) return true;
  const container::ScopedUmask umask;
  fs::create_directories(backing_directory_.host_path + path);
  for (const fs::directory_entry& entry : ListDirectory(path)) {
    if (IsOverlaid(entry.path().native())) continue;
    const std::string placeholder = backing_directory_.host_path + entry.path().native();
    std::error_code ignored;
    if (entry.is_symlink(ignored)) {
      fs::copy_symlink(entry.path(), placeholder, ignored);
    } else if (entry.is_directory(ignored)) {
      fs::create_directory(placeholder, ignored);
    } else {
      os::WriteFile(placeholder, "");
    }
  }
  return true;
}

void SysfsOverlay::Refresh() {
  const driver::Telemetry& telemetry = telemetry_();
  if (overlay_roots_.empty()) FindOverlayRoots();
  std::vector<channel::GpuDescription> gpus;
  FileMap sensor_files;
  for (driver::GpuDevice* gpu_device : telemetry.gpu_devices()) {
    if (gpu_device->fault() == GpuFault::kLost) continue;
    gpus.push_back(gpu_device->description());
    AddSensorFiles(gpu_device->description(), telemetry.ReadDevice(*gpu_device), sensor_files);
  }
  SyncFiles(sensor_files_, std::move(sensor_files));
  if (std::exchange(on_bus_mask_, telemetry.GetOnBusMask()) == telemetry.GetOnBusMask()) return;

  FileMap static_files;
  AddModuleFiles(static_files);
  AddTopologyFiles(telemetry.node(), gpus, static_files);
  for (const channel::GpuDescription& gpu : gpus) AddDeviceFiles(gpu, static_files);
  SyncFiles(static_files_, std::move(static_files));
}

void SysfsOverlay::SyncFiles(FileMap& written, FileMap desired) const {
  const container::ScopedUmask umask;
  for (const auto& [path, entry] : written) {
    if (desired.contains(path)) continue;
    // Also remove the parent directories that become empty.
    std::error_code error;
    for (fs::path stale_path = path;
         !desired.contains(stale_path) && !merged_.contains(stale_path) &&
         fs::remove(backing_directory_.host_path + stale_path.native(), error);) {
      stale_path = stale_path.parent_path();
    }
  }
  for (const auto& [path, entry] : desired) {
    if (const auto old = written.find(path); old != written.end() && old->second == entry) continue;
    const fs::path target = backing_directory_.host_path + path;
    fs::create_directories(entry.kind == Entry::Kind::kDirectory ? target : target.parent_path());
    if (entry.kind == Entry::Kind::kFile)
      WriteFileAtomically(target, entry.text, backing_directory_.host_path + "/draft");
    if (entry.kind == Entry::Kind::kLink) {
      fs::create_symlink(fs::path(entry.text).lexically_relative(fs::path(path).parent_path()),
                         target);
    }
  }
  written = std::move(desired);
}

}  // namespace quotarig::sysfs
