// Markers that tell the supervisor where a `call` step begins and ends, independently of any
// interposer. The workload program emits them only if an event targets an instruction inside a
// call.
#pragma once

#include <cstdint>

namespace quotarig::workload {

// A marker is ioctl(-1, kCallMarkerRequest, N). N is the scenario::RuntimeFunction before the call,
// and kEndOfCall after it.
inline constexpr uint32_t kCallMarkerRequest = 0x5152494d;
inline constexpr uint64_t kEndOfCall = UINT64_MAX;

}  // namespace quotarig::workload
