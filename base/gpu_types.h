// GPU and platform value types shared by scenarios, the device model and the fakes.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>

namespace quotarig {

struct PciAddress {
  uint32_t domain = 0;
  uint32_t bus = 0;
  uint32_t device = 0;
  uint32_t function = 0;

  constexpr bool IsSamePackage(const PciAddress& other) const {
    return domain == other.domain && bus == other.bus && device == other.device;
  }
  auto operator<=>(const PciAddress&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct RocmVersion {
  uint32_t major = 0;
  uint32_t minor = 0;
  uint32_t patch = 0;

  auto operator<=>(const RocmVersion&) const = default;  // NOLINT(modernize-use-nullptr)
};

enum class GpuFault : uint32_t { kNone, kLost, kReset, kUncorrectableEcc };

struct GpuHealth {
  GpuFault fault = GpuFault::kNone;
  std::optional<int> clock_limit_mhz;
  uint64_t correctable_errors = 0;
  uint64_t uncorrectable_errors = 0;
};

// How the SMI libraries behave in a container: they work, fail to initialize, or always report zero
// utilization.
enum class SmiAccess : uint8_t { kWorking, kFailing, kStuck };

}  // namespace quotarig
