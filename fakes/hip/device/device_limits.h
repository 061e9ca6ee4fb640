// Device limits that HSA does not report.
#pragma once

#include <cstddef>

namespace quotarig::fake_hip {

inline constexpr int kMaxBlockSize = 1024;
inline constexpr size_t kPitchAlignment = 256;
inline constexpr int kCacheConfigCount = 4;
inline constexpr int kBankSizeCount = 3;

}  // namespace quotarig::fake_hip
