#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "harness/results/evaluation/units.h"
#include "harness/results/report/layout.h"
#include "harness/support/text/unicode.h"
#include "harness/tools/compare/compare.h"

namespace quotarig::compare {
namespace {

using report::Color;

std::string FormatReturnValue(const std::string& key, uint64_t value) {
  const auto info = std::ranges::find(scenario::kReturnKeys, key, &scenario::ReturnKeyInfo::name);
  const bool is_size = info != scenario::kReturnKeys.end() && info->is_size;
  return results::Format(static_cast<double>(value),
                         is_size ? scenario::Unit::kBytes : scenario::Unit::kNumber);
}

std::string FormatStepResult(const record::Step* step, const record::Step* other) {
  if (step == nullptr) return "never reached";
  std::string text;
  const auto add = [&](const std::string& more) { text.append(text.empty() ? "" : ", ") += more; };
  if (other != nullptr && other->action != step->action) {
    add(fmt::format("{} at {}", step->action, ToString(step->location)));
  }
  for (const auto& [status, count] : step->status_counts) {
    add(step->status_counts.size() > 1 ? fmt::format("{} x{}", status, count) : status);
  }
  for (const auto& [key, range] : step->return_values) {
    add(fmt::format("{} = {}", key, FormatReturnValue(key, range.min)));
    if (range.max != range.min) text.append(" to ") += FormatReturnValue(key, range.max);
  }
  if (!step->error.empty()) add(step->error);
  if (step->status_counts.empty() && step->error.empty()) add("never finished");
  return text;
}

std::string FormatStepPair(const StepPair& pair, bool use_color) {
  const record::Step& step = pair.get_present();
  const std::string heading =
      fmt::format("{}: first step of {} that differs: {} {}", ToString(step.location), step.process,
                  step.path, step.action);
  return fmt::format("  {}\n    A: {}\n    B: {}\n",
                     report::Colorize(heading, Color::kBold, use_color),
                     EscapeForDisplay(FormatStepResult(pair.a, pair.b)),
                     EscapeForDisplay(FormatStepResult(pair.b, pair.a)));
}

report::Row MakeDifferenceRow(const Difference& difference) {
  const auto format_value = [&](const std::optional<scenario::Value>& value,
                                results::Precision precision) {
    return value ? results::Format(*value, difference.unit, precision) : "undefined";
  };
  auto precision = results::Precision::kBrief;
  if (format_value(difference.a, precision) == format_value(difference.b, precision)) {
    precision = results::Precision::kFull;
  }
  std::string change;
  if (const std::optional<double> percent = difference.percent) {
    change = std::abs(*percent) < 100 ? fmt::format("{:+.3g}%", *percent)
                                      : fmt::format("{:+.0f}%", *percent);
  }
  const std::array<report::Cell, 3> kind_labels = {{{"differs", Color::kRed},
                                                    {"within tolerance", Color::kDim},
                                                    {"not comparable", Color::kDim}}};
  return {{difference.subject},
          {difference.metric},
          {format_value(difference.a, precision)},
          {format_value(difference.b, precision)},
          {change},
          kind_labels[static_cast<size_t>(difference.kind)]};
}

std::string FormatComparison(const Comparison& comparison, bool use_color) {
  const record::RecordedResult* a = comparison.a;
  const record::RecordedResult* b = comparison.b;
  std::string name = (a != nullptr ? a : b)->name;
  if (a == nullptr || b == nullptr) {
    name += a != nullptr ? ": only in A" : ": only in B";
  } else if (a->name != b->name) {
    name += " and " + b->name;
  }
  const std::array<report::Cell, 3> status_labels = {
      {{"agrees ", Color::kGreen}, {"differs", Color::kRed}, {"skipped", Color::kYellow}}};
  const report::Cell& status = status_labels[static_cast<size_t>(comparison.status)];
  std::string text = fmt::format("{} {}\n", report::Colorize(status.text, status.color, use_color),
                                 EscapeForDisplay(name));
  for (const auto& [label, side] : {std::pair{'A', a}, {'B', b}}) {
    if (side == nullptr || !side->digest.empty()) continue;
    text += fmt::format("  {} did not run: {}\n", label, EscapeForDisplay(side->message));
  }
  for (const StepPair& pair : comparison.first_differing_steps)
    text += FormatStepPair(pair, use_color);
  if (comparison.differences.empty()) return text;
  std::vector<report::Row> rows = {{{""}, {""}, {"A", Color::kBold}, {"B", Color::kBold}}};
  for (const Difference& difference : comparison.differences)
    rows.push_back(MakeDifferenceRow(difference));
  return text + report::FormatTable(rows, use_color);
}

}  // namespace

std::string FormatComparisons(std::span<const Comparison> comparisons, bool use_color) {
  std::string text;
  for (const Comparison& comparison : comparisons) text += FormatComparison(comparison, use_color);
  const auto count = [&](ComparisonStatus status) {
    return std::ranges::count(comparisons, status, &Comparison::status);
  };
  text += fmt::format("\n{} agree, {} differ", count(ComparisonStatus::kMatches),
                      count(ComparisonStatus::kDiffers));
  if (count(ComparisonStatus::kSkipped) > 0)
    text += fmt::format(", {} skipped", count(ComparisonStatus::kSkipped));
  return text + "\n";
}

}  // namespace quotarig::compare
