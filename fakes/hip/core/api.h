// Declares the HIP functions that the fake defines, and their common entry and exit handling. They
// never call each other through the dynamic symbol table: an interposer must see exactly one call
// for each call that the program makes.
#pragma once

#include "abi/hip.h"
#include "fakes/common/tables.h"
#include "fakes/hip/core/version.h"
#include "fakes/hip/device/devices.h"

extern "C" {
#define QUOTARIG_DECLARE(name, ...) quotarig::hip::fn::name name;
QUOTARIG_HIP_FUNCTIONS(QUOTARIG_DECLARE)
QUOTARIG_HIP_UNCHECKED_FUNCTIONS(QUOTARIG_DECLARE)
#undef QUOTARIG_DECLARE
}

// Returns the status from the enclosing function, unless it is success.
#define HIP_TRY(...)                                                                \
  do {                                                                              \
    if (const ::quotarig::hip::Status failure = (__VA_ARGS__); failure != kSuccess) \
      return failure;                                                               \
  } while (false)

namespace quotarig::fake_hip {

using fakes::ToAddress;
using hip::Status;
using enum hip::Status;

// Stores `status` for hipGetLastError and returns it.
Status SetLastError(Status status);

// Reports that `feature` is not modelled, then stores and returns hipErrorNotSupported.
Status ReportUnsupported(const char* feature);

// Returns the sticky error of a lost or faulted `device`, or hipSuccess. From ROCm 7, a fault on
// any device is returned for every device.
Status GetFaultStatus(const Device& device);

enum class Precondition {
  kNone,
  kAnyDevice,  // the current device may be faulted, so that the program can switch away
  kHealthyDevice,
};

// Returns the status injected for `function` by the scenario, or the error for an unmet
// `precondition`, or hipSuccess.
Status CheckPreconditions(const char* function, Precondition precondition);

// Implements the API function `function`: runs `body` if the preconditions hold, and stores the
// result as the last error.
template <Precondition precondition = Precondition::kHealthyDevice, typename Body>
Status RunApi(Body body, const char* function = __builtin_FUNCTION()) {
  const Status error = CheckPreconditions(function, precondition);
  return SetLastError(error == kSuccess ? body() : error);
}

// Like RunApi, but passes `body` the device with `index`. Fails if it is unknown or faulted.
template <typename Body>
Status RunDeviceApi(int index, Body body, const char* function = __builtin_FUNCTION()) {
  return RunApi<Precondition::kAnyDevice>(
      [&] {
        const Device* device = FindDevice(index);
        if (device == nullptr) return kErrorInvalidDevice;
        HIP_TRY(GetFaultStatus(*device));
        return body(*device);
      },
      function);
}

inline Status CheckArgument(bool valid) { return valid ? kSuccess : kErrorInvalidValue; }

// Returns a nonzero id that is unique within the process.
inline uint64_t GenerateId() {
  static constinit std::atomic<uint64_t> last_id = 0;
  return ++last_id;
}

inline bool IsOk(hsa::Status status) { return status == hsa::Status::kSuccess; }

// Writes `value` to a required output parameter. Returns hipErrorInvalidValue if `out` is null.
template <typename T>
Status WriteOutput(T* out, const std::type_identity_t<T>& value) {
  if (out == nullptr) return kErrorInvalidValue;
  *out = value;
  return kSuccess;
}

// Writes `value` to an optional output parameter, unless `out` is null.
template <typename T>
void WriteOptionalOutput(T* out, const std::type_identity_t<T>& value) {
  if (out != nullptr) *out = value;
}

// Writes the handle of `object`, which is its address.
template <typename Handle>
Status WriteHandle(Handle* out, const void* object) {
  return WriteOutput(out, reinterpret_cast<Handle>(ToAddress(object)));
}

// A value or an error status. `value` is meaningful only if `status` is hipSuccess.
template <typename T>
struct StatusOr {
  // NOLINTBEGIN(google-explicit-constructor): a function returns either
  StatusOr(Status error) : status(error) {}
  StatusOr(T result) : value(std::move(result)) {}
  // NOLINTEND(google-explicit-constructor)

  Status status = kSuccess;
  T value{};
};

// Scoped lock on the process-wide recursive mutex of `Subsystem`. The mutex is unlocked in a forked
// child.
template <typename Subsystem>
class SubsystemLock {
 public:
  SubsystemLock() : guard_(fakes::GetPerProcess<MutexHolder>().mutex) {}

 private:
  struct MutexHolder {
    std::recursive_mutex mutex;
  };
  std::lock_guard<std::recursive_mutex> guard_;
};

}  // namespace quotarig::fake_hip
