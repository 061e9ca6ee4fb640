// The HIP functions that the workload program calls, loaded at run time from the available ROCm.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>

#include "abi/hip.h"
#include "base/bytes.h"
#include "harness/workload/program/call_log.h"

namespace quotarig::workload {

class HipFailure : public std::runtime_error {
 public:
  HipFailure(const char* function, hip::Status status);
  int status() const { return static_cast<int>(status_); }

 private:
  hip::Status status_;
};

template <typename Signature>
struct HipFunction;

template <typename... Parameters>
struct HipFunction<hip::Status(Parameters...)> {
  // Throws HipFailure if the call fails, and std::runtime_error if the library lacks the function.
  void operator()(Parameters... arguments) const {
    if (address == nullptr) throw std::runtime_error(std::string("libamdhip64 has no ") + name);
    const hip::Status status = TryCall(arguments...);
    if (status != hip::Status::kSuccess) throw HipFailure(name, status);
  }

  // Returns the status instead of throwing. REQUIRES: `address` is not null.
  hip::Status TryCall(Parameters... arguments) const {
    return InvokeLogged(name, address, arguments...);
  }

  // Like operator(), but supplies the first parameter, an output, and returns its value.
  template <typename... Rest>
  auto CallForResult(Rest... rest) const {
    std::remove_pointer_t<std::tuple_element_t<0, std::tuple<Parameters...>>> result{};
    (*this)(&result, rest...);
    return result;
  }

  const char* name = nullptr;
  hip::Status (*address)(Parameters...) = nullptr;
};

// ROCm 5, 6 and 7 have all of these.
#define QUOTARIG_WORKLOAD_REQUIRED_FUNCTIONS(X) \
  X(hipInit)                                    \
  X(hipGetDeviceCount)                          \
  X(hipGetDevice)                               \
  X(hipSetDevice)                               \
  X(hipGetDeviceProperties)                     \
  X(hipDeviceTotalMem)                          \
  X(hipDeviceSynchronize)                       \
  X(hipDeviceReset)                             \
  X(hipGetLastError)                            \
  X(hipPeekAtLastError)                         \
  X(hipMemGetInfo)                              \
  X(hipMalloc)                                  \
  X(hipExtMallocWithFlags)                      \
  X(hipHostMalloc)                              \
  X(hipFree)                                    \
  X(hipHostFree)                                \
  X(hipMemset)                                  \
  X(hipMemcpyAsync)                             \
  X(hipStreamCreateWithFlags)                   \
  X(hipStreamSynchronize)                       \
  X(hipEventCreateWithFlags)                    \
  X(hipEventRecord)                             \
  X(hipEventSynchronize)                        \
  X(hipModuleLoadData)                          \
  X(hipModuleGetFunction)                       \
  X(hipModuleLaunchKernel)

// These may be missing; only the steps that call them fail.
#define QUOTARIG_WORKLOAD_OPTIONAL_FUNCTIONS(X) \
  X(hipDeviceGetAttribute)                      \
  X(hipDeviceGetUuid)                           \
  X(hipStreamCreate)                            \
  X(hipStreamCreateWithPriority)                \
  X(hipDeviceGetStreamPriorityRange)            \
  X(hipExtStreamCreateWithCUMask)               \
  X(hipStreamBeginCapture)                      \
  X(hipStreamEndCapture)                        \
  X(hipGraphCreate)                             \
  X(hipGraphInstantiate)                        \
  X(hipGraphLaunch)                             \
  X(hipGraphAddMemAllocNode)                    \
  X(hipGraphAddMemFreeNode)                     \
  X(hipDeviceGraphMemTrim)                      \
  X(hipMallocManaged)                           \
  X(hipMallocPitch)                             \
  X(hipMemAllocPitch)                           \
  X(hipMalloc3D)                                \
  X(hipMallocArray)                             \
  X(hipMalloc3DArray)                           \
  X(hipFreeArray)                               \
  X(hipArrayCreate)                             \
  X(hipArray3DCreate)                           \
  X(hipArrayDestroy)                            \
  X(hipMallocMipmappedArray)                    \
  X(hipFreeMipmappedArray)                      \
  X(hipMipmappedArrayCreate)                    \
  X(hipMipmappedArrayDestroy)                   \
  X(hipMallocAsync)                             \
  X(hipMallocFromPoolAsync)                     \
  X(hipFreeAsync)                               \
  X(hipMemPoolCreate)                           \
  X(hipMemPoolSetAttribute)                     \
  X(hipMemPoolTrimTo)                           \
  X(hipMemPoolDestroy)                          \
  X(hipMemCreate)                               \
  X(hipMemRelease)                              \
  X(hipMemAddressReserve)                       \
  X(hipMemAddressFree)                          \
  X(hipMemMap)                                  \
  X(hipMemUnmap)                                \
  X(hipMemSetAccess)                            \
  X(hipIpcGetMemHandle)                         \
  X(hipIpcOpenMemHandle)                        \
  X(hipIpcCloseMemHandle)

struct HipApi {
#define QUOTARIG_MEMBER(function) HipFunction<hip::fn::function> function;
  QUOTARIG_WORKLOAD_REQUIRED_FUNCTIONS(QUOTARIG_MEMBER)
  QUOTARIG_WORKLOAD_OPTIONAL_FUNCTIONS(QUOTARIG_MEMBER)
  QUOTARIG_MEMBER(hipGetDevicePropertiesR0600)  // its address is null before ROCm 6
#undef QUOTARIG_MEMBER
};

// `find_symbol` returns a function's address, or null. Throws std::runtime_error if a function in
// QUOTARIG_WORKLOAD_REQUIRED_FUNCTIONS is missing.
HipApi BindHip(const std::function<void*(const char* name)>& find_symbol);

// Binds the newest libamdhip64 that the dynamic linker can load. Throws std::runtime_error.
HipApi LoadHipLibrary();

struct DeviceDescription {
  Bytes memory;
  int cus = 0;
  std::string gfx;  // "gfx942"
};

// Calls the newest available version of hipGetDeviceProperties. Throws HipFailure.
DeviceDescription QueryDevice(const HipApi& api, int gpu);
// Calls the version with the ROCm 5 (R0000) layout.
DeviceDescription QueryDeviceR0000(const HipApi& api, int gpu);

// Returns the id used in ROCR_VISIBLE_DEVICES, or 0 if it is unavailable. Throws HipFailure.
uint64_t QueryUniqueId(const HipApi& api, int gpu);

}  // namespace quotarig::workload
