// Compiles only if the HIP memory, launch and graph types in abi/ match AMD's headers. Types newer
// than those headers are checked by running the conformance suite on AMD's library.
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>

#include "abi/hip.h"
#include "same_abi.h"

// NOLINTBEGIN(bugprone-sizeof-expression): some fields are pointers
namespace quotarig {

SAME(hip::MemoryType5::kHost, hipMemoryTypeHost);
SAME(hip::MemoryType5::kDevice, hipMemoryTypeDevice);
SAME(hip::MemoryType5::kArray, hipMemoryTypeArray);
SAME(hip::MemoryType5::kUnified, hipMemoryTypeUnified);

SAME(hip::PointerAttribute::kContext, HIP_POINTER_ATTRIBUTE_CONTEXT);
SAME(hip::PointerAttribute::kMemoryType, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE);
SAME(hip::PointerAttribute::kDevicePointer, HIP_POINTER_ATTRIBUTE_DEVICE_POINTER);
SAME(hip::PointerAttribute::kHostPointer, HIP_POINTER_ATTRIBUTE_HOST_POINTER);
SAME(hip::PointerAttribute::kSyncMemops, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS);
SAME(hip::PointerAttribute::kBufferId, HIP_POINTER_ATTRIBUTE_BUFFER_ID);
SAME(hip::PointerAttribute::kIsManaged, HIP_POINTER_ATTRIBUTE_IS_MANAGED);
SAME(hip::PointerAttribute::kDeviceOrdinal, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME(hip::PointerAttribute::kRangeStartAddr, HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR);
SAME(hip::PointerAttribute::kRangeSize, HIP_POINTER_ATTRIBUTE_RANGE_SIZE);
SAME(hip::PointerAttribute::kMapped, HIP_POINTER_ATTRIBUTE_MAPPED);
SAME(hip::PointerAttribute::kAccessFlags, HIP_POINTER_ATTRIBUTE_ACCESS_FLAGS);
SAME(hip::PointerAttribute::kMempoolHandle, HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE);

SAME(hip::MemoryAdvice::kSetReadMostly, hipMemAdviseSetReadMostly);
SAME(hip::MemoryAdvice::kUnsetReadMostly, hipMemAdviseUnsetReadMostly);
SAME(hip::MemoryAdvice::kSetPreferredLocation, hipMemAdviseSetPreferredLocation);
SAME(hip::MemoryAdvice::kUnsetPreferredLocation, hipMemAdviseUnsetPreferredLocation);
SAME(hip::MemoryAdvice::kSetAccessedBy, hipMemAdviseSetAccessedBy);
SAME(hip::MemoryAdvice::kUnsetAccessedBy, hipMemAdviseUnsetAccessedBy);
SAME(hip::MemoryAdvice::kSetCoarseGrain, hipMemAdviseSetCoarseGrain);
SAME(hip::MemoryAdvice::kUnsetCoarseGrain, hipMemAdviseUnsetCoarseGrain);

SAME(hip::RangeAttribute::kReadMostly, hipMemRangeAttributeReadMostly);
SAME(hip::RangeAttribute::kPreferredLocation, hipMemRangeAttributePreferredLocation);
SAME(hip::RangeAttribute::kAccessedBy, hipMemRangeAttributeAccessedBy);
SAME(hip::RangeAttribute::kLastPrefetchLocation, hipMemRangeAttributeLastPrefetchLocation);
SAME(hip::RangeAttribute::kCoherencyMode, hipMemRangeAttributeCoherencyMode);

SAME(hip::PoolAttribute::kReuseFollowEventDependencies, hipMemPoolReuseFollowEventDependencies);
SAME(hip::PoolAttribute::kReuseAllowOpportunistic, hipMemPoolReuseAllowOpportunistic);
SAME(hip::PoolAttribute::kReuseAllowInternalDependencies, hipMemPoolReuseAllowInternalDependencies);
SAME(hip::PoolAttribute::kReleaseThreshold, hipMemPoolAttrReleaseThreshold);
SAME(hip::PoolAttribute::kReservedMemCurrent, hipMemPoolAttrReservedMemCurrent);
SAME(hip::PoolAttribute::kReservedMemHigh, hipMemPoolAttrReservedMemHigh);
SAME(hip::PoolAttribute::kUsedMemCurrent, hipMemPoolAttrUsedMemCurrent);
SAME(hip::PoolAttribute::kUsedMemHigh, hipMemPoolAttrUsedMemHigh);

SAME(hip::kMemLocationDevice, hipMemLocationTypeDevice);
SAME(hip::kMemAllocationPinned, hipMemAllocationTypePinned);
SAME(hip::kMemHandlePosixFileDescriptor, hipMemHandleTypePosixFileDescriptor);
SAME(hip::kMemAccessReadWrite, hipMemAccessFlagsProtReadWrite);
SAME(hip::kChannelSigned, hipChannelFormatKindSigned);
SAME(hip::kChannelUnsigned, hipChannelFormatKindUnsigned);
SAME(hip::kChannelFloat, hipChannelFormatKindFloat);
SAME(hip::kSetCaptureDependencies, hipStreamSetCaptureDependencies);
SAME(hip::kInstantiateAutoFreeOnLaunch, hipGraphInstantiateFlagAutoFreeOnLaunch);
SAME(hip::kArrayLayered, hipArrayLayered);
SAME(hip::kArraySurfaceLoadStore, hipArraySurfaceLoadStore);
SAME(hip::kArrayTextureGather, hipArrayTextureGather);
SAME(hip::kMemAttachSingle, hipMemAttachSingle);
SAME(hip::kCpuDeviceId, hipCpuDeviceId);
SAME(hip::kInvalidDeviceId, hipInvalidDeviceId);

SAME(hip::ArrayFormat::kUnsigned8, HIP_AD_FORMAT_UNSIGNED_INT8);
SAME(hip::ArrayFormat::kUnsigned16, HIP_AD_FORMAT_UNSIGNED_INT16);
SAME(hip::ArrayFormat::kUnsigned32, HIP_AD_FORMAT_UNSIGNED_INT32);
SAME(hip::ArrayFormat::kSigned8, HIP_AD_FORMAT_SIGNED_INT8);
SAME(hip::ArrayFormat::kSigned16, HIP_AD_FORMAT_SIGNED_INT16);
SAME(hip::ArrayFormat::kSigned32, HIP_AD_FORMAT_SIGNED_INT32);
SAME(hip::ArrayFormat::kHalf, HIP_AD_FORMAT_HALF);
SAME(hip::ArrayFormat::kFloat, HIP_AD_FORMAT_FLOAT);

SAME(hip::Limit::kPrintfFifoSize, hipLimitPrintfFifoSize);
SAME(hip::Limit::kMallocHeapSize, hipLimitMallocHeapSize);
SAME(hip::ValueWait::kGte, hipStreamWaitValueGte);
SAME(hip::ValueWait::kEq, hipStreamWaitValueEq);
SAME(hip::ValueWait::kAnd, hipStreamWaitValueAnd);
SAME(hip::ValueWait::kNor, hipStreamWaitValueNor);
SAME(hip::PeerAttribute::kPerformanceRank, hipDevP2PAttrPerformanceRank);
SAME(hip::PeerAttribute::kAccess, hipDevP2PAttrAccessSupported);
SAME(hip::PeerAttribute::kNativeAtomics, hipDevP2PAttrNativeAtomicSupported);
SAME(hip::PeerAttribute::kArrayAccess, hipDevP2PAttrHipArrayAccessSupported);

SAME(hip::FunctionAttribute::kMaxThreadsPerBlock, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
SAME(hip::FunctionAttribute::kSharedSizeBytes, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
SAME(hip::FunctionAttribute::kConstSizeBytes, HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES);
SAME(hip::FunctionAttribute::kLocalSizeBytes, HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
SAME(hip::FunctionAttribute::kNumRegs, HIP_FUNC_ATTRIBUTE_NUM_REGS);
SAME(hip::FunctionAttribute::kPtxVersion, HIP_FUNC_ATTRIBUTE_PTX_VERSION);
SAME(hip::FunctionAttribute::kBinaryVersion, HIP_FUNC_ATTRIBUTE_BINARY_VERSION);
SAME(hip::FunctionAttribute::kCacheModeCa, HIP_FUNC_ATTRIBUTE_CACHE_MODE_CA);
SAME(hip::FunctionAttribute::kMaxDynamicSharedSizeBytes,
     HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME(hip::FunctionAttribute::kPreferredSharedMemoryCarveout,
     HIP_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
SAME(hip::FunctionAttribute::kMax, HIP_FUNC_ATTRIBUTE_MAX);
SAME(hip::FunctionAttribute::kMaxDynamicSharedSizeBytes,
     hipFuncAttributeMaxDynamicSharedMemorySize);
SAME(hip::FunctionAttribute::kMax, hipFuncAttributeMax);

SAME(hip::CaptureMode::kGlobal, hipStreamCaptureModeGlobal);
SAME(hip::CaptureMode::kThreadLocal, hipStreamCaptureModeThreadLocal);
SAME(hip::CaptureMode::kRelaxed, hipStreamCaptureModeRelaxed);
SAME(hip::CaptureStatus::kNone, hipStreamCaptureStatusNone);
SAME(hip::CaptureStatus::kActive, hipStreamCaptureStatusActive);
SAME(hip::CaptureStatus::kInvalidated, hipStreamCaptureStatusInvalidated);
SAME(hip::UpdateResult::kTopologyChanged, hipGraphExecUpdateErrorTopologyChanged);
SAME(hip::UpdateResult::kNodeTypeChanged, hipGraphExecUpdateErrorNodeTypeChanged);
SAME(hip::UpdateResult::kParametersChanged, hipGraphExecUpdateErrorParametersChanged);
SAME(hip::UpdateResult::kUnsupportedFunctionChange,
     hipGraphExecUpdateErrorUnsupportedFunctionChange);

// ROCm 5.2 counts these from 1.
SAME(hip::NodeType::kKernel, 0);
SAME(hip::NodeType::kMemcpy, hipGraphNodeTypeMemcpy - hipGraphNodeTypeKernel);
SAME(hip::NodeType::kMemset, hipGraphNodeTypeMemset - hipGraphNodeTypeKernel);
SAME(hip::NodeType::kHost, hipGraphNodeTypeHost - hipGraphNodeTypeKernel);
SAME(hip::NodeType::kGraph, hipGraphNodeTypeGraph - hipGraphNodeTypeKernel);
SAME(hip::NodeType::kEmpty, hipGraphNodeTypeEmpty - hipGraphNodeTypeKernel);
SAME(hip::NodeType::kWaitEvent, hipGraphNodeTypeWaitEvent - hipGraphNodeTypeKernel);
SAME(hip::NodeType::kEventRecord, hipGraphNodeTypeEventRecord - hipGraphNodeTypeKernel);

static_assert(sizeof(hip::MemAccessDesc) == sizeof(hipMemAccessDesc));
SAME_FIELD(hip::MemAccessDesc, location.type, hipMemAccessDesc, location.type);
SAME_FIELD(hip::MemAccessDesc, location.id, hipMemAccessDesc, location.id);
SAME_FIELD(hip::MemAccessDesc, flags, hipMemAccessDesc, flags);

static_assert(sizeof(hip::MemPoolProps) == sizeof(hipMemPoolProps));
SAME_FIELD(hip::MemPoolProps, allocType, hipMemPoolProps, allocType);
SAME_FIELD(hip::MemPoolProps, handleTypes, hipMemPoolProps, handleTypes);
SAME_FIELD(hip::MemPoolProps, location, hipMemPoolProps, location);

using LocalAllocationProp = std::conditional_t<offsetof(hipMemAllocationProp, type) == 0,
                                               hip::MemAllocationProp, hip::MemAllocationProp5>;
static_assert(sizeof(LocalAllocationProp) == sizeof(hipMemAllocationProp));
SAME_FIELD(LocalAllocationProp, location, hipMemAllocationProp, location);
SAME_FIELD(LocalAllocationProp, requestedHandleType, hipMemAllocationProp, requestedHandleType);
SAME_FIELD(LocalAllocationProp, type, hipMemAllocationProp, type);
SAME_FIELD(LocalAllocationProp, win32HandleMetaData, hipMemAllocationProp, win32HandleMetaData);

static_assert(sizeof(hip::Array) == sizeof(hipArray));
SAME_FIELD(hip::Array, data, hipArray, data);
SAME_FIELD(hip::Array, desc, hipArray, desc);
SAME_FIELD(hip::Array, width, hipArray, width);
SAME_FIELD(hip::Array, height, hipArray, height);
SAME_FIELD(hip::Array, depth, hipArray, depth);
SAME_FIELD(hip::Array, Format, hipArray, Format);
SAME_FIELD(hip::Array, NumChannels, hipArray, NumChannels);

static_assert(sizeof(hip::ArrayDescriptor) == sizeof(HIP_ARRAY_DESCRIPTOR));
SAME_FIELD(hip::ArrayDescriptor, Width, HIP_ARRAY_DESCRIPTOR, Width);
SAME_FIELD(hip::ArrayDescriptor, Height, HIP_ARRAY_DESCRIPTOR, Height);
SAME_FIELD(hip::ArrayDescriptor, Format, HIP_ARRAY_DESCRIPTOR, Format);
SAME_FIELD(hip::ArrayDescriptor, NumChannels, HIP_ARRAY_DESCRIPTOR, NumChannels);

static_assert(sizeof(hip::Array3DDescriptor) == sizeof(HIP_ARRAY3D_DESCRIPTOR));
SAME_FIELD(hip::Array3DDescriptor, Width, HIP_ARRAY3D_DESCRIPTOR, Width);
SAME_FIELD(hip::Array3DDescriptor, Height, HIP_ARRAY3D_DESCRIPTOR, Height);
SAME_FIELD(hip::Array3DDescriptor, Depth, HIP_ARRAY3D_DESCRIPTOR, Depth);
SAME_FIELD(hip::Array3DDescriptor, Format, HIP_ARRAY3D_DESCRIPTOR, Format);
SAME_FIELD(hip::Array3DDescriptor, NumChannels, HIP_ARRAY3D_DESCRIPTOR, NumChannels);
SAME_FIELD(hip::Array3DDescriptor, Flags, HIP_ARRAY3D_DESCRIPTOR, Flags);

static_assert(sizeof(hip::Copy3D) == sizeof(hipMemcpy3DParms));
SAME_FIELD(hip::Copy3D, srcArray, hipMemcpy3DParms, srcArray);
SAME_FIELD(hip::Copy3D, srcPos, hipMemcpy3DParms, srcPos);
SAME_FIELD(hip::Copy3D, srcPtr, hipMemcpy3DParms, srcPtr);
SAME_FIELD(hip::Copy3D, dstArray, hipMemcpy3DParms, dstArray);
SAME_FIELD(hip::Copy3D, dstPos, hipMemcpy3DParms, dstPos);
SAME_FIELD(hip::Copy3D, dstPtr, hipMemcpy3DParms, dstPtr);
SAME_FIELD(hip::Copy3D, extent, hipMemcpy3DParms, extent);
SAME_FIELD(hip::Copy3D, kind, hipMemcpy3DParms, kind);

static_assert(sizeof(hip::DriverCopy2D) == sizeof(hip_Memcpy2D));
SAME_FIELD(hip::DriverCopy2D, dst.XInBytes, hip_Memcpy2D, dstXInBytes);
SAME_FIELD(hip::DriverCopy2D, dst.Y, hip_Memcpy2D, dstY);
SAME_FIELD(hip::DriverCopy2D, dst.memoryType, hip_Memcpy2D, dstMemoryType);
SAME_FIELD(hip::DriverCopy2D, dst.host, hip_Memcpy2D, dstHost);
SAME_FIELD(hip::DriverCopy2D, dst.device, hip_Memcpy2D, dstDevice);
SAME_FIELD(hip::DriverCopy2D, dst.array, hip_Memcpy2D, dstArray);
SAME_FIELD(hip::DriverCopy2D, dst.pitch, hip_Memcpy2D, dstPitch);
SAME_FIELD(hip::DriverCopy2D, WidthInBytes, hip_Memcpy2D, WidthInBytes);
SAME_FIELD(hip::DriverCopy2D, Height, hip_Memcpy2D, Height);

static_assert(sizeof(hip::DriverCopy3D5) == sizeof(HIP_MEMCPY3D));
SAME_FIELD(hip::DriverCopy3D5, dst.XInBytes, HIP_MEMCPY3D, dstXInBytes);
SAME_FIELD(hip::DriverCopy3D5, dst.Y, HIP_MEMCPY3D, dstY);
SAME_FIELD(hip::DriverCopy3D5, dst.Z, HIP_MEMCPY3D, dstZ);
SAME_FIELD(hip::DriverCopy3D5, dst.memoryType, HIP_MEMCPY3D, dstMemoryType);
SAME_FIELD(hip::DriverCopy3D5, dst.host, HIP_MEMCPY3D, dstHost);
SAME_FIELD(hip::DriverCopy3D5, dst.device, HIP_MEMCPY3D, dstDevice);
SAME_FIELD(hip::DriverCopy3D5, dst.array, HIP_MEMCPY3D, dstArray);
SAME_FIELD(hip::DriverCopy3D5, dst.pitch, HIP_MEMCPY3D, dstPitch);
SAME_FIELD(hip::DriverCopy3D5, dst.height, HIP_MEMCPY3D, dstHeight);
SAME_FIELD(hip::DriverCopy3D5, WidthInBytes, HIP_MEMCPY3D, WidthInBytes);
SAME_FIELD(hip::DriverCopy3D5, Height, HIP_MEMCPY3D, Height);
SAME_FIELD(hip::DriverCopy3D5, Depth, HIP_MEMCPY3D, Depth);

static_assert(sizeof(hip::FunctionAttributes) == sizeof(hipFuncAttributes));
SAME_FIELD(hip::FunctionAttributes, binaryVersion, hipFuncAttributes, binaryVersion);
SAME_FIELD(hip::FunctionAttributes, localSizeBytes, hipFuncAttributes, localSizeBytes);
SAME_FIELD(hip::FunctionAttributes, maxDynamicSharedSizeBytes, hipFuncAttributes,
           maxDynamicSharedSizeBytes);
SAME_FIELD(hip::FunctionAttributes, maxThreadsPerBlock, hipFuncAttributes, maxThreadsPerBlock);
SAME_FIELD(hip::FunctionAttributes, numRegs, hipFuncAttributes, numRegs);
SAME_FIELD(hip::FunctionAttributes, ptxVersion, hipFuncAttributes, ptxVersion);
SAME_FIELD(hip::FunctionAttributes, sharedSizeBytes, hipFuncAttributes, sharedSizeBytes);

static_assert(sizeof(hip::LaunchParameters) == sizeof(hipLaunchParams));
SAME_FIELD(hip::LaunchParameters, func, hipLaunchParams, func);
SAME_FIELD(hip::LaunchParameters, gridDim, hipLaunchParams, gridDim);
SAME_FIELD(hip::LaunchParameters, blockDim, hipLaunchParams, blockDim);
SAME_FIELD(hip::LaunchParameters, args, hipLaunchParams, args);
SAME_FIELD(hip::LaunchParameters, sharedMem, hipLaunchParams, sharedMem);
SAME_FIELD(hip::LaunchParameters, stream, hipLaunchParams, stream);

static_assert(sizeof(hip::KernelNodeParams) == sizeof(hipKernelNodeParams));
SAME_FIELD(hip::KernelNodeParams, blockDim, hipKernelNodeParams, blockDim);
SAME_FIELD(hip::KernelNodeParams, extra, hipKernelNodeParams, extra);
SAME_FIELD(hip::KernelNodeParams, func, hipKernelNodeParams, func);
SAME_FIELD(hip::KernelNodeParams, gridDim, hipKernelNodeParams, gridDim);
SAME_FIELD(hip::KernelNodeParams, kernelParams, hipKernelNodeParams, kernelParams);
SAME_FIELD(hip::KernelNodeParams, sharedMemBytes, hipKernelNodeParams, sharedMemBytes);

static_assert(sizeof(hip::MemsetParams) == sizeof(hipMemsetParams));
SAME_FIELD(hip::MemsetParams, dst, hipMemsetParams, dst);
SAME_FIELD(hip::MemsetParams, elementSize, hipMemsetParams, elementSize);
SAME_FIELD(hip::MemsetParams, height, hipMemsetParams, height);
SAME_FIELD(hip::MemsetParams, pitch, hipMemsetParams, pitch);
SAME_FIELD(hip::MemsetParams, value, hipMemsetParams, value);
SAME_FIELD(hip::MemsetParams, width, hipMemsetParams, width);

static_assert(sizeof(hip::HostNodeParams) == sizeof(hipHostNodeParams));
SAME_FIELD(hip::HostNodeParams, fn, hipHostNodeParams, fn);
SAME_FIELD(hip::HostNodeParams, userData, hipHostNodeParams, userData);

}  // namespace quotarig
// NOLINTEND(bugprone-sizeof-expression)
