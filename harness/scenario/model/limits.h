// Size limits of a scenario. Each is checked before the corresponding memory is allocated.
#pragma once

#include <cstdint>

namespace quotarig::scenario {

inline constexpr int64_t kMaxFileMib = 64;
inline constexpr int64_t kMaxFileValues = 2'000'000;
inline constexpr int64_t kMaxFileTables = 200'000;  // toml++ does a linear search for each table
inline constexpr int64_t kMaxNesting = 64;
inline constexpr int64_t kMaxIncludeDepth = 16;
inline constexpr int64_t kMaxNameBytes = 1'024;
inline constexpr int64_t kMaxHours = 8'760;

inline constexpr int64_t kMaxNodes = 10'000;
inline constexpr int64_t kMaxGpusPerNode = 64;
inline constexpr int64_t kMaxPods = 100'000;
inline constexpr int64_t kMaxProcesses = 100'000;
inline constexpr int64_t kMaxReplicas = 100'000;
inline constexpr int64_t kMaxThreads = 1'024;
inline constexpr int64_t kMaxStreams = 256;  // of one launches step
inline constexpr int64_t kMaxSteps = 500'000;
// The capacity of the channel to the fake libraries.
inline constexpr int64_t kMaxFailingCalls = 16;
inline constexpr int64_t kMaxAxes = 64;
inline constexpr int64_t kMaxCells = 10'000;

// Bounds the product of the other limits; see ExpansionLimit.
inline constexpr int64_t kMaxExpandedValues = 5'000'000;
inline constexpr int64_t kTextBytesPerValue = 64;
inline constexpr int64_t kComparisonsPerValue = 16;  // glob matches that cost as much as one value

}  // namespace quotarig::scenario
