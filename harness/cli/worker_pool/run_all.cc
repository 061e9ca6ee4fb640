#include "harness/cli/worker_pool/run_all.h"

#include "harness/cli/output/final_reports.h"
#include "harness/cli/output/timeline_files.h"
#include "harness/cli/worker_pool/normalize_result.h"
#include "harness/cli/worker_pool/run_jobs.h"
#include "harness/results/evaluation/evaluate.h"
#include "harness/results/report/terminal.h"

namespace quotarig::cli {
namespace {

// Everything that a worker returns for one scenario.
struct ScenarioOutput {
  results::Result result;
  std::vector<record::Step> steps;  // empty without --record
  TimelineParts timeline_parts;
};

}  // namespace

int ExecuteRunPlan(const RunPlan& run_plan, const backend::Settings& settings,
                   const ReportFlags& reports) {
  const std::span<const scenario::Scenario> scenarios = run_plan.scenarios;
  const std::string backend_name(GetName(settings.kind));
  TimelineFiles timelines(reports, scenarios.size());
  backend::Settings run_settings = settings;
  run_settings.keep_all_detail |= timelines.is_enabled();
  Console console;
  std::vector<results::Result> results(scenarios.size());
  std::vector<bool> is_done(scenarios.size());
  const auto store_result = [&](size_t index, results::Result result) {
    run_plan.finalize_result(index, result);
    results[index] = std::move(result);
    is_done[index] = true;
  };

  const auto get_name = [&](size_t index) { return scenarios[index].name; };
  const auto run_job = [&](size_t index, const std::string& scratch_directory) {
    runner::ScenarioRun scenario_run =
        run_plan.run_scenario(index, run_settings, scratch_directory);
    ScenarioOutput output{
        .steps = run_plan.recorder.CollectSteps(index, scenario_run),
        .timeline_parts = timelines.WriteParts(index, scenarios[index], scenario_run)};
    output.result = std::move(scenario_run.result);
    NormalizeResult(output.result);
    return output;
  };
  size_t printed_count = 0;
  const auto on_result = [&](size_t index, JobResult<ScenarioOutput> job_result) {
    ScenarioOutput& output = job_result.output;
    store_result(index, job_result.error
                            ? results::MakeErrorResult(scenarios[index], backend_name,
                                                       settings.seed, *job_result.error)
                            : std::move(output.result));
    run_plan.recorder.SetSteps(index, std::move(output.steps));
    timelines.SetParts(index, std::move(output.timeline_parts));
    for (; printed_count < results.size() && is_done[printed_count]; ++printed_count) {
      console.Print(report::FormatScenarioLine(results[printed_count], console.use_color()));
    }
    return true;
  };
  const int interrupt_signal = RunJobs<ScenarioOutput>(
      {scenarios.size(), get_name, run_job, on_result, run_plan.jobs}, settings, console);
  for (size_t index = 0; index < scenarios.size(); ++index) {
    if (is_done[index]) continue;
    store_result(index, results::MakeSkippedResult(scenarios[index], backend_name, settings.seed,
                                                   results::SkipCause::kInterrupted));
  }

  const bool callback_succeeded =
      !run_plan.on_all_results || run_plan.on_all_results(results, console);
  const int status = WriteFinalReports(results, reports, console, run_plan.shard);
  const bool timelines_written = timelines.Finish(results);
  ReraiseInterrupt(interrupt_signal);
  return timelines_written && callback_succeeded ? status : kExitInternalError;
}

}  // namespace quotarig::cli
