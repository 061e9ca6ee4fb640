#include "harness/results/evaluation/units.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <span>
#include <string_view>

namespace quotarig::results {
namespace {

using scenario::Unit;

struct Scale {
  double size;
  std::string_view symbol;
};

constexpr std::array<Scale, 5> kSizes = {
    {{0x1p40, "TiB"}, {0x1p30, "GiB"}, {0x1p20, "MiB"}, {0x1p10, "KiB"}, {1, "B"}}};
constexpr std::array<Scale, 4> kTimes = {{{1, "s"}, {1e-3, "ms"}, {1e-6, "us"}, {1e-9, "ns"}}};

constexpr int kBriefDigits = 4;
constexpr int kRatioDigits = 8;
constexpr int kTimeDigits = 14;  // a day in nanoseconds

Scale SelectScale(double value, std::span<const Scale> scales) {
  for (const Scale& scale : scales) {
    if (value == 0 ? scale.size == 1 : std::abs(value) >= scale.size) return scale;
  }
  return scales.back();
}

// Rounds only the fraction, and keeps large numbers free of exponents.
std::string FormatDigits(double value, int digits) {
  const bool is_integer = std::abs(value) >= std::pow(10, digits) - 1 && std::abs(value) < 1e18;
  return is_integer ? fmt::format("{:.0f}", value) : fmt::format("{:.{}g}", value, digits);
}

std::string FormatByteCount(double bytes, bool brief) {
  const Scale scale = SelectScale(bytes, kSizes);
  const double scaled = bytes / scale.size;
  std::string text = fmt::format("{} {}", FormatDigits(scaled, kBriefDigits), scale.symbol);
  const bool exact = std::fmod(scaled, scaled < 100 ? 0.25 : 1) == 0;
  if (brief || exact) return text;
  if (bytes < 0x1p40 && std::fmod(bytes, 0x1p20) == 0) {
    return fmt::format("{:.0f} MiB", bytes / 0x1p20);
  }
  return fmt::format("{} ({:.0f} bytes)", text, bytes);
}

std::string FormatNumber(double value, Unit unit, bool brief) {
  if (unit == Unit::kBytes) return FormatByteCount(value, brief);
  if (unit == Unit::kSeconds) {
    const Scale scale = SelectScale(value, kTimes);
    return fmt::format("{} {}",
                       FormatDigits(value / scale.size, brief ? kBriefDigits : kTimeDigits),
                       scale.symbol);
  }
  return FormatDigits(value, brief ? kBriefDigits : kRatioDigits) +
         (unit == Unit::kPercent ? "%" : "");
}

}  // namespace

std::string Format(const scenario::Value& value, Unit unit, Precision precision) {
  const bool brief = precision == Precision::kBrief;
  if (const auto* number = std::get_if<double>(&value)) return FormatNumber(*number, unit, brief);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  std::string items;
  std::string_view separator;
  for (const std::string& item : std::get<std::vector<std::string>>(value)) {
    items.append(separator).append(item);
    separator = ", ";
  }
  return fmt::format("[{}]", items);
}

std::string FormatQuoted(const scenario::Value& value, Unit unit) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr && unit == Unit::kString ? fmt::format("\"{}\"", *text)
                                                  : Format(value, unit);
}

std::string Format(Duration span) {
  const Scale scale = SelectScale(ToSeconds(span), kTimes);
  return fmt::format("{}{}", FormatDigits(ToSeconds(span) / scale.size, kTimeDigits), scale.symbol);
}

}  // namespace quotarig::results
