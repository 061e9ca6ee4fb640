// Implements FormatSweepTables() of terminal.h.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "harness/results/evaluation/units.h"
#include "harness/results/report/layout.h"
#include "harness/results/report/terminal.h"
#include "harness/support/text/strings.h"

namespace quotarig::report {
namespace {

using results::Check;
using results::Result;
using scenario::Metric;
using Checks = std::vector<const Check*>;

// The checks that one [[expect]] produced, by row.
struct Column {
  std::vector<Checks> rows;
  Checks all;
};

bool IsAdditive(const Check& check) {
  constexpr std::array kAdditive = {Metric::kMemoryMib,   Metric::kCus,      Metric::kKernels,
                                    Metric::kGpuTime,     Metric::kShare,    Metric::kMemoryUsed,
                                    Metric::kOutOfMemory, Metric::kRequests, Metric::kThroughput};
  // The worst windows of several subjects need not be the same window.
  return !check.window_s && std::ranges::count(kAdditive, *check.metric) > 0;
}

std::vector<Column> FindColumns(const std::vector<const Result*>& cells) {
  // Inline tables can share a line, so a change of qualifier or bounds starts a new column.
  using Key = std::tuple<std::string_view, int, Metric, int>;
  std::map<Key, Column> columns;
  for (size_t row = 0; row < cells.size(); ++row) {
    const Check* previous = nullptr;
    int index_in_line = 0;
    for (const Check& check : cells[row]->checks) {
      if (!check.metric) continue;
      if (previous == nullptr || previous->location.line != check.location.line) {
        index_in_line = 0;
      } else if (previous->qualifier != check.qualifier || previous->expected != check.expected) {
        ++index_in_line;
      }
      previous = &check;
      Column& column =
          columns[{check.location.file, check.location.line, *check.metric, index_in_line}];
      column.rows.resize(cells.size());
      column.rows[row].push_back(&check);
      column.all.push_back(&check);
    }
  }
  std::vector<Column> in_order;
  in_order.reserve(columns.size());
  for (auto& [key, column] : columns) in_order.push_back(std::move(column));
  return in_order;
}

// "batch-*" for batch-0 and batch-1.
std::string FormatSubjectHeading(const Column& column) {
  std::string_view common = column.all.front()->subject;
  bool same = true;
  for (const Check* check : column.all) {
    same = same && check->subject == column.all.front()->subject;
    common =
        TruncateUtf8(common, std::ranges::mismatch(common, check->subject).in1 - common.begin());
  }
  return fmt::format("{}{}", common, same ? "" : "*");
}

std::string FormatMetricHeading(const Column& column) {
  const Check& first = *column.all.front();
  std::string heading(GetInfo(*first.metric).name);
  const bool shared = std::ranges::all_of(
      column.all, [&first](const Check* check) { return check->qualifier == first.qualifier; });
  if (shared && !first.qualifier.empty()) heading.append(" ").append(first.qualifier);
  const bool several =
      std::ranges::any_of(column.rows, [](const Checks& row) { return row.size() > 1; });
  return several && IsAdditive(first) ? heading + " (sum)" : heading;
}

// REQUIRES: there is at least one check.
std::string FormatCombinedValue(const Checks& checks) {
  const Check& first = *checks.front();
  if (!std::ranges::all_of(checks, [](const Check* check) { return check->value.has_value(); })) {
    return "undefined";
  }
  if (first.metric == Metric::kOutput) {
    const auto other = std::ranges::find_if(
        checks, [](const Check* check) { return check->status != results::Status::kPassed; });
    return std::string(GetName(other != checks.end() ? (*other)->status : first.status));
  }
  const auto format_brief = [&first](const scenario::Value& value) {
    return results::Format(value, GetInfo(*first.metric).unit, results::Precision::kBrief);
  };
  std::set<scenario::Value> values;
  double sum = 0;
  for (const Check* check : checks) {
    values.insert(*check->value);
    if (const auto* number = std::get_if<double>(&*check->value)) sum += *number;
  }
  if (IsAdditive(first)) return format_brief(sum);
  std::string min = format_brief(*values.begin());
  const std::string max = format_brief(*values.rbegin());
  if (min == max) return min;
  if (std::holds_alternative<double>(*first.value)) return fmt::format("{} to {}", min, max);
  return fmt::format("{}, {}{}", min, values.size() > 2 ? "..., " : "", max);
}

Cell MakeValueCell(const Checks& checks) {
  if (checks.empty()) return {"-"};
  const bool has_failure = std::ranges::any_of(checks, results::IsFailure, &Check::status);
  return {FormatCombinedValue(checks), has_failure ? Color::kRed : Color::kDefault};
}

std::string FormatSweepTable(const std::vector<const Result*>& cells, bool use_color) {
  std::vector<std::string_view> params;
  for (const Result* cell : cells) {
    for (const auto& [name, value] : cell->params) {
      // A table parameter that has a name is shown by that name, without its members.
      const std::string axis = name.substr(0, name.find('.'));
      if (std::ranges::count(params, name) + std::ranges::count(params, axis) == 0) {
        params.emplace_back(name);
      }
    }
  }
  const std::vector<Column> columns = FindColumns(cells);

  Row subjects(params.size() + 1);
  Row headings;
  for (std::string_view name : params) headings.push_back({std::string(name), Color::kBold});
  headings.push_back({"status", Color::kBold});
  for (const Column& column : columns) {
    subjects.push_back({FormatSubjectHeading(column), Color::kBold});
    headings.push_back({FormatMetricHeading(column), Color::kBold});
  }
  std::vector<Row> rows;
  if (!columns.empty()) rows.push_back(std::move(subjects));
  rows.push_back(std::move(headings));

  for (size_t i = 0; i < cells.size(); ++i) {
    Row& row = rows.emplace_back(params.size(), Cell{"-"});
    for (const auto& [name, value] : cells[i]->params) {
      const size_t index = std::ranges::find(params, name) - params.begin();
      if (index < row.size()) row[index].text = results::Format(value, scenario::Unit::kNumber);
    }
    row.push_back({std::string(GetName(cells[i]->status)), GetStatusColor(cells[i]->status)});
    for (const Column& column : columns) row.push_back(MakeValueCell(column.rows[i]));
  }
  return Colorize(cells.front()->file, Color::kBold, use_color) + "\n" +
         FormatTable(rows, use_color);
}

}  // namespace

std::string FormatSweepTables(std::span<const Result> results, bool use_color) {
  std::vector<std::vector<const Result*>> sweeps;
  std::map<std::string_view, size_t> by_file;
  for (const Result& result : results) {
    if (result.params.empty()) continue;
    const auto [it, added] = by_file.emplace(result.file, sweeps.size());
    if (added) sweeps.emplace_back();
    sweeps[it->second].push_back(&result);
  }
  std::string out;
  for (const auto& cells : sweeps) {
    out.append(out.empty() ? "" : "\n").append(FormatSweepTable(cells, use_color));
  }
  return out;
}

}  // namespace quotarig::report
