// Implements --html and --trace. A trace grows with the number of kernels, and the parent process
// would have to hold the traces of all runs until the last one ends. To bound its memory, each
// worker renders its part to a temporary file and returns the path, and the parent concatenates the
// files.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "harness/cli/options/report_flags.h"
#include "harness/runner/run_scenario.h"
#include "harness/support/os/scratch_dir.h"

namespace quotarig::cli {

// The paths of one run's temporary files. A path is set only if its file is complete.
struct TimelineParts {
  std::optional<std::string> page_data_path;
  std::optional<std::string> trace_path;
};

class TimelineFiles {
 public:
  TimelineFiles(const ReportFlags& flags, size_t run_count);

  // If true, the run logs must retain every kernel.
  bool is_enabled() const { return directory_.has_value(); }

  // Can run in a worker process. On failure it prints an error, and Finish returns false later.
  TimelineParts WriteParts(size_t index, const scenario::Scenario& scenario,
                           const runner::ScenarioRun& scenario_run) const;
  // Passes the result of WriteParts to the process that calls Finish.
  void SetParts(size_t index, TimelineParts parts) { parts_[index] = std::move(parts); }

  // Writes each output for which all parts exist and removes the parts. Returns true on success.
  bool Finish(std::span<const results::Result> results);

 private:
  bool WritePage(std::span<const results::Result> results) const;
  bool WriteTrace(std::span<const results::Result> results) const;

  const ReportFlags& flags_;
  std::vector<TimelineParts> parts_;  // one per run
  std::optional<os::ScratchDir> directory_;
};

}  // namespace quotarig::cli
