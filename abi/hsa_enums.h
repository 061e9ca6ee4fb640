// The HSA enumerations that this project uses. None is complete: callers may pass other values.
#pragma once

#include <cstdint>

namespace quotarig::hsa {

// hsa_status_t
enum class Status : uint32_t {
  kSuccess = 0,
  kInfoBreak = 1,
  kCuMaskReduced = 44,
  kError = 0x1000,
  kInvalidMemoryPool = 40,
  kMemoryFault = 43,
  kInvalidArgument = 0x1001,
  kInvalidQueueCreation = 0x1002,
  kInvalidAllocation = 0x1003,
  kInvalidAgent = 0x1004,
  kInvalidRegion = 0x1005,
  kInvalidSignal = 0x1006,
  kInvalidQueue = 0x1007,
  kOutOfResources = 0x1008,
  kInvalidPacketFormat = 0x1009,
  kResourceFree = 0x100A,
  kNotInitialized = 0x100B,
  kIncompatibleArguments = 0x100D,
  kInvalidIsa = 0x100F,
  kInvalidCodeObject = 0x1010,
  kInvalidExecutable = 0x1011,
  kFrozenExecutable = 0x1012,
  kInvalidSymbolName = 0x1013,
  kVariableAlreadyDefined = 0x1014,
  kVariableUndefined = 0x1015,
  kException = 0x1016,
  kInvalidIsaName = 0x1017,
  kInvalidExecutableSymbol = 0x1019,
  kInvalidFile = 0x1020,
  kInvalidCodeObjectReader = 0x1021,
  kInvalidCache = 0x1022,
  kInvalidWavefront = 0x1023,
  kImageFormatUnsupported = 0x3000,
  kImageSizeUnsupported = 0x3001,
  kImagePitchUnsupported = 0x3002,
};

// hsa_system_info_t
enum class SystemInfo : uint32_t {
  kVersionMajor = 0,
  kVersionMinor = 1,
  kTimestamp = 2,
  kTimestampFrequency = 3,
  kSignalMaxWait = 4,
  kEndianness = 5,
  kMachineModel = 6,
  kExtensions = 7,
  kSvmSupported = 0x201,
  kSvmAccessibleByDefault = 0x202,
  // Later than ROCm 5.2:
  kMwaitxEnabled = 0x203,
  kDmabufSupported = 0x204,
  kVirtualMemApiSupported = 0x205,
  kXnackEnabled = 0x206,
  kExtVersionMajor = 0x207,
  kExtVersionMinor = 0x208,
};

// hsa_extension_t
enum class Extension : uint16_t { kImages = 1, kAmdProfiler = 0x200, kAmdLoader = 0x201 };

// hsa_device_type_t
enum class DeviceType : uint32_t { kCpu = 0, kGpu = 1 };

// hsa_agent_info_t and hsa_amd_agent_info_t
enum class AgentInfo : uint32_t {
  kName = 0,
  kVendorName = 1,
  kFeature = 2,
  kMachineModel = 3,
  kProfile = 4,
  kDefaultFloatRoundingMode = 5,
  kWavefrontSize = 6,
  kWorkgroupMaxDim = 7,
  kWorkgroupMaxSize = 8,
  kGridMaxDim = 9,
  kGridMaxSize = 10,
  kFbarrierMaxSize = 11,
  kQueuesMax = 12,
  kQueueMinSize = 13,
  kQueueMaxSize = 14,
  kQueueType = 15,
  kNode = 16,
  kDevice = 17,
  kCacheSize = 18,
  kIsa = 19,
  kExtensions = 20,
  kVersionMajor = 21,
  kVersionMinor = 22,
  kBaseProfileDefaultFloatRoundingModes = 23,
  kFastF16Operation = 24,
  kChipId = 0xA000,
  kCachelineSize = 0xA001,
  kComputeUnitCount = 0xA002,
  kMaxClockFrequency = 0xA003,
  kDriverNodeId = 0xA004,
  kMaxAddressWatchPoints = 0xA005,
  kBdfid = 0xA006,
  kMemoryWidth = 0xA007,
  kMemoryMaxFrequency = 0xA008,
  kProductName = 0xA009,
  kMaxWavesPerCu = 0xA00A,
  kNumSimdsPerCu = 0xA00B,
  kNumShaderEngines = 0xA00C,
  kNumShaderArraysPerSe = 0xA00D,
  kHdpFlush = 0xA00E,
  kDomain = 0xA00F,
  kCooperativeQueues = 0xA010,
  kUuid = 0xA011,
  kAsicRevision = 0xA012,
  kSvmDirectHostAccess = 0xA013,
  kCooperativeComputeUnitCount = 0xA014,
  // Later than ROCm 5.2:
  kMemoryAvail = 0xA015,
  kTimestampFrequency = 0xA016,
  kAsicFamilyId = 0xA107,
  kUcodeVersion = 0xA108,
  kSdmaUcodeVersion = 0xA109,
  kNumSdmaEng = 0xA10A,
  kNumSdmaXgmiEng = 0xA10B,
  kIommuSupport = 0xA110,
  kNumXcc = 0xA111,
  kDriverUid = 0xA112,
  kNearestCpu = 0xA113,
  kMemoryProperties = 0xA114,
  kAqlExtensions = 0xA115,
};

// hsa_cache_info_t
enum class CacheInfo : uint32_t { kNameLength = 0, kName = 1, kLevel = 2, kSize = 3 };

// hsa_wavefront_info_t
enum class WavefrontInfo : uint32_t { kSize = 0 };

// hsa_amd_coherency_type_t
enum class Coherency : uint32_t { kCoherent = 0, kNoncoherent = 1 };

// hsa_isa_info_t
enum class IsaInfo : uint32_t {
  kNameLength = 0,
  kName = 1,
  kMachineModels = 5,
  kProfiles = 6,
  kDefaultFloatRoundingModes = 7,
  kBaseProfileDefaultFloatRoundingModes = 8,
  kFastF16Operation = 9,
  kWorkgroupMaxDim = 12,
  kWorkgroupMaxSize = 13,
  kGridMaxDim = 14,
  kGridMaxSize = 16,
  kFbarrierMaxSize = 17,
};

// hsa_amd_segment_t and hsa_region_segment_t
enum class Segment : uint32_t { kGlobal = 0, kGroup = 3 };

// hsa_amd_memory_pool_info_t
enum class PoolInfo : uint32_t {
  kSegment = 0,
  kGlobalFlags = 1,
  kSize = 2,
  kRuntimeAllocAllowed = 5,
  kRuntimeAllocGranule = 6,
  kRuntimeAllocAlignment = 7,
  kAccessibleByAll = 15,
  kAllocMaxSize = 16,
  // Later than ROCm 5.2:
  kLocation = 17,
  kRuntimeAllocRecGranule = 18,
};

// hsa_region_info_t and hsa_amd_region_info_t
enum class RegionInfo : uint32_t {
  kSegment = 0,
  kGlobalFlags = 1,
  kSize = 2,
  kAllocMaxSize = 4,
  kRuntimeAllocAllowed = 5,
  kRuntimeAllocGranule = 6,
  kRuntimeAllocAlignment = 7,
  kHostAccessible = 0xA000,
  kBusWidth = 0xA002,
  kMaxClockFrequency = 0xA003,
};

// hsa_amd_agent_memory_pool_info_t
enum class AgentPoolInfo : uint32_t { kAccess = 0, kNumLinkHops = 1, kLinkInfo = 2 };

// hsa_amd_memory_pool_access_t
enum class PoolAccess : uint32_t {
  kNeverAllowed = 0,
  kAllowedByDefault = 1,
  kDisallowedByDefault = 2
};

// hsa_amd_link_info_type_t
enum class LinkType : uint32_t { kQpi = 1, kPcie = 2, kXgmi = 4 };

// hsa_amd_pointer_type_t
enum class PointerType : uint32_t { kUnknown = 0, kHsa = 1, kLocked = 2, kGraphics = 3, kIpc = 4 };

// hsa_access_permission_t
enum class Permission : uint32_t { kNone = 0, kRead = 1, kWrite = 2, kReadWrite = 3 };

// hsa_amd_copy_direction_t
enum class CopyDirection : uint32_t {
  kHostToHost = 0,
  kHostToDevice = 1,
  kDeviceToHost = 2,
  kDeviceToDevice = 3,
};

// hsa_amd_event_type_t. The second is later than ROCm 5.2.
enum class SystemEventType : uint32_t { kMemoryFault = 0, kHardwareException = 1 };

// hsa_signal_condition_t
enum class Condition : uint32_t { kEq = 0, kNe = 1, kLt = 2, kGte = 3 };

// hsa_wait_state_t
enum class WaitState : uint32_t { kBlocked = 0, kActive = 1 };

// hsa_queue_type_t
enum class QueueType : uint32_t { kMulti = 0, kSingle = 1, kCooperative = 2 };

// hsa_amd_queue_priority_t
enum class QueuePriority : uint32_t { kLow = 0, kNormal = 1, kHigh = 2 };

// hsa_queue_info_attribute_t, later than ROCm 5.2
enum class QueueInfo : uint32_t { kAgent = 0, kDoorbellId = 1 };

// hsa_packet_type_t
enum class PacketType : uint32_t {
  kVendorSpecific = 0,
  kInvalid = 1,
  kKernelDispatch = 2,
  kBarrierAnd = 3,
  kBarrierOr = 5,
};

// hsa_profile_t
enum class Profile : uint32_t { kBase = 0, kFull = 1 };

// hsa_default_float_rounding_mode_t
enum class RoundingMode : uint32_t { kDefault = 0, kNear = 2 };

// hsa_executable_info_t
enum class ExecutableInfo : uint32_t { kProfile = 1, kState = 2, kDefaultFloatRoundingMode = 3 };

// hsa_symbol_kind_t
enum class SymbolKind : uint32_t { kVariable = 0, kKernel = 1 };

// hsa_executable_symbol_info_t
enum class SymbolInfo : uint32_t {
  kType = 0,
  kNameLength = 1,
  kName = 2,
  kLinkage = 5,
  kVariableAllocation = 6,
  kVariableSegment = 7,
  kVariableAlignment = 8,
  kVariableSize = 9,
  kVariableIsConst = 10,
  kKernelKernargSegmentSize = 11,
  kKernelKernargSegmentAlignment = 12,
  kKernelGroupSegmentSize = 13,
  kKernelPrivateSegmentSize = 14,
  kKernelDynamicCallstack = 15,
  kIsDefinition = 17,
  kAgent = 20,
  kVariableAddress = 21,
  kKernelObject = 22,
};

}  // namespace quotarig::hsa
