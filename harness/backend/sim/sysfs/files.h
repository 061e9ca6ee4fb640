// Generates amdgpu's sysfs files from a node's description.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "fakes/channel/gpu.h"

namespace quotarig::sysfs {

struct Entry {
  enum class Kind { kFile, kDirectory, kLink };

  Kind kind;
  std::string text;  // a file's contents, or a link's absolute target

  bool operator==(const Entry&) const = default;
};

// Keyed by absolute path. Parent directories are implicit.
using FileMap = std::map<std::string, Entry>;

inline Entry MakeTextFile(const std::string& text) { return {Entry::Kind::kFile, text + "\n"}; }
inline Entry MakeDirectory() { return {Entry::Kind::kDirectory}; }
inline Entry MakeSymlink(std::string path) { return {Entry::Kind::kLink, std::move(path)}; }

inline constexpr char kModuleDirectory[] = "/sys/module/amdgpu";
inline constexpr char kDriverDirectory[] = "/sys/bus/pci/drivers/amdgpu";
inline constexpr char kDrmClassDirectory[] = "/sys/class/drm";
inline constexpr char kKfdClassDirectory[] = "/sys/class/kfd";
inline constexpr char kKfdDeviceDirectory[] = "/sys/devices/virtual/kfd";
inline constexpr char kPciDevicesDirectory[] = "/sys/bus/pci/devices";
inline constexpr char kPartitionPrefix[] = "/sys/devices/platform/amdgpu_xcp_";
inline constexpr char kProcModulesPath[] = "/proc/modules";

// drm_files.cc

void AddModuleFiles(FileMap& files);
void AddDeviceFiles(const channel::GpuDescription& gpu, FileMap& files);
// Adds the files whose contents change during a run.
void AddSensorFiles(const channel::GpuDescription& gpu, const channel::GpuMetrics& reading,
                    FileMap& files);
// Returns the paths at which AddDeviceFiles adds entries to the host's directories.
std::vector<std::string> ListOverlayRoots(const channel::GpuDescription& gpu);

// kfd_files.cc

void AddTopologyFiles(const channel::NodeDescription& node,
                      std::span<const channel::GpuDescription> gpus, FileMap& files);

}  // namespace quotarig::sysfs
