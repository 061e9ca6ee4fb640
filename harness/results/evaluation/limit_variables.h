// The environment variables with which a scenario can override a container's limits. The formats
// are those of docs/design/interposer.md, implemented independently of interposer/settings.
#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"

namespace quotarig::results {

inline constexpr char kMemoryLimitVariable[] = "HIP_DEVICE_MEMORY_LIMIT";  // and NAME_<i>
inline constexpr char kTimeLimitVariable[] = "HIP_DEVICE_CORE_LIMIT";
inline constexpr char kSharedDirectoryVariable[] = "HIP_DEVICE_SHARED_DIR";  // only as NAME_<i>
inline constexpr char kVisibleGpusVariable[] = "ROCR_VISIBLE_DEVICES";

// Parses a size such as "512", "4096m" or "1.5 GiB", in any case. K, M, G and T are powers of 1024.
// A fraction needs one of them, and has at most 6 digits. Returns nullopt for any other `text`, and
// for a size of 0 or of 2^64 or more.
std::optional<Bytes> ParseMemoryLimit(const std::string& text);

// Parses an integer from 0 to 100 with an optional "%". Returns nullopt for any other `text`.
std::optional<int> ParseTimeLimit(const std::string& text);

}  // namespace quotarig::results
