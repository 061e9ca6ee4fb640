// HIP's graph types. The fields keep AMD's names.
#pragma once

#include "abi/hip_memory.h"

namespace quotarig::hip {

using Graph = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using GraphExec = struct OpaqueGraphExec*;
using UserObject = struct OpaqueUserObject*;

enum class CaptureMode : int { kGlobal, kThreadLocal, kRelaxed };
enum class CaptureStatus : int { kNone, kActive, kInvalidated };
inline constexpr unsigned kSetCaptureDependencies = 1;

// ROCm 5.2 numbers them from 1.
enum class NodeType : int {
  kKernel,
  kMemcpy,
  kMemset,
  kHost,
  kGraph,
  kEmpty,
  kWaitEvent,
  kEventRecord,
  kMemAlloc = 10,
  kMemFree,
};

enum class UpdateResult : int {
  kSuccess,
  kError,
  kTopologyChanged,
  kNodeTypeChanged,
  kFunctionChanged,
  kParametersChanged,
  kNotSupported,
  kUnsupportedFunctionChange,
};

enum class GraphMemAttribute : int { kUsedCurrent, kUsedHigh, kReservedCurrent, kReservedHigh };

inline constexpr uint64_t kInstantiateAutoFreeOnLaunch = 1;
// These are later than ROCm 5.2:
inline constexpr uint64_t kInstantiateUpload = 2;
inline constexpr uint64_t kInstantiateDeviceLaunch = 4;
inline constexpr uint64_t kInstantiateUseNodePriority = 8;
inline constexpr unsigned kUserObjectNoDestructorSync = 1;
inline constexpr unsigned kUserObjectMove = 1;

struct KernelNodeParams {
  Dim3 blockDim;
  void** extra;
  void* func;
  Dim3 gridDim;
  void** kernelParams;
  unsigned sharedMemBytes;
};

// Up to ROCm 6.
struct MemsetParams {
  void* dst;
  unsigned elementSize;
  size_t height, pitch;
  unsigned value;
  size_t width;  // in elements
};

// hipMemsetParams from ROCm 7, and HIP_MEMSET_NODE_PARAMS before.
struct MemsetParams7 {
  void* dst;
  size_t pitch;
  unsigned value, elementSize;
  size_t width, height;
};

struct HostNodeParams {
  HostFunction fn;
  void* userData;
};

// The rest is later than ROCm 5.2.

struct MemAllocNodeParams {
  MemPoolProps poolProps;
  const MemAccessDesc* accessDescs;
  size_t accessDescCount;
  size_t bytesize;
  void* dptr;
};

struct MemcpyNodeParams {
  int flags, reserved[3];
  Copy3D copyParams;
};

struct NodeParams {
  NodeType type;
  int reserved0[3];
  union {
    long long reserved1[29];
    KernelNodeParams kernel;
    MemcpyNodeParams memcpy;
    MemsetParams memset;
    HostNodeParams host;
    Graph graph;
    Event event;
    MemAllocNodeParams alloc;
    void* free;
  };
  long long reserved2;
};

struct InstantiateParams {
  GraphNode errNode_out;
  unsigned long long flags;
  int result_out;  // 0 for success and 1 for an error
  Stream uploadStream;
};

}  // namespace quotarig::hip
