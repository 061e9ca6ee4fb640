// HIP's device attributes and properties. The fields keep AMD's names.
#pragma once

#include <cstddef>
#include <cstdint>

// X(name without "hipDeviceAttribute", value)
#define QUOTARIG_HIP_DEVICE_ATTRIBUTES(X)            \
  X(EccEnabled, 0)                                   \
  X(AccessPolicyMaxWindowSize, 1)                    \
  X(AsyncEngineCount, 2)                             \
  X(CanMapHostMemory, 3)                             \
  X(CanUseHostPointerForRegisteredMem, 4)            \
  X(ClockRate, 5)                                    \
  X(ComputeMode, 6)                                  \
  X(ComputePreemptionSupported, 7)                   \
  X(ConcurrentKernels, 8)                            \
  X(ConcurrentManagedAccess, 9)                      \
  X(CooperativeLaunch, 10)                           \
  X(CooperativeMultiDeviceLaunch, 11)                \
  X(DeviceOverlap, 12)                               \
  X(DirectManagedMemAccessFromHost, 13)              \
  X(GlobalL1CacheSupported, 14)                      \
  X(HostNativeAtomicSupported, 15)                   \
  X(Integrated, 16)                                  \
  X(IsMultiGpuBoard, 17)                             \
  X(KernelExecTimeout, 18)                           \
  X(L2CacheSize, 19)                                 \
  X(LocalL1CacheSupported, 20)                       \
  X(LuidDeviceNodeMask, 22)                          \
  X(ComputeCapabilityMajor, 23)                      \
  X(ManagedMemory, 24)                               \
  X(MaxBlocksPerMultiProcessor, 25)                  \
  X(MaxBlockDimX, 26)                                \
  X(MaxBlockDimY, 27)                                \
  X(MaxBlockDimZ, 28)                                \
  X(MaxGridDimX, 29)                                 \
  X(MaxGridDimY, 30)                                 \
  X(MaxGridDimZ, 31)                                 \
  X(MaxSurface1D, 32)                                \
  X(MaxTexture1DWidth, 39)                           \
  X(MaxTexture1DLinear, 41)                          \
  X(MaxTexture1DMipmap, 42)                          \
  X(MaxTexture2DWidth, 43)                           \
  X(MaxTexture2DHeight, 44)                          \
  X(MaxTexture3DWidth, 49)                           \
  X(MaxTexture3DHeight, 50)                          \
  X(MaxTexture3DDepth, 51)                           \
  X(MaxTextureCubemap, 53)                           \
  X(MaxThreadsPerBlock, 56)                          \
  X(MaxThreadsPerMultiProcessor, 57)                 \
  X(MaxPitch, 58)                                    \
  X(MemoryBusWidth, 59)                              \
  X(MemoryClockRate, 60)                             \
  X(ComputeCapabilityMinor, 61)                      \
  X(MultiGpuBoardGroupID, 62)                        \
  X(MultiprocessorCount, 63)                         \
  X(PageableMemoryAccess, 65)                        \
  X(PageableMemoryAccessUsesHostPageTables, 66)      \
  X(PciBusId, 67)                                    \
  X(PciDeviceId, 68)                                 \
  X(PciDomainID, 69)                                 \
  X(PersistingL2CacheMaxSize, 70)                    \
  X(MaxRegistersPerBlock, 71)                        \
  X(MaxRegistersPerMultiprocessor, 72)               \
  X(ReservedSharedMemPerBlock, 73)                   \
  X(MaxSharedMemoryPerBlock, 74)                     \
  X(SharedMemPerBlockOptin, 75)                      \
  X(SharedMemPerMultiprocessor, 76)                  \
  X(StreamPrioritiesSupported, 78)                   \
  X(SurfaceAlignment, 79)                            \
  X(TextureAlignment, 81)                            \
  X(TexturePitchAlignment, 82)                       \
  X(TotalConstantMemory, 83)                         \
  X(TotalGlobalMem, 84)                              \
  X(UnifiedAddressing, 85)                           \
  X(WarpSize, 87)                                    \
  X(MemoryPoolsSupported, 88)                        \
  X(ClockInstructionRate, 10000)                     \
  X(MaxSharedMemoryPerMultiprocessor, 10002)         \
  X(HdpMemFlushCntl, 10005)                          \
  X(HdpRegFlushCntl, 10006)                          \
  X(CooperativeMultiDeviceUnmatchedFunc, 10007)      \
  X(CooperativeMultiDeviceUnmatchedGridDim, 10008)   \
  X(CooperativeMultiDeviceUnmatchedBlockDim, 10009)  \
  X(CooperativeMultiDeviceUnmatchedSharedMem, 10010) \
  X(IsLargeBar, 10011)                               \
  X(AsicRevision, 10012)                             \
  X(CanUseStreamWaitValue, 10013)                    \
  X(ImageSupport, 10014)                             \
  X(PhysicalMultiProcessorCount, 10015)              \
  X(FineGrainSupport, 10016)

// Those that ROCm 5.2 does not have.
#define QUOTARIG_HIP_LATER_DEVICE_ATTRIBUTES(X) \
  X(VirtualMemoryManagementSupported, 89)       \
  X(HostRegisterSupported, 90)                  \
  X(MemoryPoolSupportedHandleTypes, 91)         \
  X(WallClockRate, 10017)

