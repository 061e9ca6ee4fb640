// Compiles only if our HIP declarations agree with AMD's headers.
// Hides the C++ templates that overload some of the functions.
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include "abi/hip.h"
#include "same_abi.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace quotarig {

#define SAME_HIP_SIGNATURE(name, ...) \
  static_assert(kHasSameLayout<hip::fn::name, decltype(::name)>, #name);
QUOTARIG_HIP_FUNCTIONS(SAME_HIP_SIGNATURE)

#define SAME_STATUS(name, code) \
  SAME(hip::FindStatusByName("hip" #name).value_or(hip::Status{-1}), hip##name);
QUOTARIG_HIP_STATUSES(SAME_STATUS)
QUOTARIG_HIP_STATUS_ALIASES(SAME_STATUS)
static_assert(hip::LookupStatusName(hip::Status{2}) == "hipErrorOutOfMemory", "not its alias");
static_assert(hip::LookupStatusName(hip::Status{10}).empty() && !hip::FindStatusByName("hipError"));

#define SAME_ATTRIBUTE(name, value) SAME(hip::DeviceAttribute::k##name, hipDeviceAttribute##name);
QUOTARIG_HIP_DEVICE_ATTRIBUTES(SAME_ATTRIBUTE)

SAME(hip::kStreamNonBlocking, hipStreamNonBlocking);
SAME(hip::kEventBlockingSync, hipEventBlockingSync);
SAME(hip::kEventDisableTiming, hipEventDisableTiming);
SAME(hip::kEventInterprocess, hipEventInterprocess);
SAME(hip::kEventReleaseToDevice, hipEventReleaseToDevice);
SAME(hip::kEventReleaseToSystem, hipEventReleaseToSystem);
SAME(hip::kHostMallocCoherent, hipHostMallocCoherent);
SAME(hip::kHostMallocNonCoherent, hipHostMallocNonCoherent);
SAME(hip::kDeviceMallocFinegrained, hipDeviceMallocFinegrained);
SAME(hip::kMallocSignalMemory, hipMallocSignalMemory);
SAME(hip::kMemAttachGlobal, hipMemAttachGlobal);
SAME(hip::kMemAttachHost, hipMemAttachHost);
SAME(hip::CopyKind::kHostToHost, hipMemcpyHostToHost);
SAME(hip::CopyKind::kHostToDevice, hipMemcpyHostToDevice);
SAME(hip::CopyKind::kDeviceToHost, hipMemcpyDeviceToHost);
SAME(hip::CopyKind::kDeviceToDevice, hipMemcpyDeviceToDevice);
SAME(hip::CopyKind::kDefault, hipMemcpyDefault);

static_assert(sizeof(hip::Dim3) == sizeof(dim3));
SAME_FIELD(hip::Dim3, x, dim3, x);
SAME_FIELD(hip::Dim3, y, dim3, y);
SAME_FIELD(hip::Dim3, z, dim3, z);

static_assert(sizeof(hip::Extent) == sizeof(hipExtent));
SAME_FIELD(hip::Extent, width, hipExtent, width);
SAME_FIELD(hip::Extent, height, hipExtent, height);
SAME_FIELD(hip::Extent, depth, hipExtent, depth);

static_assert(sizeof(hip::PitchedPointer) == sizeof(hipPitchedPtr));
SAME_FIELD(hip::PitchedPointer, ptr, hipPitchedPtr, ptr);
SAME_FIELD(hip::PitchedPointer, pitch, hipPitchedPtr, pitch);
SAME_FIELD(hip::PitchedPointer, xsize, hipPitchedPtr, xsize);
SAME_FIELD(hip::PitchedPointer, ysize, hipPitchedPtr, ysize);

static_assert(sizeof(hip::Uuid) == sizeof(hipUUID));
SAME_FIELD(hip::Uuid, bytes, hipUUID, bytes);

static_assert(sizeof(hip::ChannelFormat) == sizeof(hipChannelFormatDesc));
SAME_FIELD(hip::ChannelFormat, x, hipChannelFormatDesc, x);
SAME_FIELD(hip::ChannelFormat, y, hipChannelFormatDesc, y);
SAME_FIELD(hip::ChannelFormat, z, hipChannelFormatDesc, z);
SAME_FIELD(hip::ChannelFormat, w, hipChannelFormatDesc, w);
SAME_FIELD(hip::ChannelFormat, kind, hipChannelFormatDesc, f);

static_assert(sizeof(hip::PointerAttributes) == sizeof(hipPointerAttribute_t));
SAME_FIELD(hip::PointerAttributes, type, hipPointerAttribute_t, memoryType);
SAME_FIELD(hip::PointerAttributes, device, hipPointerAttribute_t, device);
SAME_FIELD(hip::PointerAttributes, devicePointer, hipPointerAttribute_t, devicePointer);
SAME_FIELD(hip::PointerAttributes, hostPointer, hipPointerAttribute_t, hostPointer);
SAME_FIELD(hip::PointerAttributes, isManaged, hipPointerAttribute_t, isManaged);
SAME_FIELD(hip::PointerAttributes, allocationFlags, hipPointerAttribute_t, allocationFlags);

#define SAME_PROPERTY(field) SAME_FIELD(hip::DevicePropertiesR0000, field, hipDeviceProp_t, field)
static_assert(sizeof(hip::DevicePropertiesR0000) == sizeof(hipDeviceProp_t));
SAME_PROPERTY(name);
SAME_PROPERTY(totalGlobalMem);
SAME_PROPERTY(sharedMemPerBlock);
SAME_PROPERTY(regsPerBlock);
SAME_PROPERTY(warpSize);
SAME_PROPERTY(maxThreadsPerBlock);
SAME_PROPERTY(maxThreadsDim);
SAME_PROPERTY(maxGridSize);
SAME_PROPERTY(clockRate);
SAME_PROPERTY(memoryClockRate);
SAME_PROPERTY(memoryBusWidth);
SAME_PROPERTY(totalConstMem);
SAME_PROPERTY(major);
SAME_PROPERTY(minor);
SAME_PROPERTY(multiProcessorCount);
SAME_PROPERTY(l2CacheSize);
SAME_PROPERTY(maxThreadsPerMultiProcessor);
SAME_PROPERTY(computeMode);
SAME_PROPERTY(clockInstructionRate);
SAME_PROPERTY(arch);
SAME_PROPERTY(concurrentKernels);
SAME_PROPERTY(pciDomainID);
SAME_PROPERTY(pciBusID);
SAME_PROPERTY(pciDeviceID);
SAME_PROPERTY(maxSharedMemoryPerMultiProcessor);
SAME_PROPERTY(isMultiGpuBoard);
SAME_PROPERTY(canMapHostMemory);
SAME_PROPERTY(gcnArch);
SAME_PROPERTY(gcnArchName);
SAME_PROPERTY(integrated);
SAME_PROPERTY(cooperativeLaunch);
SAME_PROPERTY(cooperativeMultiDeviceLaunch);
SAME_PROPERTY(maxTexture1DLinear);
SAME_PROPERTY(maxTexture1D);
SAME_PROPERTY(maxTexture2D);
SAME_PROPERTY(maxTexture3D);
SAME_PROPERTY(hdpMemFlushCntl);
SAME_PROPERTY(hdpRegFlushCntl);
SAME_PROPERTY(memPitch);
SAME_PROPERTY(textureAlignment);
SAME_PROPERTY(texturePitchAlignment);
SAME_PROPERTY(kernelExecTimeoutEnabled);
SAME_PROPERTY(ECCEnabled);
SAME_PROPERTY(tccDriver);
SAME_PROPERTY(isLargeBar);
SAME_PROPERTY(asicRevision);
SAME_PROPERTY(managedMemory);
SAME_PROPERTY(directManagedMemAccessFromHost);
SAME_PROPERTY(concurrentManagedAccess);
SAME_PROPERTY(pageableMemoryAccess);
SAME_PROPERTY(pageableMemoryAccessUsesHostPageTables);

// AMD gives these as pointers, which no constant expression can compare.
TEST(HipDeclarations, PointerConstantsAgree) {
  const auto number = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
  EXPECT_EQ(hip::kStreamPerThread, number(hipStreamPerThread));
  EXPECT_EQ(hip::kLaunchParamBufferPointer, number(HIP_LAUNCH_PARAM_BUFFER_POINTER));
  EXPECT_EQ(hip::kLaunchParamBufferSize, number(HIP_LAUNCH_PARAM_BUFFER_SIZE));
  EXPECT_EQ(hip::kLaunchParamEnd, number(HIP_LAUNCH_PARAM_END));
}

}  // namespace quotarig
