// hipError_t: every code and its name.
#pragma once

#include <optional>
#include <string_view>

// X(name without "hip", code)
#define QUOTARIG_HIP_STATUSES(X)           \
  X(Success, 0)                            \
  X(ErrorInvalidValue, 1)                  \
  X(ErrorOutOfMemory, 2)                   \
  X(ErrorNotInitialized, 3)                \
  X(ErrorDeinitialized, 4)                 \
  X(ErrorProfilerDisabled, 5)              \
  X(ErrorProfilerNotInitialized, 6)        \
  X(ErrorProfilerAlreadyStarted, 7)        \
  X(ErrorProfilerAlreadyStopped, 8)        \
  X(ErrorInvalidConfiguration, 9)          \
  X(ErrorInvalidPitchValue, 12)            \
  X(ErrorInvalidSymbol, 13)                \
  X(ErrorInvalidDevicePointer, 17)         \
  X(ErrorInvalidMemcpyDirection, 21)       \
  X(ErrorInsufficientDriver, 35)           \
  X(ErrorMissingConfiguration, 52)         \
  X(ErrorPriorLaunchFailure, 53)           \
  X(ErrorInvalidDeviceFunction, 98)        \
  X(ErrorNoDevice, 100)                    \
  X(ErrorInvalidDevice, 101)               \
  X(ErrorInvalidImage, 200)                \
  X(ErrorInvalidContext, 201)              \
  X(ErrorContextAlreadyCurrent, 202)       \
  X(ErrorMapFailed, 205)                   \
  X(ErrorUnmapFailed, 206)                 \
  X(ErrorArrayIsMapped, 207)               \
  X(ErrorAlreadyMapped, 208)               \
  X(ErrorNoBinaryForGpu, 209)              \
  X(ErrorAlreadyAcquired, 210)             \
  X(ErrorNotMapped, 211)                   \
  X(ErrorNotMappedAsArray, 212)            \
  X(ErrorNotMappedAsPointer, 213)          \
  X(ErrorECCNotCorrectable, 214)           \
  X(ErrorUnsupportedLimit, 215)            \
  X(ErrorContextAlreadyInUse, 216)         \
  X(ErrorPeerAccessUnsupported, 217)       \
  X(ErrorInvalidKernelFile, 218)           \
  X(ErrorInvalidGraphicsContext, 219)      \
  X(ErrorInvalidSource, 300)               \
  X(ErrorFileNotFound, 301)                \
  X(ErrorSharedObjectSymbolNotFound, 302)  \
  X(ErrorSharedObjectInitFailed, 303)      \
  X(ErrorOperatingSystem, 304)             \
  X(ErrorInvalidHandle, 400)               \
  X(ErrorIllegalState, 401)                \
  X(ErrorNotFound, 500)                    \
  X(ErrorNotReady, 600)                    \
  X(ErrorIllegalAddress, 700)              \
  X(ErrorLaunchOutOfResources, 701)        \
  X(ErrorLaunchTimeOut, 702)               \
  X(ErrorPeerAccessAlreadyEnabled, 704)    \
  X(ErrorPeerAccessNotEnabled, 705)        \
  X(ErrorSetOnActiveProcess, 708)          \
  X(ErrorContextIsDestroyed, 709)          \
  X(ErrorAssert, 710)                      \
  X(ErrorHostMemoryAlreadyRegistered, 712) \
  X(ErrorHostMemoryNotRegistered, 713)     \
  X(ErrorLaunchFailure, 719)               \
  X(ErrorCooperativeLaunchTooLarge, 720)   \
  X(ErrorNotSupported, 801)                \
  X(ErrorStreamCaptureUnsupported, 900)    \
  X(ErrorStreamCaptureInvalidated, 901)    \
  X(ErrorStreamCaptureMerge, 902)          \
  X(ErrorStreamCaptureUnmatched, 903)      \
  X(ErrorStreamCaptureUnjoined, 904)       \
  X(ErrorStreamCaptureIsolation, 905)      \
  X(ErrorStreamCaptureImplicit, 906)       \
  X(ErrorCapturedEvent, 907)               \
  X(ErrorStreamCaptureWrongThread, 908)    \
  X(ErrorGraphExecUpdateFailure, 910)      \
  X(ErrorUnknown, 999)                     \
  X(ErrorRuntimeMemory, 1052)              \
  X(ErrorRuntimeOther, 1053)

// Aliases of the codes above.
#define QUOTARIG_HIP_STATUS_ALIASES(X) \
  X(ErrorMemoryAllocation, 2)          \
  X(ErrorInitializationError, 3)       \
  X(ErrorMapBufferObjectFailed, 205)   \
  X(ErrorInvalidResourceHandle, 400)

// Codes that ROCm 5.2 does not have.
#define QUOTARIG_HIP_LATER_STATUSES(X)  \
  X(ErrorInvalidChannelDescriptor, 911) \
  X(ErrorInvalidTexture, 912)

namespace quotarig::hip {

enum class Status : int {
#define QUOTARIG_ENUMERATOR(name, code) k##name = (code),
  QUOTARIG_HIP_STATUSES(QUOTARIG_ENUMERATOR) QUOTARIG_HIP_LATER_STATUSES(QUOTARIG_ENUMERATOR)
#undef QUOTARIG_ENUMERATOR
};

struct NamedStatus {
  std::string_view name;  // a literal, so followed by a NUL
  Status status;
};

// The aliases come last.
// clang-format off
inline constexpr NamedStatus kStatusNames[] = {
#define QUOTARIG_ROW(name, code) {"hip" #name, static_cast<Status>(code)},
    QUOTARIG_HIP_STATUSES(QUOTARIG_ROW)
    QUOTARIG_HIP_LATER_STATUSES(QUOTARIG_ROW)
    QUOTARIG_HIP_STATUS_ALIASES(QUOTARIG_ROW)
#undef QUOTARIG_ROW
};
// clang-format on

// Accepts aliases too. Returns nullopt if `name` is unknown.
constexpr std::optional<Status> FindStatusByName(std::string_view name) {
  for (const NamedStatus& row : kStatusNames) {
    if (row.name == name) return row.status;
  }
  return std::nullopt;
}

// Returns a name such as "hipErrorOutOfMemory", or an empty string if HIP does not define `status`.
constexpr std::string_view LookupStatusName(Status status) {
  for (const NamedStatus& row : kStatusNames) {
    if (row.status == status) return row.name;
  }
  return {};
}

}  // namespace quotarig::hip
