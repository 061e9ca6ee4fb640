// The types of amd_smi's ABI. A struct whose layout has changed is suffixed with the first library
// version that has that layout:
//
//   library  24.5  24.6  24.7  25   26
//   ROCm     6.1   6.2   6.3   6.4  7
//
// The first word that amdsmi_get_lib_version writes is 24, 25 or 26.
#pragma once

#include "abi/rsmi_types.h"

namespace quotarig::amdsmi {

enum class Status : uint32_t {
  kSuccess,
  kInvalidArguments,
  kNotSupported,
  kNotYetImplemented,
  kDrmError = 6,
  kApiFailed = 7,
  kPermission = 10,
  kFileError = 14,
  kOutOfResources = 15,
  kInitError = 18,
  kBusy = 30,
  kNotFound = 31,
  kNotInitialized = 32,
  kDriverNotLoaded = 34,
  kNoData = 40,
  kInsufficientSize = 41,
  kUnexpectedData = 43,
  kUnknownError = 0xFFFFFFFF,
};

using Socket = void*;     // one package
using Processor = void*;  // one GPU, or one partition of it

inline constexpr uint64_t kInitGpus = 2;
inline constexpr uint32_t kUuidSize = 38;

enum class ProcessorType : uint32_t { kUnknown, kGpu };
enum class SlotType : uint32_t { kPcie, kOam };
// For LinkMetrics and amdsmi_get_link_topology_nearest. From version 26 the values are those of
// rsmi::LinkType.
enum class LinkType24 : uint32_t { kInternal, kXgmi, kPcie };

using rsmi::ClockType;
using rsmi::MemoryType;

struct Bdf {
  uint64_t function : 3;
  uint64_t device : 5;
  uint64_t bus : 8;
  uint64_t domain : 48;
};

struct Version24 {
  uint32_t year;
  uint32_t major;
  uint32_t minor;
  uint32_t release;
  const char* build;
};
using Version26 = rsmi::Version;

struct VramUsage {
  uint32_t total_mib;
  uint32_t used_mib;
  uint32_t reserved[2];
};

struct VramInfo24 {
  uint32_t type;
  uint32_t vendor;
  uint64_t size_mib;
  // The struct of 24.5 ends here.
  uint32_t bus_bits;
  uint64_t gigabytes;  // per second
  uint64_t reserved[4];
};
struct VramInfo26 {
  uint32_t type;
  char vendor[256];
  uint64_t size_mib;
  uint32_t bus_bits;
  uint64_t gigabytes;
  uint64_t reserved[37];
};

template <size_t kText, size_t kReserved>
struct ProcessEntry {
  char name[kText];
  uint32_t pid;  // host PID
  uint64_t bytes;
  uint64_t engine_ns[8];
  uint64_t gtt_bytes;
  uint64_t cpu_bytes;
  uint64_t vram_bytes;
  uint64_t reserved_for_memory[5];
  char container[kText];
  uint32_t busy_cus;  // reserved in 24
  uint32_t reserved[kReserved];
};
using ProcessEntry24 = ProcessEntry<32, 3>;
using ProcessEntry25 = ProcessEntry<256, 11>;

template <size_t kName, size_t kVendor, size_t kSerial, size_t kReserved>
struct AsicInfo {
  char name[kName];
  uint32_t vendor_id;
  char vendor[kVendor];
  uint32_t subsystem_vendor_id;
  uint64_t device_id;
  uint32_t revision;
  char serial[kSerial];
  uint32_t oam_id;
  uint32_t cus;           // reserved before 24.7, as is the next
  uint64_t gfx_version;   // 942, or 0x942 from 25
  uint32_t subsystem_id;  // reserved before 26
  uint32_t reserved[kReserved];
};
using AsicInfo245 = AsicInfo<64, 64, 32, 13>;
using AsicInfo246 = AsicInfo<256, 64, 32, 13>;
using AsicInfo247 = AsicInfo<256, 64, 32, 15>;
using AsicInfo25 = AsicInfo<256, 256, 256, 21>;

template <size_t kModel, size_t kSerial, size_t kName, size_t kManufacturer, size_t kReserved>
struct BoardInfo {
  char model[kModel];
  char serial[kSerial];
  char fru_id[kSerial];
  char name[kName];
  char manufacturer[kManufacturer];
  uint64_t reserved[kReserved];
};
using BoardInfo245 = BoardInfo<32, 32, 128, 32, 16>;
using BoardInfo246 = BoardInfo<256, 32, 256, 64, 16>;
using BoardInfo25 = BoardInfo<256, 256, 256, 256, 32>;
using BoardInfo26 = BoardInfo<256, 256, 256, 256, 64>;

template <size_t kText>
struct DriverInfo {
  char version[kText];
  char date[kText];
  char name[kText];
};
using DriverInfo24 = DriverInfo<64>;
using DriverInfo25 = DriverInfo<256>;

template <size_t kName, size_t kDate, size_t kVersion, size_t kReserved>
struct VbiosInfo {
  char name[kName];
  char date[kDate];
  char part_number[kName];
  char version[kVersion];
  uint64_t reserved[kReserved];
};
using VbiosInfo24 = VbiosInfo<64, 32, 32, 8>;
using VbiosInfo25 = VbiosInfo<256, 32, 256, 32>;
using VbiosInfo26 = VbiosInfo<256, 256, 256, 68>;

struct ActivityCounter247 {
  rsmi::ActivityCounter coarse;
  uint64_t fine[4];
  uint16_t fine_count;
};

// In watts. Values that the GPU does not measure are 0xFFFF.
struct PowerInfo24 {
  uint32_t current;
  uint32_t average;
  uint32_t voltages[3];
  uint32_t limit;
  uint32_t reserved[11];
};
template <typename Voltage, size_t kReserved>
struct PowerInfo {
  uint64_t socket;
  uint32_t current;
  uint32_t average;
  Voltage voltages[3];
  uint32_t limit;
  Voltage reserved[kReserved];
};
using PowerInfo25 = PowerInfo<uint32_t, 2>;
using PowerInfo26 = PowerInfo<uint64_t, 18>;

// In microwatts.
struct PowerCapInfo {
  uint64_t cap;
  uint64_t default_cap;
  uint64_t dpm_cap;
  uint64_t min;
  uint64_t max;
  uint64_t reserved[3];
};

// In percent.
struct EngineUsage {
  uint32_t graphics;
  uint32_t memory;
  uint32_t multimedia;
  uint32_t reserved[13];
};

struct ClockInfo {
  uint32_t mhz;
  uint32_t min_mhz;
  uint32_t max_mhz;
  uint32_t reserved[5];
};

struct PcieInfo {
  uint16_t max_lanes;
  uint32_t max_megatransfers;
  uint32_t generation;
  SlotType slot;
  uint32_t max_generation;
  uint64_t reserved_for_static[9];
  uint16_t lanes;
  uint32_t megatransfers;  // per second
  uint32_t megabits_in_use;
  uint64_t error_counts[5];
  uint32_t recoveries_at_other_end;
  uint64_t reserved[44];
};

struct XgmiInfo {
  uint8_t lanes;
  uint64_t hive_id;
  uint64_t node_id;
  uint32_t index;
  uint32_t reserved[9];
};

struct KfdInfo {
  uint64_t gpu_id;
  uint32_t node;
  uint32_t partition;
  uint32_t reserved[12];
};

// The start of amdsmi_accelerator_partition_profile_t, of which the rest lists resources.
struct PartitionProfile {
  uint32_t mode;  // SPX, DPX, TPX, QPX and CPX, from 1
  uint32_t partitions;
  uint32_t memory_modes;  // NPS1, 2, 4 and 8, as those bits
  uint32_t index;
  uint32_t resource_count;
};

struct EnumerationInfo {
  uint32_t render_minor;
  uint32_t card;
  uint32_t hsa_id;
  uint32_t hip_id;
  char hip_uuid[256];
};

inline constexpr uint32_t kDataCache = 2;
inline constexpr uint32_t kSimdCache = 16;

struct CacheInfo {
  uint32_t count;
  struct Cache {
    uint32_t properties;
    uint32_t size_kib;
    uint32_t level;
    uint32_t cus_sharing;
    uint32_t instances;
    uint32_t reserved[3];
  } caches[10];
  uint32_t reserved[15];
};

struct ErrorCount {
  uint64_t correctable;
  uint64_t uncorrectable;
  uint64_t deferred;
  uint64_t reserved[5];
};

struct PeerCapability {
  uint8_t coherent;
  uint8_t atomics_32;
  uint8_t atomics_64;
  uint8_t dma;
  uint8_t both_ways;
};

struct LinkMetrics {
  uint32_t count;
  struct Link {
    Bdf peer;
    uint32_t lane_gigabits;  // per second, as is the next
    uint32_t gigabits;
    uint32_t type;
    uint64_t read_kib;
    uint64_t written_kib;
    uint64_t reserved[2];
  } links[64];
  uint64_t reserved[7];
};

struct Nearest {
  uint32_t count;
  Processor processors[32];
  uint64_t reserved[15];
};

// No supported distribution packages amdsmi.h, so the layouts are checked against these sizes and
// offsets, taken from each release's headers and generated Python wrappers.
static_assert(sizeof(AsicInfo245) == 256 && offsetof(AsicInfo245, device_id) == 136);
static_assert(sizeof(AsicInfo246) == 448 && offsetof(AsicInfo246, device_id) == 328);
static_assert(sizeof(AsicInfo247) == 456 && offsetof(AsicInfo247, gfx_version) == 384);
static_assert(sizeof(AsicInfo25) == 896 && offsetof(AsicInfo25, device_id) == 520);
static_assert(sizeof(ProcessEntry24) == 224 && offsetof(ProcessEntry24, vram_bytes) == 128);
static_assert(sizeof(ProcessEntry25) == 704 && offsetof(ProcessEntry25, busy_cus) == 656);
static_assert(sizeof(PowerInfo24) == 68 && sizeof(PowerInfo25) == 40 && sizeof(PowerInfo26) == 192);
static_assert(sizeof(VramInfo24) == 64 && sizeof(VramInfo26) == 584);
static_assert(sizeof(BoardInfo245) == 384 && sizeof(BoardInfo246) == 768);
static_assert(sizeof(BoardInfo25) == 1536 && sizeof(BoardInfo26) == 1792);
static_assert(sizeof(VbiosInfo24) == 256 && sizeof(VbiosInfo25) == 1056);
static_assert(sizeof(VbiosInfo26) == 1568 && sizeof(ActivityCounter247) == 56);
static_assert(sizeof(PcieInfo) == 512 && offsetof(PcieInfo, megatransfers) == 100);
static_assert(sizeof(EngineUsage) == 64 && sizeof(XgmiInfo) == 64 && sizeof(KfdInfo) == 64);
static_assert(sizeof(CacheInfo) == 384 && sizeof(LinkMetrics) == 3648 && sizeof(Nearest) == 384);
static_assert(sizeof(ClockInfo) == 32 && sizeof(ErrorCount) == 64 && sizeof(Bdf) == 8);

}  // namespace quotarig::amdsmi
