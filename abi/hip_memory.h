// HIP's allocation and copy types. The fields keep AMD's names. A name that ends in 5 is the
// ROCm 5.2 layout of a type that has since changed.
#pragma once

#include "abi/hip_types.h"

namespace quotarig::hip {

using MemPool = struct OpaqueMemPool*;
using MemHandle = struct OpaqueMemHandle*;  // hipMemGenericAllocationHandle_t

enum class MemoryType : int { kUnregistered, kHost, kDevice, kManaged, kArray = 10, kUnified };
enum class MemoryType5 : int { kHost, kDevice, kArray, kUnified };

enum class PointerAttribute : int {
  kContext = 1,
  kMemoryType,
  kDevicePointer,
  kHostPointer,
  kP2pTokens,
  kSyncMemops,
  kBufferId,
  kIsManaged,
  kDeviceOrdinal,
  kIsLegacyIpcCapable,
  kRangeStartAddr,
  kRangeSize,
  kMapped,
  kAllowedHandleTypes,
  kIsGpuDirectRdmaCapable,
  kAccessFlags,
  kMempoolHandle,
};

enum class MemoryAdvice : int {
  kSetReadMostly = 1,
  kUnsetReadMostly,
  kSetPreferredLocation,
  kUnsetPreferredLocation,
  kSetAccessedBy,
  kUnsetAccessedBy,
  kSetCoarseGrain = 100,
  kUnsetCoarseGrain,
};

enum class RangeAttribute : int {
  kReadMostly = 1,
  kPreferredLocation,
  kAccessedBy,
  kLastPrefetchLocation,
  kCoherencyMode = 100,
};

// Pools and virtual memory.

inline constexpr int kMemLocationDevice = 1;
inline constexpr int kMemLocationHost = 2;  // from ROCm 7
inline constexpr int kMemAllocationPinned = 1;
inline constexpr int kMemHandlePosixFileDescriptor = 1;
inline constexpr int kMemAccessReadWrite = 3;

struct MemLocation {
  int type;
  int id;
};

struct MemAccessDesc {
  MemLocation location;
  int flags;
};

struct MemPoolProps {
  int allocType;
  int handleTypes;
  MemLocation location;
  void* win32SecurityAttributes;
  size_t maxSize;  // from ROCm 6.2, and reserved before
  unsigned char reserved[56];
};

enum class PoolAttribute : int {
  kReuseFollowEventDependencies = 1,
  kReuseAllowOpportunistic,
  kReuseAllowInternalDependencies,
  kReleaseThreshold,
  kReservedMemCurrent,
  kReservedMemHigh,
  kUsedMemCurrent,
  kUsedMemHigh,
};

struct MemAllocationProp {
  int type;
  int requestedHandleType;
  MemLocation location;
  void* win32HandleMetaData;
  uint32_t allocFlags;
};

struct MemAllocationProp5 {
  unsigned char compressionType;
  MemLocation location;
  int requestedHandleType;
  int type;
  unsigned short usage;
  void* win32HandleMetaData;
};

inline constexpr unsigned kIpcMemLazyEnablePeerAccess = 1;  // 0 in ROCm 5.2

// Also hipMemPoolPtrExportData.
struct IpcMemHandle {
  char reserved[64];
};

// Arrays.

enum class ArrayFormat : int {
  kUnsigned8 = 1,
  kUnsigned16,
  kUnsigned32,
  kSigned8 = 8,
  kSigned16,
  kSigned32,
  kHalf = 0x10,
  kFloat = 0x20,
};

// For ChannelFormat::kind.
inline constexpr int kChannelSigned = 0;
inline constexpr int kChannelUnsigned = 1;
inline constexpr int kChannelFloat = 2;

inline constexpr unsigned kArrayLayered = 1;
inline constexpr unsigned kArraySurfaceLoadStore = 2;
inline constexpr unsigned kArrayTextureGather = 8;

// Opaque from ROCm 6.
struct Array {
  void* data;
  ChannelFormat desc;
  unsigned type, width, height, depth;
  ArrayFormat Format;
  unsigned NumChannels;
  bool isDrv;
  unsigned textureType;
};

struct ArrayDescriptor {
  size_t Width, Height;
  ArrayFormat Format;
  unsigned NumChannels;
};

struct Array3DDescriptor {
  size_t Width, Height, Depth;
  ArrayFormat Format;
  unsigned NumChannels, Flags;
};

// Copies of more than one dimension.

struct Position {
  size_t x, y, z;
};

// hipMemcpy3DParms. If either side is an array, its x and the width are in elements instead of
// bytes.
struct Copy3D {
  Array* srcArray;
  Position srcPos;
  PitchedPointer srcPtr;
  Array* dstArray;
  Position dstPos;
  PitchedPointer dstPtr;
  Extent extent;
  CopyKind kind;
};

// hip_Memcpy2D
struct DriverCopy2D {
  struct Side {
    size_t XInBytes, Y;
    int memoryType;
    void *host, *device;
    Array* array;
    size_t pitch;
  };
  Side src, dst;
  size_t WidthInBytes, Height;
};

// HIP_MEMCPY3D
template <typename Size>
struct DriverCopy3DOf {
  struct Side {
    Size XInBytes, Y, Z, LOD;
    int memoryType;
    void *host, *device;
    Array* array;
    Size pitch, height;
  };
  Side src, dst;
  Size WidthInBytes, Height, Depth;
};
using DriverCopy3D = DriverCopy3DOf<size_t>;
using DriverCopy3D5 = DriverCopy3DOf<unsigned>;

}  // namespace quotarig::hip
