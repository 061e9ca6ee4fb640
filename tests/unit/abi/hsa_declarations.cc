// Compiles only if our HSA declarations agree with AMD's headers.
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>

#include "abi/hsa.h"
#include "same_abi.h"

namespace quotarig {

#define SAME_HSA_SIGNATURE(name, ...) \
  static_assert(kHasSameLayout<hsa::fn::name, decltype(::name)>, #name);
QUOTARIG_HSA_FUNCTIONS(SAME_HSA_SIGNATURE)

SAME(hsa::Status::kSuccess, HSA_STATUS_SUCCESS);
SAME(hsa::Status::kInfoBreak, HSA_STATUS_INFO_BREAK);
SAME(hsa::Status::kCuMaskReduced, HSA_STATUS_CU_MASK_REDUCED);
SAME(hsa::Status::kError, HSA_STATUS_ERROR);
SAME(hsa::Status::kInvalidMemoryPool, HSA_STATUS_ERROR_INVALID_MEMORY_POOL);
SAME(hsa::Status::kInvalidArgument, HSA_STATUS_ERROR_INVALID_ARGUMENT);
SAME(hsa::Status::kInvalidQueueCreation, HSA_STATUS_ERROR_INVALID_QUEUE_CREATION);
SAME(hsa::Status::kInvalidAllocation, HSA_STATUS_ERROR_INVALID_ALLOCATION);
SAME(hsa::Status::kInvalidAgent, HSA_STATUS_ERROR_INVALID_AGENT);
SAME(hsa::Status::kInvalidRegion, HSA_STATUS_ERROR_INVALID_REGION);
SAME(hsa::Status::kInvalidSignal, HSA_STATUS_ERROR_INVALID_SIGNAL);
SAME(hsa::Status::kInvalidQueue, HSA_STATUS_ERROR_INVALID_QUEUE);
SAME(hsa::Status::kOutOfResources, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
SAME(hsa::Status::kInvalidPacketFormat, HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
SAME(hsa::Status::kNotInitialized, HSA_STATUS_ERROR_NOT_INITIALIZED);
SAME(hsa::Status::kIncompatibleArguments, HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
SAME(hsa::Status::kInvalidIsa, HSA_STATUS_ERROR_INVALID_ISA);
SAME(hsa::Status::kInvalidCodeObject, HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
SAME(hsa::Status::kInvalidExecutable, HSA_STATUS_ERROR_INVALID_EXECUTABLE);
SAME(hsa::Status::kFrozenExecutable, HSA_STATUS_ERROR_FROZEN_EXECUTABLE);
SAME(hsa::Status::kInvalidSymbolName, HSA_STATUS_ERROR_INVALID_SYMBOL_NAME);
SAME(hsa::Status::kInvalidExecutableSymbol, HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL);
SAME(hsa::Status::kInvalidFile, HSA_STATUS_ERROR_INVALID_FILE);
SAME(hsa::Status::kInvalidCodeObjectReader, HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER);
SAME(hsa::SystemInfo::kVersionMajor, HSA_SYSTEM_INFO_VERSION_MAJOR);
SAME(hsa::SystemInfo::kVersionMinor, HSA_SYSTEM_INFO_VERSION_MINOR);
SAME(hsa::SystemInfo::kTimestamp, HSA_SYSTEM_INFO_TIMESTAMP);
SAME(hsa::SystemInfo::kTimestampFrequency, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY);
SAME(hsa::SystemInfo::kSignalMaxWait, HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT);
SAME(hsa::SystemInfo::kEndianness, HSA_SYSTEM_INFO_ENDIANNESS);
SAME(hsa::SystemInfo::kMachineModel, HSA_SYSTEM_INFO_MACHINE_MODEL);
SAME(hsa::SystemInfo::kExtensions, HSA_SYSTEM_INFO_EXTENSIONS);
SAME(hsa::SystemInfo::kSvmSupported, HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED);
SAME(hsa::SystemInfo::kSvmAccessibleByDefault, HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT);
SAME(hsa::DeviceType::kCpu, HSA_DEVICE_TYPE_CPU);
SAME(hsa::DeviceType::kGpu, HSA_DEVICE_TYPE_GPU);
SAME(hsa::AgentInfo::kName, HSA_AGENT_INFO_NAME);
SAME(hsa::AgentInfo::kVendorName, HSA_AGENT_INFO_VENDOR_NAME);
SAME(hsa::AgentInfo::kFeature, HSA_AGENT_INFO_FEATURE);
SAME(hsa::AgentInfo::kMachineModel, HSA_AGENT_INFO_MACHINE_MODEL);
SAME(hsa::AgentInfo::kProfile, HSA_AGENT_INFO_PROFILE);
SAME(hsa::AgentInfo::kDefaultFloatRoundingMode, HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE);
SAME(hsa::AgentInfo::kWavefrontSize, HSA_AGENT_INFO_WAVEFRONT_SIZE);
SAME(hsa::AgentInfo::kWorkgroupMaxDim, HSA_AGENT_INFO_WORKGROUP_MAX_DIM);
SAME(hsa::AgentInfo::kWorkgroupMaxSize, HSA_AGENT_INFO_WORKGROUP_MAX_SIZE);
SAME(hsa::AgentInfo::kGridMaxDim, HSA_AGENT_INFO_GRID_MAX_DIM);
SAME(hsa::AgentInfo::kGridMaxSize, HSA_AGENT_INFO_GRID_MAX_SIZE);
SAME(hsa::AgentInfo::kFbarrierMaxSize, HSA_AGENT_INFO_FBARRIER_MAX_SIZE);
SAME(hsa::AgentInfo::kQueuesMax, HSA_AGENT_INFO_QUEUES_MAX);
SAME(hsa::AgentInfo::kQueueMinSize, HSA_AGENT_INFO_QUEUE_MIN_SIZE);
SAME(hsa::AgentInfo::kQueueMaxSize, HSA_AGENT_INFO_QUEUE_MAX_SIZE);
SAME(hsa::AgentInfo::kQueueType, HSA_AGENT_INFO_QUEUE_TYPE);
SAME(hsa::AgentInfo::kNode, HSA_AGENT_INFO_NODE);
SAME(hsa::AgentInfo::kDevice, HSA_AGENT_INFO_DEVICE);
SAME(hsa::AgentInfo::kCacheSize, HSA_AGENT_INFO_CACHE_SIZE);
SAME(hsa::AgentInfo::kIsa, HSA_AGENT_INFO_ISA);
SAME(hsa::AgentInfo::kExtensions, HSA_AGENT_INFO_EXTENSIONS);
SAME(hsa::AgentInfo::kVersionMajor, HSA_AGENT_INFO_VERSION_MAJOR);
SAME(hsa::AgentInfo::kVersionMinor, HSA_AGENT_INFO_VERSION_MINOR);
SAME(hsa::AgentInfo::kBaseProfileDefaultFloatRoundingModes,
     HSA_AGENT_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES);
SAME(hsa::AgentInfo::kFastF16Operation, HSA_AGENT_INFO_FAST_F16_OPERATION);
SAME(hsa::AgentInfo::kChipId, HSA_AMD_AGENT_INFO_CHIP_ID);
SAME(hsa::AgentInfo::kCachelineSize, HSA_AMD_AGENT_INFO_CACHELINE_SIZE);
SAME(hsa::AgentInfo::kComputeUnitCount, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
SAME(hsa::AgentInfo::kMaxClockFrequency, HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY);
SAME(hsa::AgentInfo::kDriverNodeId, HSA_AMD_AGENT_INFO_DRIVER_NODE_ID);
SAME(hsa::AgentInfo::kMaxAddressWatchPoints, HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS);
SAME(hsa::AgentInfo::kBdfid, HSA_AMD_AGENT_INFO_BDFID);
SAME(hsa::AgentInfo::kMemoryWidth, HSA_AMD_AGENT_INFO_MEMORY_WIDTH);
SAME(hsa::AgentInfo::kMemoryMaxFrequency, HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY);
SAME(hsa::AgentInfo::kProductName, HSA_AMD_AGENT_INFO_PRODUCT_NAME);
SAME(hsa::AgentInfo::kMaxWavesPerCu, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU);
SAME(hsa::AgentInfo::kNumSimdsPerCu, HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU);
SAME(hsa::AgentInfo::kNumShaderEngines, HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES);
SAME(hsa::AgentInfo::kNumShaderArraysPerSe, HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE);
SAME(hsa::AgentInfo::kHdpFlush, HSA_AMD_AGENT_INFO_HDP_FLUSH);
SAME(hsa::AgentInfo::kDomain, HSA_AMD_AGENT_INFO_DOMAIN);
SAME(hsa::AgentInfo::kCooperativeQueues, HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES);
SAME(hsa::AgentInfo::kUuid, HSA_AMD_AGENT_INFO_UUID);
SAME(hsa::AgentInfo::kAsicRevision, HSA_AMD_AGENT_INFO_ASIC_REVISION);
SAME(hsa::AgentInfo::kSvmDirectHostAccess, HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS);
SAME(hsa::AgentInfo::kCooperativeComputeUnitCount,
     HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT);
SAME(hsa::IsaInfo::kNameLength, HSA_ISA_INFO_NAME_LENGTH);
SAME(hsa::IsaInfo::kName, HSA_ISA_INFO_NAME);
SAME(hsa::IsaInfo::kMachineModels, HSA_ISA_INFO_MACHINE_MODELS);
SAME(hsa::IsaInfo::kProfiles, HSA_ISA_INFO_PROFILES);
SAME(hsa::IsaInfo::kDefaultFloatRoundingModes, HSA_ISA_INFO_DEFAULT_FLOAT_ROUNDING_MODES);
SAME(hsa::IsaInfo::kBaseProfileDefaultFloatRoundingModes,
     HSA_ISA_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES);
SAME(hsa::IsaInfo::kFastF16Operation, HSA_ISA_INFO_FAST_F16_OPERATION);
SAME(hsa::IsaInfo::kWorkgroupMaxDim, HSA_ISA_INFO_WORKGROUP_MAX_DIM);
SAME(hsa::IsaInfo::kWorkgroupMaxSize, HSA_ISA_INFO_WORKGROUP_MAX_SIZE);
SAME(hsa::IsaInfo::kGridMaxDim, HSA_ISA_INFO_GRID_MAX_DIM);
SAME(hsa::IsaInfo::kGridMaxSize, HSA_ISA_INFO_GRID_MAX_SIZE);
SAME(hsa::IsaInfo::kFbarrierMaxSize, HSA_ISA_INFO_FBARRIER_MAX_SIZE);
SAME(hsa::Segment::kGlobal, HSA_AMD_SEGMENT_GLOBAL);
SAME(hsa::Segment::kGroup, HSA_AMD_SEGMENT_GROUP);
SAME(hsa::PoolInfo::kSegment, HSA_AMD_MEMORY_POOL_INFO_SEGMENT);
SAME(hsa::PoolInfo::kGlobalFlags, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS);
SAME(hsa::PoolInfo::kSize, HSA_AMD_MEMORY_POOL_INFO_SIZE);
SAME(hsa::PoolInfo::kRuntimeAllocAllowed, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED);
SAME(hsa::PoolInfo::kRuntimeAllocGranule, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE);
SAME(hsa::PoolInfo::kRuntimeAllocAlignment, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT);
SAME(hsa::PoolInfo::kAccessibleByAll, HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL);
SAME(hsa::PoolInfo::kAllocMaxSize, HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE);
SAME(hsa::RegionInfo::kSegment, HSA_REGION_INFO_SEGMENT);
SAME(hsa::RegionInfo::kGlobalFlags, HSA_REGION_INFO_GLOBAL_FLAGS);
SAME(hsa::RegionInfo::kSize, HSA_REGION_INFO_SIZE);
SAME(hsa::RegionInfo::kAllocMaxSize, HSA_REGION_INFO_ALLOC_MAX_SIZE);
SAME(hsa::RegionInfo::kRuntimeAllocAllowed, HSA_REGION_INFO_RUNTIME_ALLOC_ALLOWED);
SAME(hsa::RegionInfo::kRuntimeAllocGranule, HSA_REGION_INFO_RUNTIME_ALLOC_GRANULE);
SAME(hsa::RegionInfo::kRuntimeAllocAlignment, HSA_REGION_INFO_RUNTIME_ALLOC_ALIGNMENT);
SAME(hsa::RegionInfo::kHostAccessible, HSA_AMD_REGION_INFO_HOST_ACCESSIBLE);
SAME(hsa::AgentPoolInfo::kAccess, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS);
SAME(hsa::AgentPoolInfo::kNumLinkHops, HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS);
SAME(hsa::AgentPoolInfo::kLinkInfo, HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO);
SAME(hsa::PoolAccess::kNeverAllowed, HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED);
SAME(hsa::PoolAccess::kAllowedByDefault, HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT);
SAME(hsa::PoolAccess::kDisallowedByDefault, HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT);
SAME(hsa::LinkType::kPcie, HSA_AMD_LINK_INFO_TYPE_PCIE);
SAME(hsa::LinkType::kXgmi, HSA_AMD_LINK_INFO_TYPE_XGMI);
SAME(hsa::PointerType::kUnknown, HSA_EXT_POINTER_TYPE_UNKNOWN);
SAME(hsa::PointerType::kHsa, HSA_EXT_POINTER_TYPE_HSA);
SAME(hsa::PointerType::kLocked, HSA_EXT_POINTER_TYPE_LOCKED);
SAME(hsa::Condition::kEq, HSA_SIGNAL_CONDITION_EQ);
SAME(hsa::Condition::kNe, HSA_SIGNAL_CONDITION_NE);
SAME(hsa::Condition::kLt, HSA_SIGNAL_CONDITION_LT);
SAME(hsa::Condition::kGte, HSA_SIGNAL_CONDITION_GTE);
SAME(hsa::WaitState::kBlocked, HSA_WAIT_STATE_BLOCKED);
SAME(hsa::WaitState::kActive, HSA_WAIT_STATE_ACTIVE);
SAME(hsa::QueueType::kMulti, HSA_QUEUE_TYPE_MULTI);
SAME(hsa::QueueType::kSingle, HSA_QUEUE_TYPE_SINGLE);
SAME(hsa::QueueType::kCooperative, HSA_QUEUE_TYPE_COOPERATIVE);
SAME(hsa::QueuePriority::kLow, HSA_AMD_QUEUE_PRIORITY_LOW);
SAME(hsa::QueuePriority::kNormal, HSA_AMD_QUEUE_PRIORITY_NORMAL);
SAME(hsa::QueuePriority::kHigh, HSA_AMD_QUEUE_PRIORITY_HIGH);
SAME(hsa::PacketType::kVendorSpecific, HSA_PACKET_TYPE_VENDOR_SPECIFIC);
SAME(hsa::PacketType::kInvalid, HSA_PACKET_TYPE_INVALID);
SAME(hsa::PacketType::kKernelDispatch, HSA_PACKET_TYPE_KERNEL_DISPATCH);
SAME(hsa::PacketType::kBarrierAnd, HSA_PACKET_TYPE_BARRIER_AND);
SAME(hsa::PacketType::kBarrierOr, HSA_PACKET_TYPE_BARRIER_OR);
SAME(hsa::Profile::kBase, HSA_PROFILE_BASE);
SAME(hsa::Profile::kFull, HSA_PROFILE_FULL);
SAME(hsa::RoundingMode::kDefault, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT);
SAME(hsa::RoundingMode::kNear, HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR);
SAME(hsa::SymbolKind::kKernel, HSA_SYMBOL_KIND_KERNEL);
SAME(hsa::SymbolInfo::kType, HSA_EXECUTABLE_SYMBOL_INFO_TYPE);
SAME(hsa::SymbolInfo::kNameLength, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH);
SAME(hsa::SymbolInfo::kName, HSA_EXECUTABLE_SYMBOL_INFO_NAME);
SAME(hsa::SymbolInfo::kKernelKernargSegmentSize,
     HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE);
SAME(hsa::SymbolInfo::kKernelKernargSegmentAlignment,
     HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT);
SAME(hsa::SymbolInfo::kKernelGroupSegmentSize,
     HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE);
SAME(hsa::SymbolInfo::kKernelPrivateSegmentSize,
     HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE);
SAME(hsa::SymbolInfo::kKernelDynamicCallstack, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK);
SAME(hsa::SymbolInfo::kAgent, HSA_EXECUTABLE_SYMBOL_INFO_AGENT);
SAME(hsa::SymbolInfo::kKernelObject, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
SAME(hsa::Segment::kGlobal, HSA_REGION_SEGMENT_GLOBAL);
SAME(hsa::Segment::kGroup, HSA_REGION_SEGMENT_GROUP);
SAME(hsa::kKernargFlag, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
SAME(hsa::kFineGrainedFlag, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED);
SAME(hsa::kCoarseGrainedFlag, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
SAME(hsa::kKernelDispatchFeature, HSA_QUEUE_FEATURE_KERNEL_DISPATCH);
SAME(hsa::kHeaderBarrierBit, 1 << HSA_PACKET_HEADER_BARRIER);
SAME(hsa::kHeaderSystemFences,
     HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
         HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE);
SAME(hsa::kPacketSize, sizeof(hsa_kernel_dispatch_packet_t));
SAME(hsa::BarrierValuePacket::kFormat, HSA_AMD_PACKET_TYPE_BARRIER_VALUE);

static_assert(sizeof(hsa::LinkInfo) == sizeof(hsa_amd_memory_pool_link_info_t));
SAME_FIELD(hsa::LinkInfo, min_latency, hsa_amd_memory_pool_link_info_t, min_latency);
SAME_FIELD(hsa::LinkInfo, max_latency, hsa_amd_memory_pool_link_info_t, max_latency);
SAME_FIELD(hsa::LinkInfo, min_bandwidth, hsa_amd_memory_pool_link_info_t, min_bandwidth);
SAME_FIELD(hsa::LinkInfo, max_bandwidth, hsa_amd_memory_pool_link_info_t, max_bandwidth);
SAME_FIELD(hsa::LinkInfo, atomic_support_32bit, hsa_amd_memory_pool_link_info_t,
           atomic_support_32bit);
SAME_FIELD(hsa::LinkInfo, atomic_support_64bit, hsa_amd_memory_pool_link_info_t,
           atomic_support_64bit);
SAME_FIELD(hsa::LinkInfo, coherent_support, hsa_amd_memory_pool_link_info_t, coherent_support);
SAME_FIELD(hsa::LinkInfo, link_type, hsa_amd_memory_pool_link_info_t, link_type);
SAME_FIELD(hsa::LinkInfo, numa_distance, hsa_amd_memory_pool_link_info_t, numa_distance);

static_assert(sizeof(hsa::PointerInfo) == sizeof(hsa_amd_pointer_info_t));
SAME_FIELD(hsa::PointerInfo, size, hsa_amd_pointer_info_t, size);
SAME_FIELD(hsa::PointerInfo, type, hsa_amd_pointer_info_t, type);
SAME_FIELD(hsa::PointerInfo, agentBaseAddress, hsa_amd_pointer_info_t, agentBaseAddress);
SAME_FIELD(hsa::PointerInfo, hostBaseAddress, hsa_amd_pointer_info_t, hostBaseAddress);
SAME_FIELD(hsa::PointerInfo, sizeInBytes, hsa_amd_pointer_info_t, sizeInBytes);
SAME_FIELD(hsa::PointerInfo, userData, hsa_amd_pointer_info_t, userData);
SAME_FIELD(hsa::PointerInfo, agentOwner, hsa_amd_pointer_info_t, agentOwner);
SAME_FIELD(hsa::PointerInfo, global_flags, hsa_amd_pointer_info_t, global_flags);

static_assert(sizeof(hsa::ProfilingTime) == sizeof(hsa_amd_profiling_dispatch_time_t));
SAME_FIELD(hsa::ProfilingTime, start, hsa_amd_profiling_dispatch_time_t, start);
SAME_FIELD(hsa::ProfilingTime, end, hsa_amd_profiling_dispatch_time_t, end);

static_assert(sizeof(hsa::Queue) == sizeof(hsa_queue_t));
SAME_FIELD(hsa::Queue, type, hsa_queue_t, type);
SAME_FIELD(hsa::Queue, features, hsa_queue_t, features);
SAME_FIELD(hsa::Queue, base_address, hsa_queue_t, base_address);
SAME_FIELD(hsa::Queue, doorbell_signal, hsa_queue_t, doorbell_signal);
SAME_FIELD(hsa::Queue, size, hsa_queue_t, size);
SAME_FIELD(hsa::Queue, id, hsa_queue_t, id);

static_assert(sizeof(hsa::DispatchPacket) == sizeof(hsa_kernel_dispatch_packet_t));
SAME_FIELD(hsa::DispatchPacket, header, hsa_kernel_dispatch_packet_t, header);
SAME_FIELD(hsa::DispatchPacket, setup, hsa_kernel_dispatch_packet_t, setup);
SAME_FIELD(hsa::DispatchPacket, workgroup_size[0], hsa_kernel_dispatch_packet_t, workgroup_size_x);
SAME_FIELD(hsa::DispatchPacket, workgroup_size[2], hsa_kernel_dispatch_packet_t, workgroup_size_z);
SAME_FIELD(hsa::DispatchPacket, grid_size[0], hsa_kernel_dispatch_packet_t, grid_size_x);
SAME_FIELD(hsa::DispatchPacket, grid_size[2], hsa_kernel_dispatch_packet_t, grid_size_z);
SAME_FIELD(hsa::DispatchPacket, private_segment_size, hsa_kernel_dispatch_packet_t,
           private_segment_size);
SAME_FIELD(hsa::DispatchPacket, group_segment_size, hsa_kernel_dispatch_packet_t,
           group_segment_size);
SAME_FIELD(hsa::DispatchPacket, kernel_object, hsa_kernel_dispatch_packet_t, kernel_object);
SAME_FIELD(hsa::DispatchPacket, kernarg_address, hsa_kernel_dispatch_packet_t, kernarg_address);
SAME_FIELD(hsa::DispatchPacket, completion_signal, hsa_kernel_dispatch_packet_t, completion_signal);

static_assert(sizeof(hsa::BarrierPacket) == sizeof(hsa_barrier_and_packet_t));
SAME_FIELD(hsa::BarrierPacket, header, hsa_barrier_and_packet_t, header);
SAME_FIELD(hsa::BarrierPacket, dep_signal, hsa_barrier_and_packet_t, dep_signal);
SAME_FIELD(hsa::BarrierPacket, completion_signal, hsa_barrier_and_packet_t, completion_signal);

static_assert(sizeof(hsa::BarrierValuePacket) == sizeof(hsa_amd_barrier_value_packet_t));
SAME_FIELD(hsa::BarrierValuePacket, header, hsa_amd_barrier_value_packet_t, header.header);
SAME_FIELD(hsa::BarrierValuePacket, format, hsa_amd_barrier_value_packet_t, header.AmdFormat);
SAME_FIELD(hsa::BarrierValuePacket, signal, hsa_amd_barrier_value_packet_t, signal);
SAME_FIELD(hsa::BarrierValuePacket, value, hsa_amd_barrier_value_packet_t, value);
SAME_FIELD(hsa::BarrierValuePacket, mask, hsa_amd_barrier_value_packet_t, mask);
SAME_FIELD(hsa::BarrierValuePacket, cond, hsa_amd_barrier_value_packet_t, cond);
SAME_FIELD(hsa::BarrierValuePacket, completion_signal, hsa_amd_barrier_value_packet_t,
           completion_signal);

}  // namespace quotarig
