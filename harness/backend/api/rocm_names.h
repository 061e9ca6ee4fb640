// Unversioned names of ROCm's libraries, and environment variables of ROCm and HAMi.
#pragma once

#include <string_view>

namespace quotarig::backend {

inline constexpr std::string_view kHipLibrary = "libamdhip64.so";
inline constexpr std::string_view kHsaLibrary = "libhsa-runtime64.so";
inline constexpr std::string_view kRocmSmiLibrary = "librocm_smi64.so";
inline constexpr std::string_view kAmdSmiLibrary = "libamd_smi.so";

inline constexpr char kVisibleDevicesVariable[] = "ROCR_VISIBLE_DEVICES";
inline constexpr std::string_view kMemoryLimitPrefix = "HIP_DEVICE_MEMORY_LIMIT";

}  // namespace quotarig::backend
