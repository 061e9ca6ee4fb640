// Runs jobs that return typed values. Separate from job_set.h because it is slow to compile.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "harness/cli/worker_pool/job_set.h"
#include "harness/support/serialization/binary.h"

namespace quotarig::cli {

// Like RunEncodedJobs, for any serializable Value.
template <typename Value>
int RunJobs(const JobSet<Value>& job_set, const backend::Settings& settings, Console& console) {
  const auto run_job = [&](size_t index, const std::string& scratch_directory) {
    return serialization::Serialize(job_set.run_job(index, scratch_directory));
  };
  const auto on_result = [&](size_t index, JobResult<std::string> encoded) {
    if (encoded.error) return job_set.on_result(index, {.error = std::move(encoded.error)});
    std::optional<Value> output = serialization::Deserialize<Value>(encoded.output);
    if (!output) {
      return job_set.on_result(index, {.error = "the worker process returned a malformed result"});
    }
    return job_set.on_result(index, {.output = std::move(*output)});
  };
  return RunEncodedJobs(
      {job_set.count, job_set.get_name, run_job, on_result, job_set.max_parallel_jobs}, settings,
      console);
}

}  // namespace quotarig::cli
