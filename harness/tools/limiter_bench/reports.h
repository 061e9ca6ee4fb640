// Output formats for benchmark results.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/tools/limiter_bench/measurement.h"

namespace quotarig::limiter_bench {

// Formats `value` for a table, in the unit of the metric's heading. Returns "-" if it is unset.
std::string FormatMetric(Metric metric, std::optional<double> value);

// Returns a sentence that states whether the results are simulated or measured on hardware.
std::string FormatProvenance(const BenchResults& bench_results);

std::string ToTerminal(const BenchResults& bench_results, bool use_color);

struct MarkdownExtras {
  std::optional<std::string> plot;  // path relative to the Markdown file
  // The result of Baseline::FindRegressions; unset if there was no baseline comparison.
  std::optional<std::vector<std::string>> regressions;
};
std::string ToMarkdown(const BenchResults& bench_results, const MarkdownExtras& extras);

std::string ToJson(const BenchResults& bench_results);

// Plots delivered against requested share, with one panel per limiter variant.
std::string ToSvg(const BenchResults& bench_results);

}  // namespace quotarig::limiter_bench
