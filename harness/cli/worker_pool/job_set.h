// Runs jobs in parallel, isolated from each other in separate processes on separate CPUs.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "harness/backend/api/settings.h"
#include "harness/cli/options/command.h"
#include "harness/cli/output/console.h"

namespace quotarig::cli {

template <typename Value>
struct JobResult {
  Value output{};                    // the job's return value, unless `error` is set
  std::optional<std::string> error;  // the exception message, or how the process terminated
};

template <typename Value>
struct JobSet {
  size_t count = 0;
  std::function<std::string(size_t index)> get_name;  // for the progress line
  // Runs in the worker process and may call RunScenario once. `scratch_directory` is initially
  // empty and is removed afterwards.
  std::function<Value(size_t index, const std::string& scratch_directory)> run_job;
  // Runs in the parent process once per started job, in completion order. After it returns false,
  // no more jobs start.
  std::function<bool(size_t index, JobResult<Value> job_result)> on_result;
  std::optional<int> max_parallel_jobs;  // default: the CPU count; always 1 unless simulated
};

void AddJobsFlag(Options& options, std::optional<int>& jobs);

// Starts the jobs in index order and waits for them. Returns 0, or the number of the signal that
// interrupted the run, after stopping the running jobs. Each worker sends its return value over one
// pipe. Commands call RunJobs in run_jobs.h, which does the encoding.
int RunEncodedJobs(const JobSet<std::string>& job_set, const backend::Settings& settings,
                   Console& console);

// Terminates this process with `signal`, unless it is 0. Call it after the reports are written.
void ReraiseInterrupt(int signal);

}  // namespace quotarig::cli
