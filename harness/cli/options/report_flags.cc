#include "harness/cli/options/report_flags.h"

namespace quotarig::cli {

void AddReportFlags(Options& options, ReportFlags& flags) {
  options.AddString("--json", flags.json, "FILE", "Write the results as JSON");
  options.AddString("--junit", flags.junit, "FILE", "Write the results as JUnit XML");
  options.AddString("--csv", flags.csv, "FILE", "Write each pod's metrics as CSV");
}

void AddTimelineFlags(Options& options, ReportFlags& flags) {
  options.AddString("--html", flags.html, "FILE",
                    "Write an HTML report with a timeline of each run");
  options.AddString("--trace", flags.trace, "FILE",
                    "Write a timeline of every kernel, for Perfetto");
}

void AddRecordFlag(Options& options, ReportFlags& flags) {
  options.AddString("--record", flags.record, "FILE",
                    "Write the scenarios and their results, for replay and compare");
}

std::vector<OutputFlag> ReportFlags::ListOutputs() const {
  return {{"--json", json}, {"--record", record}, {"--junit", junit},
          {"--csv", csv},   {"--html", html},     {"--trace", trace}};
}

}  // namespace quotarig::cli
