// Compiles only if the HSA declarations that tests/unit/abi leaves out agree with ROCm 6.3's
// headers.
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>

#include "abi/hsa_extensions.h"
#include "same_abi.h"

namespace quotarig {

#define SAME_HSA_SIGNATURE(name, ...) \
  static_assert(kHasSameLayout<hsa::fn::name, decltype(::name)>, #name);
QUOTARIG_HSA_LATER_FUNCTIONS(SAME_HSA_SIGNATURE)
QUOTARIG_HSA_IMAGE_FUNCTIONS(SAME_HSA_SIGNATURE)
QUOTARIG_HSA_LOADER_FUNCTIONS(SAME_HSA_SIGNATURE)

#define SAME_IMAGE_ENTRY(name, ...) SAME_FIELD(hsa::ImageTable, name, hsa_ext_images_1_pfn_t, name);
#define SAME_LOADER_ENTRY(name, ...) \
  SAME_FIELD(hsa::LoaderTable, name, hsa_ven_amd_loader_1_03_pfn_t, name);
QUOTARIG_HSA_IMAGE_FUNCTIONS(SAME_IMAGE_ENTRY)
QUOTARIG_HSA_LOADER_FUNCTIONS(SAME_LOADER_ENTRY)

SAME(hsa::Status::kMemoryFault, HSA_STATUS_ERROR_MEMORY_FAULT);
SAME(hsa::Status::kResourceFree, HSA_STATUS_ERROR_RESOURCE_FREE);
SAME(hsa::Status::kVariableAlreadyDefined, HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED);
SAME(hsa::Status::kVariableUndefined, HSA_STATUS_ERROR_VARIABLE_UNDEFINED);
SAME(hsa::Status::kException, HSA_STATUS_ERROR_EXCEPTION);
SAME(hsa::Status::kInvalidIsaName, HSA_STATUS_ERROR_INVALID_ISA_NAME);
SAME(hsa::Status::kInvalidCache, HSA_STATUS_ERROR_INVALID_CACHE);
SAME(hsa::Status::kInvalidWavefront, HSA_STATUS_ERROR_INVALID_WAVEFRONT);
SAME(hsa::Status::kImageFormatUnsupported, HSA_EXT_STATUS_ERROR_IMAGE_FORMAT_UNSUPPORTED);
SAME(hsa::Status::kImageSizeUnsupported, HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED);
SAME(hsa::Status::kImagePitchUnsupported, HSA_EXT_STATUS_ERROR_IMAGE_PITCH_UNSUPPORTED);
SAME(hsa::Extension::kImages, HSA_EXTENSION_IMAGES);
SAME(hsa::Extension::kAmdProfiler, HSA_EXTENSION_AMD_PROFILER);
SAME(hsa::Extension::kAmdLoader, HSA_EXTENSION_AMD_LOADER);
SAME(hsa::WavefrontInfo::kSize, HSA_WAVEFRONT_INFO_SIZE);
SAME(hsa::Coherency::kNoncoherent, HSA_AMD_COHERENCY_TYPE_NONCOHERENT);
SAME(hsa::LinkType::kQpi, HSA_AMD_LINK_INFO_TYPE_QPI);
SAME(hsa::PointerType::kGraphics, HSA_EXT_POINTER_TYPE_GRAPHICS);
SAME(hsa::PointerType::kIpc, HSA_EXT_POINTER_TYPE_IPC);
SAME(hsa::Permission::kNone, HSA_ACCESS_PERMISSION_NONE);
SAME(hsa::Permission::kRead, HSA_ACCESS_PERMISSION_RO);
SAME(hsa::Permission::kWrite, HSA_ACCESS_PERMISSION_WO);
SAME(hsa::Permission::kReadWrite, HSA_ACCESS_PERMISSION_RW);
SAME(hsa::CopyDirection::kHostToHost, hsaHostToHost);
SAME(hsa::CopyDirection::kHostToDevice, hsaHostToDevice);
SAME(hsa::CopyDirection::kDeviceToHost, hsaDeviceToHost);
SAME(hsa::CopyDirection::kDeviceToDevice, hsaDeviceToDevice);
SAME(hsa::SystemEventType::kMemoryFault, HSA_AMD_GPU_MEMORY_FAULT_EVENT);
SAME(hsa::SystemEventType::kHardwareException, HSA_AMD_GPU_HW_EXCEPTION_EVENT);
SAME(hsa::MemoryFault::kDramEcc, HSA_AMD_MEMORY_FAULT_DRAMECC);
SAME(hsa::MemoryFault::kImprecise, HSA_AMD_MEMORY_FAULT_IMPRECISE);
SAME(hsa::HardwareException::kOtherReset, HSA_AMD_HW_EXCEPTION_RESET_TYPE_OTHER);
SAME(hsa::HardwareException::kGpuHang, HSA_AMD_HW_EXCEPTION_CAUSE_GPU_HANG);
SAME(hsa::SymbolKind::kVariable, HSA_SYMBOL_KIND_VARIABLE);
SAME(hsa::Geometry::k3d, HSA_EXT_IMAGE_GEOMETRY_3D);
SAME(hsa::Geometry::k1dArray, HSA_EXT_IMAGE_GEOMETRY_1DA);
SAME(hsa::Geometry::k1dBuffer, HSA_EXT_IMAGE_GEOMETRY_1DB);
SAME(hsa::Geometry::k2dArrayDepth, HSA_EXT_IMAGE_GEOMETRY_2DADEPTH);
SAME(hsa::ImageLayout::kLinear, HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR);
SAME(hsa::kFirstImageAttribute, HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS);
SAME(hsa::kExtendedScopeFlag, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED);
SAME(hsa::kPinnedMemory, MEMORY_TYPE_PINNED);
SAME(hsa::SystemInfo::kMwaitxEnabled, HSA_AMD_SYSTEM_INFO_MWAITX_ENABLED);
SAME(hsa::SystemInfo::kDmabufSupported, HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED);
SAME(hsa::SystemInfo::kVirtualMemApiSupported, HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED);
SAME(hsa::SystemInfo::kXnackEnabled, HSA_AMD_SYSTEM_INFO_XNACK_ENABLED);
SAME(hsa::SystemInfo::kExtVersionMajor, HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR);
SAME(hsa::SystemInfo::kExtVersionMinor, HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR);
SAME(hsa::AgentInfo::kMemoryAvail, HSA_AMD_AGENT_INFO_MEMORY_AVAIL);
SAME(hsa::AgentInfo::kTimestampFrequency, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY);
SAME(hsa::AgentInfo::kAsicFamilyId, HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID);
SAME(hsa::AgentInfo::kUcodeVersion, HSA_AMD_AGENT_INFO_UCODE_VERSION);
SAME(hsa::AgentInfo::kSdmaUcodeVersion, HSA_AMD_AGENT_INFO_SDMA_UCODE_VERSION);
SAME(hsa::AgentInfo::kNumSdmaEng, HSA_AMD_AGENT_INFO_NUM_SDMA_ENG);
SAME(hsa::AgentInfo::kNumSdmaXgmiEng, HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG);
SAME(hsa::AgentInfo::kIommuSupport, HSA_AMD_AGENT_INFO_IOMMU_SUPPORT);
SAME(hsa::AgentInfo::kNumXcc, HSA_AMD_AGENT_INFO_NUM_XCC);
SAME(hsa::AgentInfo::kDriverUid, HSA_AMD_AGENT_INFO_DRIVER_UID);
SAME(hsa::AgentInfo::kNearestCpu, HSA_AMD_AGENT_INFO_NEAREST_CPU);
SAME(hsa::AgentInfo::kMemoryProperties, HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES);
SAME(hsa::AgentInfo::kAqlExtensions, HSA_AMD_AGENT_INFO_AQL_EXTENSIONS);
SAME(hsa::CacheInfo::kNameLength, HSA_CACHE_INFO_NAME_LENGTH);
SAME(hsa::CacheInfo::kName, HSA_CACHE_INFO_NAME);
SAME(hsa::CacheInfo::kLevel, HSA_CACHE_INFO_LEVEL);
SAME(hsa::CacheInfo::kSize, HSA_CACHE_INFO_SIZE);
SAME(hsa::PoolInfo::kLocation, HSA_AMD_MEMORY_POOL_INFO_LOCATION);
SAME(hsa::PoolInfo::kRuntimeAllocRecGranule, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE);
SAME(hsa::RegionInfo::kBusWidth, HSA_AMD_REGION_INFO_BUS_WIDTH);
SAME(hsa::RegionInfo::kMaxClockFrequency, HSA_AMD_REGION_INFO_MAX_CLOCK_FREQUENCY);
SAME(hsa::QueueInfo::kAgent, HSA_AMD_QUEUE_INFO_AGENT);
SAME(hsa::QueueInfo::kDoorbellId, HSA_AMD_QUEUE_INFO_DOORBELL_ID);
SAME(hsa::ExecutableInfo::kProfile, HSA_EXECUTABLE_INFO_PROFILE);
SAME(hsa::ExecutableInfo::kState, HSA_EXECUTABLE_INFO_STATE);
SAME(hsa::ExecutableInfo::kDefaultFloatRoundingMode,
     HSA_EXECUTABLE_INFO_DEFAULT_FLOAT_ROUNDING_MODE);
SAME(hsa::SymbolInfo::kLinkage, HSA_EXECUTABLE_SYMBOL_INFO_LINKAGE);
SAME(hsa::SymbolInfo::kVariableAllocation, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ALLOCATION);
SAME(hsa::SymbolInfo::kVariableSegment, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SEGMENT);
SAME(hsa::SymbolInfo::kVariableAlignment, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ALIGNMENT);
SAME(hsa::SymbolInfo::kVariableSize, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE);
SAME(hsa::SymbolInfo::kVariableIsConst, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST);
SAME(hsa::SymbolInfo::kIsDefinition, HSA_EXECUTABLE_SYMBOL_INFO_IS_DEFINITION);
SAME(hsa::SymbolInfo::kVariableAddress, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS);

SAME_FIELD(hsa::PitchedPointer, pitch, hsa_pitched_ptr_t, pitch);
SAME_FIELD(hsa::PitchedPointer, slice, hsa_pitched_ptr_t, slice);
SAME_FIELD(hsa::MemoryAccess, agent_handle, hsa_amd_memory_access_desc_t, agent_handle);
SAME_FIELD(hsa::SystemEvent, memory_fault.virtual_address, hsa_amd_event_t,
           memory_fault.virtual_address);
SAME_FIELD(hsa::SystemEvent, memory_fault.fault_reason_mask, hsa_amd_event_t,
           memory_fault.fault_reason_mask);
SAME_FIELD(hsa::SystemEvent, hw_exception.reset_type, hsa_amd_event_t, hw_exception.reset_type);
SAME_FIELD(hsa::SystemEvent, hw_exception.reset_cause, hsa_amd_event_t, hw_exception.reset_cause);
SAME_FIELD(hsa::ImageDescriptor, width, hsa_ext_image_descriptor_t, width);
SAME_FIELD(hsa::ImageDescriptor, height, hsa_ext_image_descriptor_t, height);
SAME_FIELD(hsa::ImageDescriptor, depth, hsa_ext_image_descriptor_t, depth);
SAME_FIELD(hsa::ImageDescriptor, array_size, hsa_ext_image_descriptor_t, array_size);
SAME_FIELD(hsa::ImageDescriptor, format.channel_order, hsa_ext_image_descriptor_t,
           format.channel_order);
SAME_FIELD(hsa::ImageDataInfo, alignment, hsa_ext_image_data_info_t, alignment);
SAME_FIELD(hsa::ImageRegion, range, hsa_ext_image_region_t, range);

}  // namespace quotarig
