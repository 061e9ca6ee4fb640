// The flags that name output files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/cli/options/command.h"

namespace quotarig::cli {

enum class OutputKind : uint8_t {
  kReport,       // must not end in .toml
  kToml,         // a scenario or a profile
  kUpdatedFile,  // the command reads the file before rewriting it
  kDirectory,    // created when it is first needed
};

struct OutputFlag {
  const char* flag;
  std::optional<std::string> path;  // unset if the flag was not given
  OutputKind kind = OutputKind::kReport;
};

struct ReportFlags {
  std::optional<std::string> record;
  std::optional<std::string> json;
  std::optional<std::string> junit;
  std::optional<std::string> csv;
  std::optional<std::string> html;
  std::optional<std::string> trace;

  std::vector<OutputFlag> ListOutputs() const;
};

// Adds --json, --junit and --csv, for a command that calls WriteFinalReports.
void AddReportFlags(Options& options, ReportFlags& flags);
// Adds --html and --trace, for a command that uses ExecuteRunPlan or TimelineFiles.
void AddTimelineFlags(Options& options, ReportFlags& flags);
// Adds --record, for a command that uses Recorder.
void AddRecordFlag(Options& options, ReportFlags& flags);

}  // namespace quotarig::cli
