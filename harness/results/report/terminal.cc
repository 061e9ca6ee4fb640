#include "harness/results/report/terminal.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "harness/results/evaluation/units.h"
#include "harness/results/report/failure.h"
#include "harness/results/report/layout.h"
#include "harness/results/report/statistics.h"
#include "harness/support/text/strings.h"
#include "harness/support/text/unicode.h"

namespace quotarig::report {
namespace {

using results::Result;
using results::Status;

constexpr size_t kStatusWidth = 9;

std::string FormatSeconds(double seconds) {
  return results::Format(seconds, scenario::Unit::kSeconds, results::Precision::kBrief);
}

std::string FormatCount(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string FormatNote(std::string_view label, std::string_view text, bool use_color) {
  return fmt::format("{:{}}{} {}\n", "", kStatusWidth, Colorize(label, Color::kYellow, use_color),
                     EscapeForDisplay(text));
}

// Per label. The results files contain all notes.
constexpr size_t kMaxNotes = 3;

std::string FormatNotes(std::string_view label, std::span<const std::string> items,
                        bool use_color) {
  const size_t shown = std::min(items.size(), kMaxNotes);
  std::string out;
  for (const std::string& item : items.first(shown)) out += FormatNote(label, item, use_color);
  if (shown < items.size()) {
    out += FormatNote(label, fmt::format("and {} more", items.size() - shown), use_color);
  }
  return out;
}

std::string FormatNameList(std::string_view label, std::span<const std::string> items,
                           bool use_color) {
  constexpr size_t kMaxNameBytes = 60;  // mangled kernel names can be kilobytes long
  if (items.empty()) return "";
  const size_t shown = std::min(items.size(), kMaxNotes);
  std::string list;
  for (size_t i = 0; i < shown; ++i) {
    list.append(i > 0 ? ", " : "").append(TruncateWithEllipsis(items[i], kMaxNameBytes));
  }
  if (shown < items.size()) list += fmt::format(" and {} more", items.size() - shown);
  return FormatNote(label, list, use_color);
}

// In a scenario that did not fail, skipped expectations would otherwise appear to have passed.
std::vector<std::string> ListSkippedExpectations(const Result& result) {
  std::vector<std::string> messages;
  if (IsFailure(result.status)) return messages;
  for (const results::Check& check : result.checks) {
    if (check.status != Status::kSkipped || !check.metric) continue;
    messages.push_back(check.name + ": " += check.message);
  }
  return messages;
}

std::string FormatOutput(const results::Process& process, bool use_color) {
  std::string out = fmt::format("  last output of {}:\n", EscapeForDisplay(process.address));
  for (const std::string_view line : SplitLines(process.output)) {
    out +=
        fmt::format("    {} {}\n", Colorize("|", Color::kDim, use_color), EscapeForDisplay(line));
  }
  return out;
}

}  // namespace

std::string FormatScenarioLine(const Result& result, bool use_color) {
  const std::string_view status = GetName(result.status);
  std::string out =
      fmt::format("{}{:{}}{}", Colorize(status, GetStatusColor(result.status), use_color), "",
                  kStatusWidth - status.size(), EscapeForDisplay(result.name));
  if (result.status != Status::kSkipped && result.status != Status::kError) {
    const std::string times =
        fmt::format("({} in {})", FormatSeconds(result.elapsed_s), FormatSeconds(result.wall_s));
    out.append("  ").append(Colorize(times, Color::kDim, use_color));
  }
  // FormatFailureDetails() prints the message of a failure.
  if (!result.message.empty() && !IsFailure(result.status)) {
    out.append("  ").append(EscapeForDisplay(result.message));
  }
  return out + "\n" + FormatNotes("warning:", result.warnings, use_color) +
         FormatNotes("not checked:", ListSkippedExpectations(result), use_color) +
         FormatNameList("unsupported calls:", result.unsupported, use_color) +
         FormatNameList("untimed kernels:", result.untimed_kernels, use_color) +
         FormatNotes("may not repeat:", result.unrepeatable, use_color) +
         FormatRepeatStatistics(result, use_color);
}

std::string FormatFailureDetails(const Result& result, bool use_color) {
  if (!IsFailure(result.status)) return "";
  std::string out = fmt::format("{} {}\n", Colorize(GetName(result.status), Color::kRed, use_color),
                                Colorize(result.name, Color::kBold, use_color));
  if (!result.message.empty()) {
    out += fmt::format("  {}{}\n", result.status == Status::kError ? "" : "known to fail: ",
                       EscapeForDisplay(result.message));
  }
  const ProcessOutputIndex output_index(result);
  std::set<const results::Process*> shown;
  std::string output;
  for (const results::Check& check : result.checks) {
    if (!IsFailure(check.status)) continue;
    out += fmt::format("  {}: {}\n", EscapeForDisplay(ToString(check.location)),
                       Colorize(check.name, Color::kBold, use_color));
    for (const std::string& line : FormatCheckDetails(check))
      out += fmt::format("    {}\n", EscapeForDisplay(line));
    for (const results::Process* process : output_index.FindProcesses(check)) {
      if (shown.insert(process).second) output += FormatOutput(*process, use_color);
    }
  }
  out += output;
  if (!result.rerun_command.empty())
    out += fmt::format("  to repeat: {}\n", EscapeForDisplay(result.rerun_command));
  return out;
}

std::string FormatSummary(std::span<const Result> results, bool use_color) {
  const auto count = [results](Status status) {
    return std::ranges::count(results, status, &Result::status);
  };
  size_t checks = 0;
  double elapsed_s = 0;
  for (const Result& result : results) {
    checks += result.checks.size();
    elapsed_s += result.elapsed_s;
  }
  std::string totals =
      fmt::format("{}, {}, {} of scenario time", FormatCount(results.size(), "scenario"),
                  FormatCount(checks, "check"), FormatSeconds(elapsed_s));
  std::string_view separator = "; ";
  for (Status status : {Status::kXfailed, Status::kXpassed, Status::kError}) {
    if (count(status) == 0) continue;
    totals += separator;
    totals += status == Status::kError ? FormatCount(count(status), "error")
                                       : fmt::format("{} {}", count(status), GetName(status));
    separator = ", ";
  }

  std::string out =
      fmt::format("{}\n{} passed, {} failed", Colorize(totals, Color::kDim, use_color),
                  count(Status::kPassed) + count(Status::kXfailed),
                  std::ranges::count_if(results, results::IsFailure, &Result::status));
  if (count(Status::kSkipped) > 0) out += fmt::format(", {} skipped", count(Status::kSkipped));
  return out + "\n";
}

}  // namespace quotarig::report
