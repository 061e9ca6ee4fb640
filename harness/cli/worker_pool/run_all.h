// Runs scenarios in worker processes and reports their results.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "harness/backend/api/settings.h"
#include "harness/cli/options/report_flags.h"
#include "harness/cli/output/console.h"
#include "harness/cli/output/recorder.h"
#include "harness/results/report/shard.h"
#include "harness/runner/run_scenario.h"

namespace quotarig::cli {

struct RunPlan {
  std::span<const scenario::Scenario> scenarios;
  // Runs in the worker process, like JobSet::run_job. `settings` retains the data that the
  // requested reports need.
  std::function<runner::ScenarioRun(size_t index, const backend::Settings& settings,
                                    const std::string& scratch_directory)>
      run_scenario;
  // Runs in the parent process on each result before it is reported, including scenarios that never
  // ran.
  std::function<void(size_t index, results::Result& result)> finalize_result;
  std::optional<int> jobs;
  std::optional<report::ShardLabel> shard;
  // If set, receives all results before the final reports. Returns false on a harness error.
  std::function<bool(std::span<const results::Result> results, Console& console)> on_all_results;
  Recorder& recorder;  // receives the steps of each run before `on_all_results` is called
};

// Prints one line per scenario in input order, regardless of parallelism, then calls
// WriteFinalReports and returns the exit status. If interrupted, writes the reports and re-raises
// the signal.
int ExecuteRunPlan(const RunPlan& run_plan, const backend::Settings& settings,
                   const ReportFlags& reports);

}  // namespace quotarig::cli
