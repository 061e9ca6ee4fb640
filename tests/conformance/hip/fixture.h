// Fixture of the HIP conformance tests, which run unchanged on the fake HIP and on AMD's. They use
// Debian's HIP headers, and quotarig's declarations only where those headers are too old. The pod
// has two GPUs, on which every kernel takes 100 microseconds.
#pragma once

// Newer headers declare these too, with types that the older ones lack.
#define hipDeviceGetGraphMemAttribute newer_hipDeviceGetGraphMemAttribute
#define hipGetProcAddress newer_hipGetProcAddress
#define hipGraphAddMemAllocNode newer_hipGraphAddMemAllocNode
#define hipGraphRetainUserObject newer_hipGraphRetainUserObject
#define hipUserObjectCreate newer_hipUserObjectCreate
#include <hip/hip_runtime_api.h>
#undef hipDeviceGetGraphMemAttribute
#undef hipGetProcAddress
#undef hipGraphAddMemAllocNode
#undef hipGraphRetainUserObject
#undef hipUserObjectCreate

#include <initializer_list>
#include <string>
#include <vector>

#include "../conformance.h"
#include "abi/code_object.h"
#include "abi/hip.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace hip_abi = quotarig::hip;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __hipRegisterFatBinary(const void*);
void __hipRegisterFunction(void*, const void*, char*, const char*, unsigned, void*, void*, dim3*,
                           dim3*, int*);
void __hipUnregisterFatBinary(void*);
hipError_t hipDeviceSetLimit(hipLimit_t, size_t);
hipError_t hipDeviceGetGraphMemAttribute(int, hip_abi::GraphMemAttribute, void*);
hipError_t hipGetProcAddress(const char*, void**, int, uint64_t, int*);
hipError_t hipGraphAddMemAllocNode(hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, size_t,
                                   hip_abi::MemAllocNodeParams*);
hipError_t hipGraphAddMemFreeNode(hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, size_t,
                                  void*);
hipError_t hipGraphNodeSetEnabled(hipGraphExec_t, hipGraphNode_t, unsigned);
hipError_t hipGraphRetainUserObject(hipGraph_t, void*, unsigned, unsigned);
hipError_t hipLaunchHostFunc(hipStream_t, void (*)(void*), void*);
hipError_t hipLaunchHostFunc_spt(hipStream_t, void (*)(void*), void*);
hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned,
                                            unsigned, unsigned, unsigned, hipStream_t, void**);
hipError_t hipUserObjectCreate(void**, void*, void (*)(void*), unsigned, unsigned);
}
hipError_t hipExtModuleLaunchKernel(hipFunction_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t,
                                    uint32_t, size_t, hipStream_t, void**, void**, hipEvent_t,
                                    hipEvent_t, uint32_t);
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// Memory tolerance: AMD's HIP allocates device memory for each stream and graph; the fake does not.
constexpr double kRuntimeOverheadBytes = 8 * kMiB;
// Timing tolerance: the two write different numbers of packets for the same calls.
constexpr double kToleranceMs = 2 * kKernelMs;

struct StatusCase {
  const char* file;
  int line;
  const char* call;
  hipError_t actual, expected;
};

// The calls in `cases` are evaluated in order.
inline void ExpectStatuses(std::initializer_list<StatusCase> cases) {
  for (const auto& [file, line, call, actual, expected] : cases) {
    if (actual == expected) continue;
    ADD_FAILURE_AT(file, line) << call << " returned " << hipGetErrorName(actual) << ", expected "
                               << hipGetErrorName(expected);
  }
}

#define STATUS_CASE(expected, ...) \
  StatusCase { __FILE__, __LINE__, #__VA_ARGS__, __VA_ARGS__, hip##expected }
#define HIP_OK(...) ExpectStatuses({STATUS_CASE(Success, __VA_ARGS__)})

inline std::string MakeCodeObject(const char* gfx = "gfx942") {
  return quotarig::abi::WriteCodeObject(gfx, {{"work", 8}});
}

inline size_t GetFreeMemory() {
  size_t free = 0;
  HIP_OK(hipMemGetInfo(&free, nullptr));
  return free;
}

inline char* Allocate(size_t size) {
  char* pointer = nullptr;
  HIP_OK(hipMalloc(&pointer, size));
  return pointer;
}

inline std::string ReadDeviceString(const void* device_pointer, size_t size = 1) {
  std::string text(size, '?');
  HIP_OK(hipMemcpy(text.data(), device_pointer, size, hipMemcpyDeviceToHost));
  return text;
}

inline hipStream_t CreateStream(unsigned flags = hipStreamNonBlocking) {
  hipStream_t stream = nullptr;
  HIP_OK(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline hipEvent_t RecordNewEvent(hipStream_t stream = nullptr) {
  hipEvent_t event = nullptr;
  HIP_OK(hipEventCreate(&event));
  HIP_OK(hipEventRecord(event, stream));
  return event;
}

class Hip : public testing::Test {
 protected:
  void SetUp() override {
    HIP_OK(hipModuleLoadData(&module_, MakeCodeObject().data()));
    HIP_OK(hipModuleGetFunction(&kernel_, module_, "work"));
    free_at_start_ = GetFreeMemory();
  }
  void TearDown() override {
    HIP_OK(hipDeviceSynchronize());
    HIP_OK(hipModuleUnload(module_));
    for (int device : {1, 0}) {
      HIP_OK(hipSetDevice(device));
      HIP_OK(hipDeviceReset());
    }
  }

  hipError_t Launch(unsigned grid, unsigned block, unsigned shared, hipStream_t stream = nullptr) {
    return hipModuleLaunchKernel(kernel_, grid, 1, 1, block, 1, 1, shared, stream,
                                 kernel_arguments_, nullptr);
  }
  void LaunchKernels(int kernel_count, hipStream_t stream = nullptr) {
    for (int i = 0; i < kernel_count; ++i) ASSERT_EQ(Launch(4096, 256, 0, stream), hipSuccess);
  }

  // Returns the GiB allocated since the test began, or -1 if that is not close to a whole number.
  int GetAllocatedGib() const {
    const auto allocated_bytes =
        static_cast<double>(static_cast<int64_t>(free_at_start_ - GetFreeMemory()));
    const auto gib = static_cast<int>((allocated_bytes + kRuntimeOverheadBytes) / kGiB);
    return allocated_bytes - static_cast<double>(gib * kGiB) <= kRuntimeOverheadBytes ? gib : -1;
  }

  hipModule_t module_ = nullptr;
  hipFunction_t kernel_ = nullptr;
  uint64_t argument_ = 7;
  void* kernel_arguments_[1] = {&argument_};
  size_t free_at_start_ = 0;
};

// For cases in which AMD's HIP crashes or hangs, and for guarantees of the fake HIP only.
using FakeHipOnlyTest = Hip;
