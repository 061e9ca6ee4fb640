#include "harness/results/report/csv.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "harness/results/evaluation/units.h"
#include "harness/support/text/unicode.h"

namespace quotarig::report {
namespace {

using results::Result;
using Cells = std::vector<std::string>;

bool IsLetter(char32_t code) { return (code | 0x20) >= 'a' && (code | 0x20) <= 'z'; }

// Whether no formula, number, date or currency amount can begin with `code`.
bool IsSafeFirstCharacter(char32_t code) {
  if (code < 0xc0) return IsLetter(code) || code == '_' || code == '/';
  const bool symbol = (code >= 0x2000 && code < 0x2300) || code == 0x3000;  // with spaces and minus
  const bool full_width = (code >= 0xfe50 && code <= 0xff20) || (code >= 0xffe0 && code <= 0xffe6);
  return !symbol && !full_width;
}

// REQUIRES: `text` is not empty.
bool NeedsTextPrefix(std::string_view text) {
  if (!IsSafeFirstCharacter(DecodeFirstCodePoint(text).code)) return true;
  std::string word;
  for (size_t i = 0; i < text.size() && IsLetter(text[i]); ++i) {
    word += static_cast<char>(text[i] | 0x20);
  }
  const std::string_view rest = text.substr(word.size());
  if (rest.find_first_not_of(' ') == std::string_view::npos) {
    return word == "true" || word == "false";
  }
  // "mar-1" and "sept2" are dates.
  constexpr std::array<std::string_view, 12> kMonths = {
      "january", "february", "march",     "april",   "may",      "june",
      "july",    "august",   "september", "october", "november", "december"};
  return word.size() >= 3 && rest.find_first_of("0123456789") != std::string_view::npos &&
         std::ranges::any_of(kMonths, [&](auto month) { return month.starts_with(word); });
}

std::string EscapeCsvField(std::string_view raw) {
  std::string text = SanitizeXml(raw);
  if (!text.empty() && NeedsTextPrefix(text)) text.insert(text.begin(), '\'');
  // Some spreadsheets also split on semicolons and tabs.
  if (text.find_first_of(",\"\r\n;\t") == std::string::npos) return text;
  std::string quoted = "\"";
  for (char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string FormatCsvValue(const scenario::Value& value) {
  if (const auto* number = std::get_if<double>(&value)) {
    return std::isfinite(*number) ? fmt::format("{}", *number) : "";
  }
  std::string text = results::Format(value, scenario::Unit::kString);
  return std::holds_alternative<bool>(value) ? text : EscapeCsvField(text);
}

std::string FormatSeed(uint64_t seed) {
  constexpr uint64_t kFirstRounded = 1'000'000'000'000'000;  // spreadsheets keep 15 digits
  return seed < kFirstRounded ? std::to_string(seed) : EscapeCsvField(std::to_string(seed));
}

void AppendRow(const Cells& cells, std::string& out) {
  for (size_t i = 0; i < cells.size(); ++i) out.append(i > 0 ? "," : "").append(cells[i]);
  out += "\r\n";
}

Cells MakeScenarioCells(const Result& result, const std::vector<std::string_view>& params) {
  Cells cells = {EscapeCsvField(result.name), EscapeCsvField(result.file),
                 std::string(GetName(result.status)), EscapeCsvField(result.backend),
                 FormatSeed(result.seed)};
  const size_t first = cells.size();
  cells.resize(first + params.size());
  for (const auto& [name, value] : result.params) {
    cells[first + (std::ranges::find(params, name) - params.begin())] = FormatCsvValue(value);
  }
  return cells;
}

Cells AppendPodCells(Cells cells, const results::Pod& pod) {
  cells.insert(cells.end(), {EscapeCsvField(pod.name), EscapeCsvField(pod.phase),
                             EscapeCsvField(pod.node.value_or(""))});
  for (scenario::Metric metric : results::kPodMetrics) {
    const auto found = pod.metrics.find(metric);
    cells.push_back(found != pod.metrics.end() && found->second ? FormatCsvValue(*found->second)
                                                                : "");
  }
  return cells;
}

}  // namespace

std::string ToCsv(std::span<const Result> results) {
  std::vector<std::string_view> params;
  for (const Result& result : results) {
    for (const auto& [name, value] : result.params) {
      if (std::ranges::count(params, name) == 0) params.emplace_back(name);
    }
  }
  Cells headings = {"scenario", "file", "status", "backend", "seed"};
  for (std::string_view name : params)
    headings.push_back(EscapeCsvField(fmt::format("param.{}", name)));
  headings.insert(headings.end(), {"pod", "phase", "node"});
  for (scenario::Metric metric : results::kPodMetrics) headings.emplace_back(GetInfo(metric).name);

  std::string out;
  AppendRow(headings, out);
  for (const Result& result : results) {
    const Cells common = MakeScenarioCells(result, params);
    if (result.pods.empty()) AppendRow(AppendPodCells(common, {}), out);
    for (const results::Pod& pod : result.pods) AppendRow(AppendPodCells(common, pod), out);
  }
  return out;
}

}  // namespace quotarig::report
