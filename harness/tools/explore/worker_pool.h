#pragma once

#include <functional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "harness/results/evaluation/result.h"
#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"
#include "harness/tools/explore/case_outcome.h"
#include "harness/tools/explore/injected_faults.h"

namespace quotarig::explore {

// Runs the jobs of a search, each in a separate process.
class WorkerPool {
 public:
  enum class Interposer : uint8_t { kUnderTest, kBuiltIn };
  // Runs a scenario, fills in the run log and returns the result. Call it at most once per job.
  using RunFunction = std::function<results::Result(const scenario::Scenario&, uint64_t seed,
                                                    Interposer, run_log::RunLog&)>;
  // The types that a job can return.
  using JobOutput = std::variant<CaseOutcome, std::vector<CallSite>, results::Result>;
  template <typename Output>
  using Job = std::function<Output(size_t index, const RunFunction& run_scenario)>;
  template <typename Output>
  using ResultCallback = std::function<bool(size_t index, Output output)>;

  // Starts `count` jobs in index order until `on_result` returns false, then waits for those
  // already started. Throws if a job throws and `on_result` never returned false. After an
  // interrupt, every call throws.
  template <typename Output>
  void Run(const std::string& title, size_t count, const Job<Output>& job,
           const ResultCallback<Output>& on_result) {
    RunVariantJobs(title, count, job, [&](size_t index, JobOutput output) {
      return on_result(index, std::get<Output>(std::move(output)));
    });
  }

  // Runs one job and returns its output. Throws like Run.
  template <typename Output>
  Output RunOne(const std::string& title, const Job<Output>& job) {
    Output result;
    Run<Output>(title, 1, job, [&](size_t, Output output) {
      result = std::move(output);
      return true;
    });
    return result;
  }

 protected:
  ~WorkerPool() = default;

 private:
  virtual void RunVariantJobs(const std::string& title, size_t count, const Job<JobOutput>& job,
                              const ResultCallback<JobOutput>& on_result) = 0;
};

}  // namespace quotarig::explore
