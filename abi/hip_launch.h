// HIP's kernel and launch types. The fields keep AMD's names.
#pragma once

#include "abi/hip_types.h"

namespace quotarig::hip {

// The keys of a launch's `extra` list: {kPointer, buffer, kSize, &size, kEnd}.
inline constexpr uintptr_t kLaunchParamBufferPointer = 1;
inline constexpr uintptr_t kLaunchParamBufferSize = 2;
inline constexpr uintptr_t kLaunchParamEnd = 3;

// The argument that compiler-generated code passes to __hipRegisterFatBinary.
struct FatBinaryWrapper {
  static constexpr uint32_t kMagic = 0x48495046;
  uint32_t magic;
  uint32_t version;
  const void* bundle;
  void* unused;
};

struct FunctionAttributes {
  int binaryVersion, cacheModeCA;
  size_t constSizeBytes, localSizeBytes;
  int maxDynamicSharedSizeBytes, maxThreadsPerBlock, numRegs, preferredShmemCarveout, ptxVersion;
  size_t sharedSizeBytes;
};

enum class FunctionAttribute : int {
  kMaxThreadsPerBlock,
  kSharedSizeBytes,
  kConstSizeBytes,
  kLocalSizeBytes,
  kNumRegs,
  kPtxVersion,
  kBinaryVersion,
  kCacheModeCa,
  kMaxDynamicSharedSizeBytes,
  kPreferredSharedMemoryCarveout,
  kMax,
};

// The per-device parameters of a multi-device launch.
struct LaunchParameters {
  void* func;
  Dim3 gridDim, blockDim;
  void** args;
  size_t sharedMem;
  Stream stream;
};

// The same for a module's function, from ROCm 5.5.
struct FunctionLaunchParameters {
  Function function;
  Dim3 gridDim, blockDim;
  unsigned sharedMemBytes;
  Stream hStream;
  void** kernelParams;
};

enum class LaunchAttributeId : int { kAccessPolicyWindow = 1, kCooperative = 2, kPriority = 8 };

// These three are ROCm 7's.
struct LaunchAttribute {
  LaunchAttributeId id;
  alignas(8) int value[16];  // a union; the cooperative flag and the priority are its first word
};

struct LaunchConfig {
  Dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  Stream stream;
  LaunchAttribute* attrs;
  unsigned numAttrs;
};

struct DriverLaunchConfig {
  Dim3 gridDim, blockDim;
  unsigned sharedMemBytes;
  Stream hStream;
  LaunchAttribute* attrs;
  unsigned numAttrs;
};

}  // namespace quotarig::hip
