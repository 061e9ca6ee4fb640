#include "interposer/settings/settings.h"

#include <algorithm>
#include <cstdint>

#include "interposer/settings/cu_masks.h"
#include "interposer/support/message.h"
#include "interposer/support/text.h"

namespace quotarig::settings {
namespace {

using support::ConsumeItem;
using support::ConsumeNumber;
using support::ConsumePrefix;
using support::Trim;

constexpr char kDefaultLedgerPath[] = "/tmp/quotarig-memory-ledger";

// Returns the first entry for which `matches` is true, or an empty view.
template <typename Predicate>
std::string_view FindFirstEntry(std::string_view entries, Predicate matches) {
  while (!entries.empty()) {
    const std::string_view entry = ConsumeItem(entries, '\0');
    if (matches(entry)) return entry;
  }
  return {};
}

std::string_view GetEntryName(std::string_view entry) {
  return entry.find('=') == std::string_view::npos ? "" : ConsumeItem(entry, '=');
}

const char* GetEntryValue(std::string_view entry) {
  return entry.empty() ? nullptr : entry.data() + GetEntryName(entry).size() + 1;
}

// Returns <i> if `name` is `base_name` followed by _<i>.
std::optional<uint64_t> ParseIndexSuffix(std::string_view name,
                                         std::string_view base_name = kMemoryLimitVariable) {
  if (!name.starts_with(base_name)) return std::nullopt;
  name.remove_prefix(base_name.size());
  return ConsumePrefix(name, "_") ? support::ParseNumber(name) : std::nullopt;
}

// Returns a description of the expected format if the value of `entry` is invalid, else null.
const char* GetExpectedFormatIfInvalid(std::string_view entry) {
  const std::string_view name = GetEntryName(entry);
  if (name.empty()) return nullptr;
  const std::string_view value = GetEntryValue(entry);
  if (Settings::IsMemoryLimit(entry) && !ParseSize(value)) return "a size such as 4096m or 4Gi";
  if (Trim(value).empty()) return nullptr;
  // With a relative path, each working directory would get its own ledger and thus its own limit.
  if (name == kLedgerPathVariable && !value.starts_with('/')) return "an absolute path";
  if (name == kTimeLimitVariable && !ParsePercent(value)) return "a whole percentage from 0 to 100";
  if (name == kHsaMaskVariable && !ParseHsaMask(value, 0)) return "a list such as 0:0-75;1:0-37";
  if (name == kHipMaskVariable && !ParseHipMask(value, false)) return "a mask such as 0xffff";
  if (name == kPriorityVariable && !ParsePriority(value))
    return "0 (high) or a greater number (low)";
  return nullptr;
}

}  // namespace

std::optional<Bytes> ParseSize(std::string_view text) {
  text = Trim(text);
  const std::optional<uint64_t> integer_part = ConsumeNumber(text);
  uint64_t millionths = 0;
  const bool has_fraction = ConsumePrefix(text, ".");
  if (has_fraction) {
    const size_t initial_size = text.size();
    const std::optional<uint64_t> fraction = ConsumeNumber(text);
    if (!fraction || initial_size - text.size() > 6) return std::nullopt;
    millionths = *fraction;
    for (size_t digits = initial_size - text.size(); digits < 6; ++digits) millionths *= 10;
  }
  text = Trim(text);
  int shift = 0;
  for (int power = 1; const char* unit : {"k", "m", "g", "t"}) {
    if (shift == 0 && ConsumePrefix(text, unit)) shift = 10 * power;
    ++power;
  }
  if (shift != 0) ConsumePrefix(text, "i");
  ConsumePrefix(text, "b");
  if (!text.empty() || !integer_part || *integer_part > (UINT64_MAX >> shift) ||
      (has_fraction && shift == 0)) {
    return std::nullopt;
  }
  const Bytes size((*integer_part << shift) + (millionths << shift) / 1'000'000);
  return size == Bytes(0) ? std::nullopt : std::optional(size);
}

std::optional<Priority> ParsePriority(std::string_view text) {
  const std::optional<uint64_t> number = support::ParseNumber(text);
  if (!number) return std::nullopt;
  return *number == 0 ? Priority::kHigh : Priority::kLow;
}

std::optional<int> ParsePercent(std::string_view text) {
  text = Trim(text);
  if (text.ends_with('%')) text.remove_suffix(1);
  const std::optional<uint64_t> number = support::ParseNumber(text);
  return number && *number <= 100 ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

bool Settings::IsKnownVariable(std::string_view entry) {
  const std::string_view name = GetEntryName(entry);
  return IsMemoryLimit(entry) || name == kLedgerPathVariable || name == kVisibleGpusVariable ||
         name == kHsaMaskVariable || name == kHipMaskVariable || name == kPriorityVariable ||
         name == kTimeLimitVariable || ParseIndexSuffix(name, kSharedDirVariable);
}

bool Settings::IsMemoryLimit(std::string_view entry) {
  return GetEntryName(entry) == kMemoryLimitVariable || ParseIndexSuffix(GetEntryName(entry));
}

bool Settings::empty() const { return FindFirstEntry(entries_, IsKnownVariable).empty(); }

bool Settings::has_memory_limit() const { return !FindFirstEntry(entries_, IsMemoryLimit).empty(); }

std::optional<int> Settings::time_limit() const {
  const char* text = FindNonEmpty(kTimeLimitVariable);
  const int percent = text != nullptr ? ParsePercent(text).value_or(1) : 0;
  if (percent % 100 != 0) return percent;
  const auto is_shared_dir = [](auto entry) {
    return ParseIndexSuffix(GetEntryName(entry), kSharedDirVariable);
  };
  return FindFirstEntry(entries_, is_shared_dir).empty() ? std::nullopt : std::optional(100);
}

const char* Settings::Find(std::string_view name) const {
  return GetEntryValue(
      FindFirstEntry(entries_, [&](auto entry) { return GetEntryName(entry) == name; }));
}

const char* Settings::FindNonEmpty(std::string_view name) const {
  const char* value = Find(name);
  return value == nullptr || Trim(value).empty() ? nullptr : value;
}

const char* Settings::FindMemoryLimit(size_t gpu_index) const {
  const char* per_gpu_limit = GetEntryValue(FindFirstEntry(
      entries_, [&](auto entry) { return ParseIndexSuffix(GetEntryName(entry)) == gpu_index; }));
  return per_gpu_limit != nullptr ? per_gpu_limit : Find(kMemoryLimitVariable);
}

const char* Settings::FindSharedDirectory(size_t gpu_index) const {
  const char* path = GetEntryValue(FindFirstEntry(entries_, [&](auto entry) {
    return ParseIndexSuffix(GetEntryName(entry), kSharedDirVariable) == gpu_index;
  }));
  return path == nullptr || Trim(path).empty() ? nullptr : path;
}

const char* Settings::ledger_path() const {
  const char* path = FindNonEmpty(kLedgerPathVariable);
  return path != nullptr ? path : kDefaultLedgerPath;
}

bool Settings::AreNonMemorySettingsValid() const {
  return FindFirstEntry(entries_,
                        [&](auto entry) {
                          return !IsMemoryLimit(entry) && GetExpectedFormatIfInvalid(entry) &&
                                 Find(GetEntryName(entry)) == GetEntryValue(entry);
                        })
      .empty();
}

void Settings::ReportInvalidValues() const {
  for (std::string_view rest = entries_; !rest.empty();) {
    const std::string_view entry = ConsumeItem(rest, '\0');
    const char* expected_format = GetExpectedFormatIfInvalid(entry);
    if (expected_format == nullptr || Find(GetEntryName(entry)) != GetEntryValue(entry)) continue;
    constexpr size_t kMaxPrintedLength = 200;
    support::PrintError({{entry.data(), std::min(entry.size(), kMaxPrintedLength)},
                         entry.size() > kMaxPrintedLength ? "... is not " : " is not ",
                         expected_format,
                         "; GPU memory will be refused"});
  }
}

}  // namespace quotarig::settings
