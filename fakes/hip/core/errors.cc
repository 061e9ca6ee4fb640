#include <utility>

#include "fakes/hip/core/api.h"

namespace quotarig::fake_hip {
namespace {

// hipGetLastError returns `last_status` up to ROCm 6, and `last_failure` from ROCm 7.
constinit thread_local Status last_status = kSuccess;
constinit thread_local Status last_failure = kSuccess;

// Programs match on some of these. Every other code is described by its name, as in ROCm 5.
constexpr std::pair<Status, const char*> kDescriptions[] = {
    {kSuccess, "no error"},
    {kErrorInvalidValue, "invalid argument"},
    {kErrorOutOfMemory, "out of memory"},
    {kErrorInvalidConfiguration, "invalid configuration argument"},
    {kErrorInvalidDeviceFunction, "invalid device function"},
    {kErrorNoDevice, "no ROCm-capable device is detected"},
    {kErrorInvalidDevice, "invalid device ordinal"},
    {kErrorNoBinaryForGpu, "no kernel image is available for execution on the device"},
    {kErrorECCNotCorrectable, "uncorrectable ECC error encountered"},
    {kErrorInvalidHandle, "invalid resource handle"},
    {kErrorNotFound, "named symbol not found"},
    {kErrorNotReady, "device not ready"},
    {kErrorIllegalAddress, "an illegal memory access was encountered"},
    {kErrorPeerAccessAlreadyEnabled, "peer access is already enabled"},
    {kErrorLaunchFailure, "unspecified launch failure"},
    {kErrorNotSupported, "operation not supported"},
    {kErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"},
    {kErrorUnknown, "unknown error"},
};

Status NormalizeStatus(Status status) {
  return hip::LookupStatusName(status).empty() ? kErrorUnknown : status;
}

const char* GetStatusName(Status status) {
  return hip::LookupStatusName(NormalizeStatus(status)).data();
}

const char* GetStatusDescription(Status status) {
  for (const auto& [code, description] : kDescriptions) {
    if (code == NormalizeStatus(status)) return description;
  }
  return GetStatusName(status);
}

Status GetInjectedStatus(const char* function) {
  return static_cast<Status>(quotarig_injected_status(function));
}

// A device fault is sticky: `clear` does not reset it.
Status ReadError(Status& slot, bool clear, const char* function = __builtin_FUNCTION()) {
  if (const Status injected = GetInjectedStatus(function); injected != kSuccess)
    return SetLastError(injected);
  const Status fault =
      GetPlatform().devices.empty() ? kSuccess : GetFaultStatus(GetCurrentDevice());
  const Status status = clear ? std::exchange(slot, kSuccess) : slot;
  return fault != kSuccess ? fault : status;
}

Status& GetLastErrorSlot() { return IsRocmAtLeast(7) ? last_failure : last_status; }

// Does not overwrite the last error, because programs call this to describe that error.
Status WriteStatusString(Status status, const char** out, const char* text,
                         const char* function = __builtin_FUNCTION()) {
  if (const Status injected = GetInjectedStatus(function); injected != kSuccess)
    return SetLastError(injected);
  HIP_TRY(WriteOutput(out, text));
  return CheckArgument(NormalizeStatus(status) == status);
}

}  // namespace

Status SetLastError(Status status) {
  if (status != kSuccess && status != kErrorNotReady) last_failure = status;
  return last_status = status;
}

Status ReportUnsupported(const char* feature) {
  quotarig_report_unsupported(feature);
  return SetLastError(kErrorNotSupported);
}

// ROCm 7 reports a hardware exception as a launch failure. Earlier releases abort the process.
Status GetFaultStatus(const Device& device) {
  GpuFault fault = quotarig_gpu_fault({});
  if (fault != GpuFault::kNone && !IsRocmAtLeast(7)) fault = quotarig_gpu_fault(device.agent);
  if (fault == GpuFault::kNone) return kSuccess;
  return fault == GpuFault::kUncorrectableEcc ? kErrorECCNotCorrectable : kErrorLaunchFailure;
}

Status CheckPreconditions(const char* function, Precondition precondition) {
  HIP_TRY(GetInjectedStatus(function));
  if (precondition == Precondition::kNone) return kSuccess;
  if (GetPlatform().devices.empty()) return kErrorNoDevice;
  const Status fault = GetFaultStatus(GetCurrentDevice());
  return fault != kSuccess && (precondition == Precondition::kHealthyDevice || IsRocmAtLeast(7))
             ? fault
             : kSuccess;
}

extern "C" {

Status hipGetLastError() { return ReadError(GetLastErrorSlot(), true); }
Status hipPeekAtLastError() { return ReadError(GetLastErrorSlot(), false); }
Status hipExtGetLastError() { return ReadError(last_status, true); }

const char* hipGetErrorName(Status status) { return GetStatusName(status); }
const char* hipGetErrorString(Status status) { return GetStatusDescription(status); }

Status hipDrvGetErrorName(Status status, const char** out) {
  return WriteStatusString(status, out, GetStatusName(status));
}

Status hipDrvGetErrorString(Status status, const char** out) {
  return WriteStatusString(status, out, GetStatusDescription(status));
}

}  // extern "C"
}  // namespace quotarig::fake_hip
