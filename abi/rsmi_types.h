// The types of rocm_smi's ABI. amd_smi uses most of them unchanged.
#pragma once

#include <cstddef>
#include <cstdint>

namespace quotarig::rsmi {

enum class Status : uint32_t {
  kSuccess,
  kInvalidArguments,
  kNotSupported,
  kFileError,
  kPermission,
  kOutOfResources,
  kInternalException,
  kOutOfBounds,
  kInitError,
  kNotYetImplemented,
  kNotFound,
  kInsufficientSize,
  kInterrupt,
  kUnexpectedSize,
  kNoData,
  kUnexpectedData,
  kBusy,
  kUnknownError = 0xFFFFFFFF,
};

enum class MemoryType : uint32_t { kVram, kVisibleVram, kGtt };
enum class ClockType : uint32_t { kSystem, kFabric, kDisplay, kSoc, kMemory, kPcie };
enum class LinkType : uint32_t { kUndefined, kPcie, kXgmi };
enum class PowerType : uint32_t { kAverage, kCurrent };
enum class PerformanceLevel : uint32_t { kAuto };
enum class XgmiStatus : uint32_t { kNoErrors };
enum class SoftwareComponent : uint32_t { kDriver };
enum class ErrorState : uint32_t { kDisabled = 1, kEnabled = 6 };
enum class GpuBlock : uint64_t { kMemoryController = 1, kSdma = 2, kGraphics = 4 };
enum class ActivityMask : uint32_t { kGraphics = 1, kMemory = 2, kMultimedia = 4 };

// Denotes the CPU as the second device of rsmi_topo_get_link_type.
inline constexpr uint32_t kCpuIndex = 0xFFFFFFFF;

struct Version {
  uint32_t major;
  uint32_t minor;
  uint32_t patch;
  const char* build;
};

struct ProcessInfo {
  uint32_t pid;  // host PID
  uint32_t pasid;
  uint64_t vram_bytes;
  uint64_t sdma_microseconds;
  uint32_t cu_occupancy;  // percent
};

struct ErrorCount {
  uint64_t correctable;
  uint64_t uncorrectable;
};

struct RetiredPage {
  uint64_t address;
  uint64_t size;
  uint32_t status;
};

struct Activity {
  uint16_t graphics;
  uint16_t memory;
  uint16_t multimedia;
};

enum class CounterType : uint32_t { kGraphics, kMemory };

// The caller sets `type`. amd_smi's struct is 40 bytes larger from version 24.7.
struct ActivityCounter {
  CounterType type;
  uint64_t value;
};

struct DeviceIdentifiers {
  uint32_t card;
  uint32_t render_minor;
  uint64_t bdf;
  uint64_t kfd_gpu_id;
  uint32_t partition;
  uint32_t index;
  uint32_t reserved[10];
};

// Levels of a clock in Hz, or of a PCIe link in transfers each second. ROCm 6 changed the layout.
struct Frequencies5 {
  uint32_t count;
  uint32_t current;
  uint64_t levels[32];
};
struct Frequencies {
  bool has_deep_sleep;
  uint32_t count;
  uint32_t current;
  uint64_t levels[33];
};
struct PcieBandwidth5 {
  Frequencies5 rates;
  uint32_t lanes[32];
};
struct PcieBandwidth {
  Frequencies rates;
  uint32_t lanes[33];
};

struct MetricsHeader {
  uint16_t size;
  uint8_t format_revision;
  uint8_t content_revision;
};

// The start of rsmi_gpu_metrics_t and amdsmi_gpu_metrics_t, to which each release has added. A
// field that the GPU does not fill has all its bits set.
struct GpuMetrics {
  MetricsHeader header;
  uint16_t temperatures[6];
  uint16_t graphics_activity;  // percent
  uint16_t memory_activity;
  uint16_t multimedia_activity;
  uint16_t average_watts;
  uint64_t energy;  // in units of kEnergyMicrojoules
  uint64_t system_clock_ns;
  uint16_t average_graphics_mhz;
  uint16_t average_soc_mhz;
  uint16_t average_memory_mhz;
  uint16_t average_video_mhz[4];
  uint16_t graphics_mhz;
  uint16_t soc_mhz;
  uint16_t memory_mhz;
  uint16_t video_mhz[4];
  uint32_t throttle_status;
  uint16_t fan_speed;
  uint16_t pcie_lanes;
  uint16_t pcie_speed;  // in 0.1 GT/s
  uint32_t graphics_activity_total;
  uint32_t memory_activity_total;
  uint16_t hbm_temperatures[4];
  // ROCm 5's struct ends here.
  uint64_t firmware_timestamp;  // in 10 ns
  uint16_t voltages[3];
  uint64_t independent_throttle_status;
  uint16_t current_watts;
  uint16_t video_activity[4];
  uint32_t clock_lock_status;
  uint16_t xgmi_lanes;
  uint16_t xgmi_gigabits;  // per second and lane
  uint64_t pcie_counters[5];
  uint64_t xgmi_counters[16];
  uint16_t xcd_mhz[8];
  uint16_t other_mhz[12];
  uint16_t jpeg_activity[32];
  uint32_t pcie_naks[2];
};

inline constexpr float kEnergyMicrojoules = 15.3F;

// The size of the whole struct in these releases of ROCm.
inline constexpr size_t kMetricsSize5 = offsetof(GpuMetrics, firmware_timestamp);
inline constexpr size_t kMetricsSize60 = sizeof(GpuMetrics);
inline constexpr size_t kMetricsSize63 = 1832;
inline constexpr size_t kMetricsSize64 = 2368;
inline constexpr size_t kMetricsSize70 = 4544;

// Debian's header is of ROCm 5, so tests cannot compare the later layouts with it.
static_assert(kMetricsSize5 == 96 && kMetricsSize60 == 424 && offsetof(GpuMetrics, xcd_mhz) == 312);
static_assert(sizeof(PcieBandwidth) == 416 && offsetof(PcieBandwidth, lanes) == 280);
static_assert(sizeof(DeviceIdentifiers) == 72);

}  // namespace quotarig::rsmi
