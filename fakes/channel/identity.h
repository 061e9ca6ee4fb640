// Identifiers that the driver derives from a GpuDescription, shared by the SMI libraries and the
// emulated /sys.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "fakes/channel/gpu.h"

namespace quotarig::channel {

inline constexpr uint16_t kAmdVendorId = 0x1002;
inline constexpr char kDriverVersion[] = "6.12.12";
inline constexpr uint32_t kXgmiLanes = 16;

constexpr uint32_t GetRenderMinor(const GpuDescription& gpu) { return 128 + gpu.drm_card_index; }

constexpr uint32_t GetLocationId(const GpuDescription& gpu) {
  return gpu.pci.bus << 8 | gpu.pci.device << 3 | gpu.pci.function;
}

constexpr uint32_t GetPartitionId(const GpuDescription& gpu) {
  return gpu.partition_count > 1 ? gpu.pci.function : 0;
}

constexpr bool HasPartitionModes(const GpuDescription& gpu) {
  return gpu.compute_partition[0] != '\0';
}

// From gfx940 on, Instinct firmware reports instantaneous power instead of average power.
constexpr bool IsMi300OrLater(const GpuDescription& gpu) {
  const std::string_view gfx = gpu.gfx;
  return gfx.starts_with("gfx94") || gfx.starts_with("gfx95");
}

struct GfxVersion {
  uint32_t major;
  uint32_t minor;
  uint32_t stepping;
};

// Parses `gpu.gfx`: "gfx90a" yields {9, 0, 10}.
inline GfxVersion GetGfxVersion(const GpuDescription& gpu) {
  const auto digits = static_cast<uint32_t>(std::strtoul(gpu.gfx + 3, nullptr, 16));
  return {(digits >> 12) * 10 + (digits >> 8 & 0xF), digits >> 4 & 0xF, digits & 0xF};
}

}  // namespace quotarig::channel
