#pragma once

#include "abi/amdsmi_types.h"

namespace quotarig::fake_smi {

// One status in the numbering of each library. Converts implicitly to either status type.
struct Result {
  rsmi::Status rocm_smi_status;
  amdsmi::Status amd_smi_status;

  constexpr bool ok() const { return rocm_smi_status == rsmi::Status::kSuccess; }
  // NOLINTBEGIN(google-explicit-constructor)
  constexpr operator rsmi::Status() const { return rocm_smi_status; }
  constexpr operator amdsmi::Status() const { return amd_smi_status; }
  // NOLINTEND(google-explicit-constructor)
};

inline constexpr Result kOk{rsmi::Status::kSuccess, amdsmi::Status::kSuccess};
inline constexpr Result kInvalidArgument{rsmi::Status::kInvalidArguments,
                                         amdsmi::Status::kInvalidArguments};
inline constexpr Result kNotSupported{rsmi::Status::kNotSupported, amdsmi::Status::kNotSupported};
inline constexpr Result kPermissionDenied{rsmi::Status::kPermission, amdsmi::Status::kPermission};
inline constexpr Result kNotFound{rsmi::Status::kNotFound, amdsmi::Status::kNotFound};
inline constexpr Result kBusy{rsmi::Status::kBusy, amdsmi::Status::kBusy};
inline constexpr Result kInsufficientSize{rsmi::Status::kInsufficientSize,
                                          amdsmi::Status::kInsufficientSize};
inline constexpr Result kInitError{rsmi::Status::kInitError, amdsmi::Status::kInitError};
inline constexpr Result kNotInitialized{rsmi::Status::kInitError, amdsmi::Status::kNotInitialized};

}  // namespace quotarig::fake_smi
