#include "harness/cli/worker_pool/explore_workers.h"

#include "harness/cli/worker_pool/normalize_result.h"
#include "harness/cli/worker_pool/run_jobs.h"
#include "harness/results/evaluation/evaluate.h"
#include "harness/runner/run_scenario.h"

namespace quotarig::cli {

void ExploreWorkerPool::RunVariantJobs(const std::string& title, size_t count,
                                       const Job<JobOutput>& job,
                                       const ResultCallback<JobOutput>& on_result) {
  const auto run_job = [&](size_t index, const std::string& scratch_directory) {
    return job(index, [&](const scenario::Scenario& scenario, uint64_t seed, Interposer interposer,
                          run_log::RunLog& run_log) {
      backend::Settings settings = settings_;
      settings.seed = seed;
      if (interposer == Interposer::kBuiltIn) {
        settings.interposer = settings.installation.interposer;
        settings.preload = false;
      }
      runner::ScenarioRun scenario_run = runner::RunScenarioNoThrow(
          scenario, settings, scratch_directory, flags_.options.allocator);
      run_log = std::move(scenario_run.run_log);
      NormalizeResult(scenario_run.result);
      return std::move(scenario_run.result);
    });
  };
  std::optional<std::string> failure;
  bool stop_requested = false;
  const auto handle_result = [&](size_t index, JobResult<JobOutput> job_result) {
    if (!failure) failure = job_result.error;
    if (!job_result.error && !on_result(index, std::move(job_result.output))) stop_requested = true;
    return !failure && !stop_requested;
  };
  const auto get_name = [&](size_t) { return title; };
  if (interrupt_signal_ == 0) {
    interrupt_signal_ = RunJobs<JobOutput>({count, get_name, run_job, handle_result, flags_.jobs},
                                           settings_, console_);
  }
  if (stop_requested) return;
  if (interrupt_signal_ != 0)
    throw std::runtime_error("interrupted by signal " + std::to_string(interrupt_signal_));
  if (failure) throw std::runtime_error(*failure);
}

}  // namespace quotarig::cli