namespace quotarig::hip {

enum class DeviceAttribute : int {
#define QUOTARIG_ENUMERATOR(name, value) k##name = (value),
  QUOTARIG_HIP_DEVICE_ATTRIBUTES(QUOTARIG_ENUMERATOR)
      QUOTARIG_HIP_LATER_DEVICE_ATTRIBUTES(QUOTARIG_ENUMERATOR)
#undef QUOTARIG_ENUMERATOR
};

struct Uuid {
  char bytes[16];
};

// hipDeviceProp_t up to ROCm 5. Later, the plain hipGetDeviceProperties symbol still takes it.
struct DevicePropertiesR0000 {
  char name[256];
  size_t totalGlobalMem, sharedMemPerBlock;
  int regsPerBlock, warpSize, maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3];
  int clockRate, memoryClockRate, memoryBusWidth;
  size_t totalConstMem;
  int major, minor, multiProcessorCount, l2CacheSize, maxThreadsPerMultiProcessor;
  int computeMode, clockInstructionRate;
  uint32_t arch;  // feature bits
  int concurrentKernels, pciDomainID, pciBusID, pciDeviceID;
  size_t maxSharedMemoryPerMultiProcessor;
  int isMultiGpuBoard, canMapHostMemory, gcnArch;
  char gcnArchName[256];
  int integrated, cooperativeLaunch, cooperativeMultiDeviceLaunch;
  int maxTexture1DLinear, maxTexture1D, maxTexture2D[2], maxTexture3D[3];
  unsigned *hdpMemFlushCntl, *hdpRegFlushCntl;
  size_t memPitch, textureAlignment, texturePitchAlignment;
  int kernelExecTimeoutEnabled, ECCEnabled, tccDriver;
  int cooperativeMultiDeviceUnmatched[4];
  int isLargeBar, asicRevision, managedMemory, directManagedMemAccessFromHost;
  int concurrentManagedAccess, pageableMemoryAccess, pageableMemoryAccessUsesHostPageTables;
};

// hipDeviceProp_t from ROCm 6.
struct DevicePropertiesR0600 {
  char name[256];
  Uuid uuid;
  char luid[8];
  unsigned luidDeviceNodeMask;
  size_t totalGlobalMem, sharedMemPerBlock;
  int regsPerBlock, warpSize;
  size_t memPitch;
  int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
  size_t totalConstMem;
  int major, minor;
  size_t textureAlignment, texturePitchAlignment;
  int deviceOverlap, multiProcessorCount, kernelExecTimeoutEnabled, integrated;
  int canMapHostMemory, computeMode;
  int maxTexture1D, maxTexture1DMipmap, maxTexture1DLinear, maxTexture2D[2], maxTexture2DMipmap[2];
  int maxTexture2DLinear[3], maxTexture2DGather[2], maxTexture3D[3], maxTexture3DAlt[3];
  int maxTextureCubemap, maxTexture1DLayered[2], maxTexture2DLayered[3],
      maxTextureCubemapLayered[2];
  int maxSurface1D, maxSurface2D[2], maxSurface3D[3], maxSurface1DLayered[2];
  int maxSurface2DLayered[3], maxSurfaceCubemap, maxSurfaceCubemapLayered[2];
  size_t surfaceAlignment;
  int concurrentKernels, ECCEnabled, pciBusID, pciDeviceID, pciDomainID, tccDriver;
  int asyncEngineCount, unifiedAddressing, memoryClockRate, memoryBusWidth, l2CacheSize;
  int persistingL2CacheMaxSize, maxThreadsPerMultiProcessor, streamPrioritiesSupported;
  int globalL1CacheSupported, localL1CacheSupported;
  size_t sharedMemPerMultiprocessor;
  int regsPerMultiprocessor, managedMemory, isMultiGpuBoard, multiGpuBoardGroupID;
  int hostNativeAtomicSupported, singleToDoublePrecisionPerfRatio, pageableMemoryAccess;
  int concurrentManagedAccess, computePreemptionSupported, canUseHostPointerForRegisteredMem;
  int cooperativeLaunch, cooperativeMultiDeviceLaunch;
  size_t sharedMemPerBlockOptin;
  int pageableMemoryAccessUsesHostPageTables, directManagedMemAccessFromHost;
  int maxBlocksPerMultiProcessor, accessPolicyMaxWindowSize;
  size_t reservedSharedMemPerBlock;
  int hostRegisterSupported, sparseHipArraySupported, hostRegisterReadOnlySupported;
  int timelineSemaphoreInteropSupported, memoryPoolsSupported;
  int gpuDirectRDMA[3];
  unsigned memoryPoolSupportedHandleTypes;
  int deferredMappingHipArraySupported, ipcEventSupported, clusterLaunch, unifiedFunctionPointers;
  int reserved[95];
  char gcnArchName[256];
  size_t maxSharedMemoryPerMultiProcessor;
  int clockInstructionRate;
  uint32_t arch;  // feature bits
  unsigned *hdpMemFlushCntl, *hdpRegFlushCntl;
  int cooperativeMultiDeviceUnmatched[4];
  int isLargeBar, asicRevision;
};

// The tests have only ROCm 5's headers, so these sizes and offsets are copied from ROCm 6.3's.
static_assert(sizeof(DevicePropertiesR0600) == 1472);
static_assert(offsetof(DevicePropertiesR0600, totalGlobalMem) == 288);
static_assert(offsetof(DevicePropertiesR0600, warpSize) == 308);
static_assert(offsetof(DevicePropertiesR0600, clockRate) == 348);
static_assert(offsetof(DevicePropertiesR0600, multiProcessorCount) == 388);
static_assert(offsetof(DevicePropertiesR0600, pciBusID) == 584);
static_assert(offsetof(DevicePropertiesR0600, gcnArchName) == 1160);

}  // namespace quotarig::hip
