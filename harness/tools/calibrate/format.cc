#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "harness/results/evaluation/units.h"
#include "harness/results/report/layout.h"
#include "harness/scenario/schema/profile_text.h"
#include "harness/support/text/unicode.h"
#include "harness/tools/calibrate/calibrate.h"

namespace quotarig::calibrate {
namespace {

using report::Color;

std::string FormatPointValue(Reduction reduction, double value) {
  if (reduction == Reduction::kRate) return fmt::format("{:.1f} GB/s", value / 1e9);
  return results::Format(
      value, reduction == Reduction::kSpeed ? scenario::Unit::kPercent : scenario::Unit::kSeconds,
      results::Precision::kBrief);
}

// Uses the syntax of a profile file.
std::string FormatTomlValue(const Estimate& estimate, double value) {
  if (estimate.is_time)
    return scenario::FormatTomlString(results::Format(sim::RoundToDuration(value)));
  return value >= 1e9 ? fmt::format("{}e9", value / 1e9) : fmt::format("{}", value);
}

// In percent. A difference of two times can be measured as 0 or less.
double ComputePercentError(const DataPoint& point, double predicted) {
  return 100 * (predicted - point.measured) / std::max(std::abs(point.measured), 1e-9);
}

std::string FormatPointTable(const Calibration& calibration, bool use_color) {
  constexpr double kLargeError = 15;
  std::vector<report::Row> rows(1);
  for (const char* heading : {"point", "measured", "base", "new profile", "error"}) {
    rows[0].push_back({heading, Color::kBold});
  }
  for (const DataPoint& point : calibration.points) {
    const double error = ComputePercentError(point, point.fitted_prediction);
    rows.push_back({{point.name},
                    {FormatPointValue(point.reduction, point.measured)},
                    {FormatPointValue(point.reduction, point.base_prediction)},
                    {FormatPointValue(point.reduction, point.fitted_prediction)},
                    {fmt::format("{:+.1f}%", error),
                     std::abs(error) > kLargeError ? Color::kYellow : Color::kDefault}});
  }
  return report::FormatTable(rows, use_color);
}

std::string FormatErrorStatistics(const Calibration& calibration, double DataPoint::*predicted) {
  std::vector<double> errors;
  errors.reserve(calibration.points.size());
  for (const DataPoint& point : calibration.points) {
    errors.push_back(std::abs(ComputePercentError(point, point.*predicted)));
  }
  std::ranges::sort(errors);
  return fmt::format("median {:.1f}%, largest {:.1f}%", errors[errors.size() / 2], errors.back());
}

std::string FormatResidualError(const Calibration& calibration) {
  return fmt::format("Error over {} points: {} (the base had {})", calibration.points.size(),
                     FormatErrorStatistics(calibration, &DataPoint::fitted_prediction),
                     FormatErrorStatistics(calibration, &DataPoint::base_prediction));
}

std::string FormatFitStatus(const Estimate& estimate) {
  if (estimate.status == FitStatus::kKept) return "not determined: left as in the base";
  if (estimate.status == FitStatus::kAssumed)
    return "not determined, but the base value is ruled out";
  return fmt::format("standard error {:.1f}%", 100 * estimate.relative_error);
}

std::string FormatTomlComment(const std::string& lines) {
  std::string text;
  for (const std::string_view line : Split(lines, '\n')) {
    if (!line.empty()) text += fmt::format("# {}\n", EscapeForDisplay(line));
  }
  return text;
}

}  // namespace

std::string FormatCalibration(const Calibration& calibration, bool use_color) {
  std::vector<report::Row> rows = {
      {{"parameter", Color::kBold}, {"base", Color::kBold}, {"new profile", Color::kBold}}};
  for (const Estimate& estimate : calibration.estimates) {
    rows.push_back({{estimate.name},
                    {FormatTomlValue(estimate, estimate.base_value)},
                    {FormatTomlValue(estimate, estimate.fitted_value)},
                    {FormatFitStatus(estimate),
                     estimate.status == FitStatus::kFitted ? Color::kDefault : Color::kYellow}});
  }
  return fmt::format("\n{}\n{}\n{}\n", FormatPointTable(calibration, use_color),
                     report::FormatTable(rows, use_color), FormatResidualError(calibration));
}

std::string FormatProfile(const Calibration& calibration, const std::string& base,
                          const std::string& origin) {
  const auto lines = [&](FitStatus status, const char* prefix) {
    std::string text;
    for (const Estimate& estimate : calibration.estimates) {
      if (estimate.status != status) continue;
      text +=
          fmt::format("{}{} = {}  # {}\n", prefix, estimate.name,
                      FormatTomlValue(estimate, estimate.fitted_value), FormatFitStatus(estimate));
    }
    return text;
  };
  const std::string assumed = lines(FitStatus::kAssumed, "") + lines(FitStatus::kKept, "# ");
  return fmt::format("{}format = 1\nbase = {}\n\n[fitted]\n{}{}{}\n{}",
                     FormatTomlComment(origin + "\n" + FormatResidualError(calibration)),
                     scenario::FormatTomlString(base), lines(FitStatus::kFitted, ""),
                     assumed.empty() ? "" : "\n[assumed]\n", assumed,
                     FormatTomlComment(FormatPointTable(calibration, false)));
}

}  // namespace quotarig::calibrate
