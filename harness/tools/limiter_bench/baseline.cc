#include "harness/tools/limiter_bench/baseline.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "harness/scenario/document/document_node.h"
#include "harness/scenario/schema/profile_text.h"
#include "harness/scenario/schema/table.h"
#include "harness/support/text/strings.h"
#include "harness/support/text/unicode.h"
#include "harness/tools/limiter_bench/reports.h"

namespace quotarig::limiter_bench {
namespace {

using scenario::DocumentNode;
using scenario::FormatTomlString;

// Large values vary more between machines than small ones.
constexpr double kRelativeTolerance = 0.2;

bool IsVariantUnderTest(const BenchResults& bench_results, const Measurement& measurement) {
  return std::ranges::count(bench_results.variants_under_test, measurement.variant) > 0;
}

const std::vector<DocumentNode>& GetTableEntries(const DocumentNode& table) {
  if (!table.is_table()) {
    scenario::ThrowInputError(table.origin, fmt::format("{} must be a table", Quote(table.key)));
  }
  return table.children;
}

Metrics ReadMetrics(const DocumentNode& table, bool may_be_negative) {
  Metrics metrics;
  for (const DocumentNode& item : GetTableEntries(table)) {
    const auto* info = std::ranges::find(kBenchMetrics, item.key, &BenchMetricInfo::name);
    if (info == kBenchMetrics.end()) {
      scenario::ThrowInputError(item.origin,
                                fmt::format("unknown metric {}{}", Quote(item.key),
                                            FormatSuggestion(item.key, ListNames(kBenchMetrics))));
    }
    constexpr int64_t kMaxMagnitude = 1'000'000'000;
    metrics[info->metric] = scenario::FieldValue(item, item.key)
                                .AsNumber(may_be_negative ? -kMaxMagnitude : 0, kMaxMagnitude);
  }
  return metrics;
}

NoiseProfile ReadNoiseProfile(const DocumentNode& table) {
  const auto* name = std::ranges::find(kNoiseProfileNames, table.key);
  if (name == kNoiseProfileNames.end()) {
    scenario::ThrowInputError(
        table.origin,
        fmt::format("unknown world {}: expected normal or tripled", Quote(table.key)));
  }
  return static_cast<NoiseProfile>(name - kNoiseProfileNames.begin());
}

// Rounds to the precision of the tables, so that an update rewrites only lines that visibly
// changed.
double RoundMetric(Metric metric, double value) {
  const double steps = std::pow(10, kBenchMetrics[metric].decimals) * kBenchMetrics[metric].scale;
  return std::round(value * steps) / steps + 0.0;
}

std::string FormatTomlMetrics(const Metrics& metrics) {
  std::string text;
  for (const BenchMetricInfo& info : kBenchMetrics) {
    if (!metrics[info.metric]) continue;
    text += fmt::format("{} {} = {}", text.empty() ? "" : ",", info.name,
                        RoundMetric(info.metric, *metrics[info.metric]));
  }
  return "{" + text + " }";
}

}  // namespace

Baseline::Baseline(std::string backend) : backend_(std::move(backend)) {
  for (const BenchMetricInfo& info : kBenchMetrics) tolerances_[info.metric] = info.tolerance;
}

Baseline Baseline::Read(const std::string& path, scenario::FileStore files) {
  const DocumentNode root = scenario::LoadToml(path, files);
  scenario::CheckFormat(root);
  const DocumentNode* backend = root.Find("backend");
  if (backend == nullptr)
    scenario::ThrowInputError(root.origin, "not a baseline file: the key \"backend\" is missing");
  Baseline baseline(scenario::FieldValue(*backend, "backend").AsString());
  for (const DocumentNode& item : root.children) {
    if (item.key == "tolerance") {
      const Metrics file_tolerances = ReadMetrics(item, false);
      for (const BenchMetricInfo& info : kBenchMetrics) {
        baseline.tolerances_[info.metric] = file_tolerances[info.metric].value_or(info.tolerance);
      }
    } else if (item.key == "column") {
      for (const DocumentNode& variant : GetTableEntries(item)) baseline.ReadVariant(variant);
    } else if (item.key != "format" && item.key != "backend") {
      scenario::ThrowInputError(item.origin,
                                fmt::format("unknown key {}: a baseline file has format, backend, "
                                            "[tolerance] and [column.NAME.WORLD]",
                                            Quote(item.key)));
    }
  }
  return baseline;
}

void Baseline::ReadVariant(const DocumentNode& variant) {
  for (const DocumentNode& profile_table : GetTableEntries(variant)) {
    const NoiseProfile noise_profile = ReadNoiseProfile(profile_table);
    for (const DocumentNode& cell : GetTableEntries(profile_table)) {
      metrics_by_key_[{variant.key, noise_profile, cell.key}] = ReadMetrics(cell, true);
    }
  }
}

Baseline::Key Baseline::MakeKey(const Measurement& measurement) {
  return {SanitizeUtf8(measurement.variant), measurement.noise_profile,
          SanitizeUtf8(measurement.cell)};
}

std::string Baseline::FormatEntryMessage(const Key& key, const std::string& message) {
  const auto& [variant, noise_profile, cell] = key;
  return fmt::format("{}, {}, {}: {}", cell, variant, GetName(noise_profile), message);
}

std::vector<Baseline::Key> Baseline::FindRemovedCells(const BenchResults& bench_results) const {
  std::set<Key> present;
  for (const Measurement& measurement : bench_results.measurements)
    present.insert(MakeKey(measurement));
  std::vector<Key> removed;
  for (const auto& [key, metrics] : metrics_by_key_) {
    if (!present.contains(key) &&
        std::ranges::count(bench_results.variants_under_test, std::get<0>(key)) > 0 &&
        std::ranges::count(bench_results.noise_profiles, std::get<NoiseProfile>(key)) > 0) {
      removed.push_back(key);
    }
  }
  return removed;
}

std::vector<std::string> Baseline::FindRegressions(const BenchResults& bench_results,
                                                   bool is_full_matrix) const {
  std::vector<std::string> lines;
  const auto add = [&](const Key& key, const std::string& message) {
    lines.push_back(FormatEntryMessage(key, message));
  };
  for (const Measurement& measurement : bench_results.measurements) {
    if (!IsVariantUnderTest(bench_results, measurement)) continue;
    const Key key = MakeKey(measurement);
    const auto entry = metrics_by_key_.find(key);
    if (entry == metrics_by_key_.end()) {
      if (measurement.status != results::Status::kSkipped) add(key, "it is not in the baseline");
      continue;
    }
    if (measurement.status != results::Status::kPassed) {
      add(key, "it has no figures now");
      continue;
    }
    for (const BenchMetricInfo& info : kBenchMetrics) {
      const std::optional<double> baseline_value = entry->second[info.metric];
      const std::optional<double> current_value = measurement.metrics[info.metric];
      if (!baseline_value ||
          (current_value && IsWithinTolerance(info.metric, *baseline_value, *current_value)))
        continue;
      add(key, fmt::format("{} is {}, and was {}", info.heading,
                           current_value ? FormatMetric(info.metric, current_value) : "unknown",
                           FormatMetric(info.metric, baseline_value)));
    }
  }
  if (!is_full_matrix) return lines;
  for (const Key& key : FindRemovedCells(bench_results))
    add(key, "it is in the baseline, but no longer a cell");
  return lines;
}

bool Baseline::IsWithinTolerance(Metric metric, double baseline_value, double current_value) const {
  const double baseline_deviation = ComputeDeviation(metric, baseline_value);
  return ComputeDeviation(metric, RoundMetric(metric, current_value)) <=
         baseline_deviation + tolerances_[metric] +
             kRelativeTolerance * std::abs(baseline_deviation);
}

std::vector<std::string> Baseline::Update(const BenchResults& bench_results, bool is_full_matrix) {
  std::vector<std::string> dropped;
  for (const Key& key : is_full_matrix ? FindRemovedCells(bench_results) : std::vector<Key>()) {
    metrics_by_key_.erase(key);
    dropped.push_back(
        FormatEntryMessage(key, "it is no longer a cell, and is dropped from the baseline"));
  }
  for (const Measurement& measurement : bench_results.measurements) {
    if (!IsVariantUnderTest(bench_results, measurement)) continue;
    if (measurement.status == results::Status::kPassed) {
      metrics_by_key_[MakeKey(measurement)] = measurement.metrics;
    } else {
      metrics_by_key_.erase(MakeKey(measurement));
    }
  }
  return dropped;
}

std::string Baseline::ToToml() const {
  std::string text = fmt::format(
      "# Written by `quotarig bench --update`, which keeps the tolerances.\n"
      "format = 1\nbackend = {}\n\n"
      "# A figure may get worse by this much, and by a fifth of what it is off the ideal.\n"
      "[tolerance]\n",
      FormatTomlString(backend_));
  for (const BenchMetricInfo& info : kBenchMetrics) {
    text += fmt::format("{} = {}\n", info.name, tolerances_[info.metric]);
  }
  std::string section;
  for (const auto& [key, metrics] : metrics_by_key_) {
    const auto& [variant, noise_profile, cell] = key;
    const std::string heading =
        fmt::format("\n[column.{}.{}]\n", FormatTomlString(variant), GetName(noise_profile));
    if (std::exchange(section, heading) != heading) text += heading;
    text += fmt::format("{} = {}\n", FormatTomlString(cell), FormatTomlMetrics(metrics));
  }
  return text;
}

}  // namespace quotarig::limiter_bench
