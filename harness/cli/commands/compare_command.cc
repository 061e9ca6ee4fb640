#include <algorithm>

#include "harness/cli/commands/commands.h"
#include "harness/cli/output/console.h"
#include "harness/results/record/format.h"
#include "harness/tools/compare/compare.h"

namespace quotarig::cli {
namespace {

struct CompareFlags {
  std::optional<std::string> a;
  std::optional<std::string> b;
  double tolerance = 0;
};

int CompareFiles(const CompareFlags& flags) {
  const auto read_results = [](const std::string& path) {
    std::vector<record::RecordedResult> recorded_results =
        record::ParseRecordedResults(record::ReadInputFile(path), path);
    const auto has_run = [](const record::RecordedResult& recorded) {
      return !recorded.digest.empty();
    };
    if (std::ranges::none_of(recorded_results, has_run)) {
      throw UsageError(path + ": no scenario in it has run, so there is nothing to compare");
    }
    return recorded_results;
  };
  const std::vector<record::RecordedResult> a = read_results(*flags.a);
  const std::vector<record::RecordedResult> b = read_results(*flags.b);
  const std::vector<compare::Comparison> comparisons = compare::Compare(a, b, flags.tolerance);
  Console console;
  console.Print(compare::FormatComparisons(comparisons, console.use_color()));
  const auto has_status = [&](compare::ComparisonStatus status) {
    return std::ranges::count(comparisons, status, &compare::Comparison::status) > 0;
  };
  if (has_status(compare::ComparisonStatus::kDiffers)) return kExitFailed;
  if (has_status(compare::ComparisonStatus::kMatches)) return 0;
  throw UsageError("no scenario has run in both, so there is nothing to compare");
}

}  // namespace

Command MakeCompareCommand() {
  const auto flags = std::make_shared<CompareFlags>();
  Options options;
  options.AddString("A", flags->a, "", "A file written by --record or --json").is_required = true;
  options.AddString("B", flags->b, "", "The file to compare with A").is_required = true;
  options.AddNumber("--tolerance", flags->tolerance, 0.0, 1e6, "PERCENT",
                    "Maximum relative difference between values in A and B (0)");
  return {
      .name = "compare",
      .summary = "Show how two runs differ",
      .footer = "Exit status: 0 they agree, 1 they differ, 2 bad input or nothing to compare.",
      .options = options,
      .run = [flags] { return CompareFiles(*flags); },
  };
}

}  // namespace quotarig::cli
