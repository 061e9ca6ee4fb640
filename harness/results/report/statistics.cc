#include "harness/results/report/statistics.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "harness/results/evaluation/units.h"
#include "harness/results/report/layout.h"

namespace quotarig::report {

std::string FormatRepeatStatistics(const results::Result& result, bool use_color) {
  constexpr size_t kMaxRows = 20;
  if (!result.statistics) return "";
  const results::RepeatStatistics& statistics = *result.statistics;
  std::vector<Row> rows = {{{""},
                            {"min", Color::kDim},
                            {"median", Color::kDim},
                            {"max", Color::kDim},
                            {"stddev", Color::kDim}}};
  std::set<std::string_view> differing;
  for (const auto* entries : {&statistics.checks, &statistics.metrics}) {
    for (const results::SampleStatistics& entry : *entries) {
      if (entry.min == entry.max || !differing.insert(entry.name).second) continue;
      if (differing.size() > kMaxRows) continue;
      Row& row = rows.emplace_back(Row{{entry.name}});
      for (const double value : {entry.min, entry.median, entry.max, entry.stddev}) {
        row.push_back(
            {results::Format(value, GetInfo(entry.metric).unit, results::Precision::kBrief)});
      }
    }
  }
  if (differing.size() > kMaxRows) {
    rows.push_back({{fmt::format("and {} more", differing.size() - kMaxRows), Color::kDim}});
  }
  const std::string heading =
      fmt::format("  {} of {} runs passed", statistics.run_count - statistics.failed_count,
                  statistics.run_count);
  return differing.empty() ? heading + ", all with the same values\n"
                           : heading + "; these values differed:\n" + FormatTable(rows, use_color);
}

}  // namespace quotarig::report
