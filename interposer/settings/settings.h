// The interposer's environment variables, and parsers for their values.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "base/bytes.h"

namespace quotarig::settings {

inline constexpr std::string_view kMemoryLimitVariable = "HIP_DEVICE_MEMORY_LIMIT";  // and NAME_<i>
inline constexpr std::string_view kLedgerPathVariable = "HIP_DEVICE_MEMORY_SHARED_CACHE";
inline constexpr std::string_view kVisibleGpusVariable = "ROCR_VISIBLE_DEVICES";
inline constexpr std::string_view kHsaMaskVariable = "HSA_CU_MASK";
inline constexpr std::string_view kHipMaskVariable = "ROC_GLOBAL_CU_MASK";
inline constexpr std::string_view kPriorityVariable = "AMD_TASK_PRIORITY";
inline constexpr std::string_view kTimeLimitVariable = "HIP_DEVICE_CORE_LIMIT";
inline constexpr std::string_view kSharedDirVariable = "HIP_DEVICE_SHARED_DIR";  // only as NAME_<i>

// Parses a size such as "4096m", "4Gi" or "1.5 GB". The units K, M, G and T are always powers of
// 1024. Rejects 0, which means no limit to some interposers and no memory to others.
std::optional<Bytes> ParseSize(std::string_view text);

enum class Priority { kHigh, kLow };

// As in HAMi, 0 is high priority and any greater number is low.
std::optional<Priority> ParsePriority(std::string_view text);

// Parses an integer from 0 to 100, with an optional percent sign.
std::optional<int> ParsePercent(std::string_view text);

// A non-owning view of null-terminated NAME=value entries, as in /proc/PID/environ. For duplicate
// names the first entry applies. `gpu_index` is a zero-based index into these entries'
// ROCR_VISIBLE_DEVICES.
class Settings {
 public:
  constexpr Settings() = default;
  explicit Settings(std::string_view entries) : entries_(entries) {}

  // Whether the NAME=value `entry` is one of the interposer's variables.
  static bool IsKnownVariable(std::string_view entry);
  static bool IsMemoryLimit(std::string_view entry);

  bool empty() const;  // true if no entry satisfies IsKnownVariable
  bool has_memory_limit() const;
  bool has_cu_mask() const {
    return FindNonEmpty(kHsaMaskVariable) || FindNonEmpty(kHipMaskVariable);
  }
  // The GPU time limit in percent; an invalid value gives 1. As in HAMi, 0 and 100 mean no limit.
  // Without a limit the result is nullopt, or 100 if a shared directory is set, so that the
  // container still yields to other containers' exclusive windows.
  std::optional<int> time_limit() const;

  // Each returns the variable's value, or null if it is unset. FindNonEmpty and FindSharedDirectory
  // treat a blank value as unset.
  const char* Find(std::string_view name) const;
  const char* FindNonEmpty(std::string_view name) const;
  const char* FindMemoryLimit(size_t gpu_index) const;
  const char* FindSharedDirectory(size_t gpu_index) const;
  const char* ledger_path() const;  // never null

  // False if any value other than a memory limit is invalid. FindMemoryLimit's caller checks those.
  bool AreNonMemorySettingsValid() const;

  // Writes one line to standard error for each invalid value.
  void ReportInvalidValues() const;

 private:
  std::string_view entries_;
};

}  // namespace quotarig::settings
