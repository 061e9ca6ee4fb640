// The annotations in which HAMi's scheduler and device plugin keep a pod's placement.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/cu_mask.h"

namespace quotarig::hami {

inline constexpr const char* kDevicesAllocated = "hami.io/amd-devices-allocated";
inline constexpr const char* kCusAllocated = "hami.io/amd-cu-allocated";
inline constexpr const char* kAssignedNode = "hami.io/vgpu-node";

struct AllocatedDevice {
  std::string id;
  std::string type;
  int memory_mib = 0;
  int cus = 0;

  bool operator==(const AllocatedDevice&) const = default;
};

// Indexed by container, init containers first. A container without a GPU has an empty entry.
using AllocatedDevices = std::vector<std::vector<AllocatedDevice>>;
// By device id, for all containers together.
using AllocatedCus = std::map<std::string, CuMask>;

// Returns the annotations as they are after the device plugin has allocated every container.
// `time_s` is the placement time in seconds.
std::map<std::string, std::string> BuildPlacementAnnotations(const std::string& node,
                                                             const AllocatedDevices& devices,
                                                             const AllocatedCus& cus,
                                                             int64_t time_s);

// Parses, for example, "g1,AMD Instinct MI300X,16384,76:g0,AMD Instinct MI300X,16384,76:;".
std::optional<AllocatedDevices> ParseAllocatedDevices(std::string_view text);
// Parses, for example, {"g0":"0-3,8,10-12"}. Rejects escapes of non-ASCII characters.
std::optional<AllocatedCus> ParseAllocatedCus(std::string_view text);

}  // namespace quotarig::hami
