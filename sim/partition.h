// Compute and memory partition modes, in which one package appears as several GPUs.
#pragma once

#include <array>
#include <string_view>

#include "sim/device_profile.h"

namespace quotarig::sim {

inline constexpr std::array<std::string_view, 5> kComputePartitions = {"SPX", "DPX", "TPX", "QPX",
                                                                       "CPX"};
inline constexpr std::array<std::string_view, 3> kMemoryPartitions = {"NPS1", "NPS2", "NPS4"};
inline constexpr int kMaxMemoryDomains = 4;

// Returns the number of partitions into which the compute or memory mode `mode` divides `package`.
int GetPartitionCount(const DeviceProfile& package, std::string_view mode);

// Returns the profile of one partition. REQUIRES: the compute partition count divides the XCD
// count, and the memory partition count divides the compute partition count.
DeviceProfile MakePartitionProfile(const DeviceProfile& package, std::string_view compute_mode,
                                   std::string_view memory_mode);

}  // namespace quotarig::sim
