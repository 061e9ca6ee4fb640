#include "harness/results/run_log/pending_call.h"

#include <algorithm>
#include <initializer_list>

namespace quotarig::run_log {

WaitScope GetWaitScope(std::string_view function) {
  const auto has_prefix = [function](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(
        prefixes, [function](std::string_view prefix) { return function.starts_with(prefix); });
  };
  if (has_prefix({"hipModuleLaunchKernel", "hipEventRecord"})) return WaitScope::kLaunch;
  if (has_prefix({"hipStreamSynchronize", "hipEventSynchronize"})) return WaitScope::kStream;
  // These may run or wait for kernels of their own.
  if (has_prefix({"hipMallocAsync", "hipMallocFromPoolAsync", "hipMallocManaged"})) {
    return WaitScope::kDevice;
  }
  const bool is_allocation_or_query = has_prefix(
      {"dlopen", "fork", "exec", "hsa_", "rsmi_", "amdsmi_", "hipInit", "hipGet", "hipPeek",
       "hipSetDevice", "hipDeviceGet", "hipDeviceTotalMem", "hipMemGetInfo", "hipMalloc",
       "hipExtMalloc", "hipHostMalloc", "hipMemAllocPitch", "hipMemCreate"});
  return is_allocation_or_query ? WaitScope::kNone : WaitScope::kDevice;
}

}  // namespace quotarig::run_log
