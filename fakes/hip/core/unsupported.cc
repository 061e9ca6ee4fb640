// A weak stub for every exported name. The linker keeps those that no other file defines.
#include <string_view>

#include "abi/hip_status.h"
#include "fakes/common/hsa_api.h"

namespace quotarig::fake_hip {

// Declared here because the stubs contradict the declarations in api.h.
hip::Status ReportUnsupported(const char* feature);
hip::Status SetLastError(hip::Status status);

namespace {

constexpr std::string_view kStringReturningFunctions[] = {
    "amd_dbgapi_get_build_name", "amd_dbgapi_get_git_hash", "hipApiName",          "hipGetCmdName",
    "hipKernelNameRef",          "hipKernelNameRefByPtr",   "hiprtcGetErrorString"};
constexpr uintptr_t kRtcInternalError = 11;

// Reports `function` as unsupported and returns the closest error value for its return type.
[[gnu::noinline]] uintptr_t RejectUnsupportedCall(const char* function) {
  const std::string_view name = function;
  if (name.starts_with("__") || name == "amd_dbgapi_get_build_id") {
    // These return no status. Generated code calls them before main, so leave the last error unset.
    quotarig_report_unsupported(function);
    return 0;
  }
  const auto injected = static_cast<hip::Status>(quotarig_injected_status(function));
  const auto status = static_cast<uintptr_t>(
      injected == hip::Status::kSuccess ? ReportUnsupported(function) : SetLastError(injected));
  for (std::string_view string_function : kStringReturningFunctions) {
    if (name == string_function) return reinterpret_cast<uintptr_t>("not supported");
  }
  return name.starts_with("hiprtc") ? kRtcInternalError : status;
}

}  // namespace

#define QUOTARIG_EXPORTED(name) \
  extern "C" [[gnu::weak]] uintptr_t name() { return RejectUnsupportedCall(#name); }
#include "exported_names.inc"

}  // namespace quotarig::fake_hip
