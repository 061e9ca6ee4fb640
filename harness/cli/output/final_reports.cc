#include "harness/cli/output/final_reports.h"

#include <algorithm>

#include "harness/cli/output/output_files.h"
#include "harness/results/evaluation/evaluate.h"
#include "harness/results/report/csv.h"
#include "harness/results/report/json.h"
#include "harness/results/report/junit.h"
#include "harness/results/report/terminal.h"

namespace quotarig::cli {
namespace {

bool WasSkippedAsUnsupported(const results::Result& result) {
  return result.skip_cause == results::SkipCause::kUnsupported;
}

}  // namespace

int WriteFinalReports(std::span<const results::Result> results, const ReportFlags& flags,
                      Console& console, const std::optional<report::ShardLabel>& shard) {
  for (const results::Result& result : results) {
    console.Print(report::FormatFailureDetails(result, console.use_color()));
  }
  console.Print(report::FormatSweepTables(results, console.use_color()));
  console.Print(report::FormatSummary(results, console.use_color()));

  int status = results::ComputeExitCode(results);
  // For a shard this is not an error, since other shards may have run scenarios.
  if (!shard && std::ranges::all_of(results, WasSkippedAsUnsupported)) {
    PrintError("every scenario was skipped");
    status = kExitNoBackend;
  }
  // A write error in one report does not prevent the others.
  const auto write = [&](const std::optional<std::string>& path, auto format) {
    try {
      if (path) WriteReport(*path, format());
    } catch (const std::exception& error) {
      PrintError(error.what());
      status = kExitInternalError;
    }
  };
  write(flags.json, [&] { return report::ToJson(results, shard); });
  write(flags.junit, [&] { return report::ToJunit(results); });
  write(flags.csv, [&] { return report::ToCsv(results); });
  return status;
}

}  // namespace quotarig::cli
