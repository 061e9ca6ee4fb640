#include <fmt/core.h>

#include <cerrno>
#include <cstring>

#include "harness/cli/commands/commands.h"
#include "harness/cli/options/report_flags.h"
#include "harness/cli/output/final_reports.h"
#include "harness/cli/output/output_files.h"
#include "harness/results/report/merge.h"
#include "harness/results/report/terminal.h"
#include "harness/support/os/file.h"
#include "harness/support/text/encoding.h"

namespace quotarig::cli {
namespace {

struct MergeFlags {
  std::vector<std::string> paths;
  ReportFlags reports;
};

report::NamedResults ReadResultsFile(const std::string& path) {
  const std::optional<std::string> bytes = os::ReadFile(path);
  if (!bytes) throw UsageError(fmt::format("{}: cannot read it: {}", path, std::strerror(errno)));
  const std::string text = DecodeText(*bytes, path);
  try {
    return {path, report::ParseResultsFile(text)};
  } catch (const std::runtime_error& error) {
    throw UsageError(fmt::format("{}: {}", path, error.what()));
  }
}

// Catches a flag whose value was omitted before a list of shard files.
void CheckNotShardResults(const std::optional<std::string>& path) {
  if (!path || !GetFileId(*path)) return;
  try {
    if (!ReadResultsFile(*path).file.shard) return;
  } catch (const std::runtime_error&) {
    return;
  }
  throw UsageError(*path + ": a report must not replace a shard's results");
}

int MergeAndReport(const MergeFlags& flags) {
  const std::vector<OutputFlag> outputs = flags.reports.ListOutputs();
  for (const OutputFlag& output : outputs) CheckNotShardResults(output.path);
  InputFiles inputs;
  for (const std::string& path : flags.paths) inputs.Add(path);
  CheckOutputs(outputs, inputs);
  std::vector<report::NamedResults> parts;
  parts.reserve(flags.paths.size());
  for (const std::string& path : flags.paths) parts.push_back(ReadResultsFile(path));

  std::vector<results::Result> results;
  try {
    results = report::Merge(std::move(parts));
  } catch (const report::MergeError& error) {
    throw UsageError(error.what());
  }
  if (results.empty()) throw UsageError("the result files contain no scenario");
  Console console;
  for (const results::Result& result : results) {
    console.Print(report::FormatScenarioLine(result, console.use_color()));
  }
  return WriteFinalReports(results, flags.reports, console);
}

}  // namespace

Command MakeReportCommand() {
  const auto flags = std::make_shared<MergeFlags>();
  Options options;
  options.AddList("FILE", flags->paths, "", "Results that --json wrote").is_required = true;
  AddReportFlags(options, flags->reports);
  return {
      .name = "report",
      .summary = "Merge the results of shards",
      .footer =
          "Exit status: 0 passed, 1 a check failed, 2 the files cannot be read or do not belong "
          "together, 3 a shard is missing or was interrupted, or quotarig failed in one, 77 every "
          "scenario was skipped.",
      .options = options,
      .run = [flags] { return MergeAndReport(*flags); },
  };
}

}  // namespace quotarig::cli
