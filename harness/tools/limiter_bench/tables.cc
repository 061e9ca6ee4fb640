// The terminal and Markdown reports, which share their tables.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <span>
#include <utility>

#include "harness/results/report/layout.h"
#include "harness/results/run_log/backend_capabilities.h"
#include "harness/support/text/unicode.h"
#include "harness/tools/limiter_bench/reports.h"
#include "harness/tools/limiter_bench/summary.h"

namespace quotarig::limiter_bench {
namespace {

using report::Color;
using report::Row;
using Rows = std::vector<Row>;  // the first row is the header

Row MakeHeaderRow(std::initializer_list<std::string_view> first, bool with_metrics = true) {
  Row row;
  for (const std::string_view heading : first) row.push_back({std::string(heading), Color::kDim});
  if (!with_metrics) return row;
  for (const BenchMetricInfo& info : kBenchMetrics)
    row.push_back({std::string(info.heading), Color::kDim});
  return row;
}

void AppendMetricCells(const Metrics& metrics, Row& row) {
  for (const BenchMetricInfo& info : kBenchMetrics)
    row.push_back({FormatMetric(info.metric, metrics[info.metric])});
}

std::string FormatPercent(std::optional<double> value, int decimals) {
  return value ? fmt::format("{:.{}f}", *value, decimals) : "-";
}

Rows MakeMeasurementRows(const BenchResults& bench_results, NoiseProfile noise_profile) {
  Rows rows = {MakeHeaderRow({"cell", "column"})};
  for (const Measurement& measurement : bench_results.measurements) {
    if (measurement.noise_profile != noise_profile) continue;
    Row& row = rows.emplace_back(
        Row{{measurement.variant == bench_results.variants.front() ? measurement.cell : ""},
            {measurement.variant}});
    if (measurement.status == results::Status::kPassed) {
      AppendMetricCells(measurement.metrics, row);
    } else {
      row.push_back(
          {std::string(GetName(measurement.status)), report::GetStatusColor(measurement.status)});
    }
  }
  return rows;
}

// One row per pod, used when there is only one limiter variant.
Rows MakeShareRows(const BenchResults& bench_results, NoiseProfile noise_profile) {
  Rows rows = {MakeHeaderRow({"cell", "pod", "group", "limit", "wanted", "delivered"})};
  for (const Measurement& measurement : bench_results.measurements) {
    if (measurement.noise_profile != noise_profile) continue;
    if (measurement.shares.empty()) {
      rows.push_back(
          {{measurement.cell},
           {std::string(GetName(measurement.status)), report::GetStatusColor(measurement.status)}});
    }
    for (const PodShare& share : measurement.shares) {
      AppendMetricCells(
          share.metrics,
          rows.emplace_back(Row{{&share == &measurement.shares.front() ? measurement.cell : ""},
                                {share.pod},
                                {std::string(GetGroupInfo(share.group).name)},
                                {std::to_string(share.limit)},
                                {FormatPercent(share.demand, 1)},
                                {FormatPercent(share.delivered, 1)}}));
    }
  }
  return rows;
}

// A row for each cell, in which the smallest errors are bold.
Rows MakeErrorRows(const BenchResults& bench_results, NoiseProfile noise_profile) {
  Rows rows = {MakeHeaderRow({"cell"}, false)};
  for (const std::string& variant : bench_results.variants) rows.front().push_back({variant});
  const auto get_error_tenths = [](const Measurement& measurement) {
    return measurement.metrics[kError] ? std::round(std::abs(*measurement.metrics[kError]) * 10)
                                       : HUGE_VAL;
  };
  for (size_t first = 0; first < bench_results.measurements.size();
       first += bench_results.variants.size()) {
    const std::span<const Measurement> measurements(&bench_results.measurements[first],
                                                    bench_results.variants.size());
    if (measurements.front().noise_profile != noise_profile) continue;
    const double min_error =
        get_error_tenths(*std::ranges::min_element(measurements, {}, get_error_tenths));
    Row& row = rows.emplace_back(Row{{measurements.front().cell}});
    for (const Measurement& measurement : measurements) {
      const bool is_best =
          measurement.metrics[kError] && get_error_tenths(measurement) == min_error;
      row.push_back({FormatMetric(kError, measurement.metrics[kError]),
                     is_best ? Color::kBold : Color::kDefault});
    }
  }
  return rows;
}

Rows MakeSummaryRows(const std::vector<Summary>& summaries, NoiseProfile noise_profile) {
  Rows rows = {MakeHeaderRow({"group", "column", "pods", "mean error"})};
  std::optional<PodGroup> previous;
  for (const Summary& summary : summaries) {
    if (summary.noise_profile != noise_profile) continue;
    const bool is_first = std::exchange(previous, summary.group) != summary.group;
    AppendMetricCells(
        summary.worst_metrics,
        rows.emplace_back(Row{{is_first ? std::string(GetGroupInfo(summary.group).name) : ""},
                              {summary.variant},
                              {std::to_string(summary.share_count)},
                              {FormatPercent(summary.mean_error, 2)}}));
  }
  return rows;
}

Rows MakeTargetRows(const BenchResults& bench_results) {
  Rows rows = {
      MakeHeaderRow({"column", "world", "group", "measure", "found", "at most", ""}, false)};
  for (const Target& target : EvaluateTargets(bench_results)) {
    rows.push_back(
        {{target.variant},
         {std::string(GetName(target.noise_profile))},
         {std::string(GetGroupInfo(target.group).name)},
         {target.measure},
         {FormatPercent(target.value, 2)},
         {FormatPercent(target.max_value, 0)},
         {target.is_met() ? "met" : "missed", target.is_met() ? Color::kGreen : Color::kRed}});
  }
  return rows;
}

std::vector<std::string> ListUnscoredMeasurements(const BenchResults& bench_results) {
  std::vector<std::string> lines;
  for (const Measurement& measurement : bench_results.measurements) {
    if (measurement.status == results::Status::kPassed) continue;
    lines.push_back(fmt::format("{}, {}, {}: {}: {}", measurement.cell, measurement.variant,
                                GetName(measurement.noise_profile), GetName(measurement.status),
                                measurement.message));
  }
  return lines;
}

std::string EscapeMarkdown(std::string_view text) {
  std::string escaped;
  for (const char c : EscapeForDisplay(text)) {
    if (std::string_view("\\`*_[]<>|&~$#@!").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string EncodeMarkdownLink(std::string_view path) {
  std::string link;
  for (const unsigned char c : path) {
    const bool is_safe = std::isalnum(c) != 0 || c == '/' || c == '.' || c == '-' || c == '_';
    link += is_safe ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return link;
}

// Columns after the first `text_column_count` are numeric and right-aligned.
std::string FormatMarkdownTable(const Rows& rows, size_t text_column_count) {
  std::string text;
  for (const Row& row : rows) {
    for (const report::Cell& cell : row) {
      const char* mark = cell.color == Color::kBold || cell.color == Color::kRed ? "**" : "";
      text += fmt::format("| {0}{1}{0} ", mark, EscapeMarkdown(cell.text));
    }
    text += "|\n";
    if (&row != &rows.front()) continue;
    for (size_t column = 0; column < row.size(); ++column)
      text += column < text_column_count ? "|---" : "|--:";
    text += "|\n";
  }
  return text + "\n";
}

std::string FormatMarkdownList(const char* title, const std::vector<std::string>& lines) {
  if (lines.empty()) return "";
  std::string text = fmt::format("## {}\n\n", title);
  for (const std::string& line : lines) text += "- " + EscapeMarkdown(line) + "\n";
  return text + "\n";
}

std::string FormatMarkdownSection(const BenchResults& bench_results,
                                  const std::vector<Summary>& summaries,
                                  NoiseProfile noise_profile) {
  return fmt::format(
      "## The {} world\n\n{}"
      "<details><summary>Each cell's worst error, with the smallest in bold</summary>\n\n"
      "{}</details>\n\n"
      "<details><summary>Every metric of each cell</summary>\n\n{}</details>\n\n",
      GetName(noise_profile), FormatMarkdownTable(MakeSummaryRows(summaries, noise_profile), 2),
      FormatMarkdownTable(MakeErrorRows(bench_results, noise_profile), 1),
      FormatMarkdownTable(MakeMeasurementRows(bench_results, noise_profile), 2));
}

}  // namespace

std::string FormatMetric(Metric metric, std::optional<double> value) {
  if (!value) return "-";
  const BenchMetricInfo& info = kBenchMetrics[metric];
  std::string digits = fmt::format("{:.{}f}", std::abs(*value) * info.scale, info.decimals);
  if (digits.find_first_not_of("0.") == std::string::npos) return digits;
  return (*value < 0 ? "-" : metric == kError ? "+" : "") + digits;
}

std::string FormatProvenance(const BenchResults& bench_results) {
  const run_log::DataSource source =
      run_log::GetDataSource(bench_results.backend, bench_results.real_device);
  if (source == run_log::DataSource::kSimulation) {
    return fmt::format("These figures are simulated, with seed {}. None comes from a card.",
                       bench_results.seed);
  }
  if (source == run_log::DataSource::kNoRealDevice) {
    return "The device was not real. None of these figures comes from a card.";
  }
  return fmt::format("These figures were measured on the {} backend.", bench_results.backend);
}

std::string ToTerminal(const BenchResults& bench_results, bool use_color) {
  std::string text;
  const auto add = [&](const std::string& title, const Rows& rows) {
    if (rows.size() < 2) return;
    text += report::Colorize(title, Color::kBold, use_color) + "\n" +
            report::FormatTable(rows, use_color) + "\n";
  };
  for (const NoiseProfile noise_profile : bench_results.noise_profiles) {
    add(fmt::format("The {} world", GetName(noise_profile)),
        bench_results.variants.size() == 1 ? MakeShareRows(bench_results, noise_profile)
                                           : MakeMeasurementRows(bench_results, noise_profile));
  }
  const std::vector<Summary> summaries = Summarize(bench_results);
  for (const NoiseProfile noise_profile : bench_results.noise_profiles) {
    add(fmt::format("The mean and the worst in the {} world", GetName(noise_profile)),
        MakeSummaryRows(summaries, noise_profile));
  }
  add("Targets", MakeTargetRows(bench_results));
  for (const std::string& line : ListUnscoredMeasurements(bench_results))
    text += EscapeForDisplay(line) + "\n";
  return text + FormatProvenance(bench_results) + "\n";
}

std::string ToMarkdown(const BenchResults& bench_results, const MarkdownExtras& extras) {
  std::string text = fmt::format(
      "<!-- Generated by `quotarig bench --markdown`. -->\n# Limiter benchmark\n\n{}\n\n",
      FormatProvenance(bench_results));
  if (extras.regressions) {
    text += extras.regressions->empty()
                ? "Nothing is worse than the baseline allows.\n\n"
                : FormatMarkdownList("Against the baseline", *extras.regressions);
  }
  if (extras.plot) {
    text += fmt::format("![Delivered against requested share]({})\n\n",
                        EncodeMarkdownLink(*extras.plot));
  }
  text +=
      "Error and overshoot are in percentage points of the GPU's time. Every figure but the mean "
      "error is that of the worst pod. Pods are grouped by their situation:\n\n";
  for (const GroupInfo& info : kGroups) text += fmt::format("- `{}`: {}\n", info.name, info.title);
  text += "\n";
  if (const Rows targets = MakeTargetRows(bench_results); targets.size() > 1) {
    text += "## Targets\n\n" + FormatMarkdownTable(targets, 4);
  }
  const std::vector<Summary> summaries = Summarize(bench_results);
  for (const NoiseProfile noise_profile : bench_results.noise_profiles)
    text += FormatMarkdownSection(bench_results, summaries, noise_profile);
  text += FormatMarkdownList("Without figures", ListUnscoredMeasurements(bench_results));
  text.pop_back();
  return text;
}

}  // namespace quotarig::limiter_bench
