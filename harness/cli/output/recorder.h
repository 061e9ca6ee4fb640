// Implements the --record flag.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "harness/backend/api/settings.h"
#include "harness/cli/options/run_flags.h"
#include "harness/results/record/record_file.h"
#include "harness/runner/run_scenario.h"

namespace quotarig::cli {

// Does nothing unless --record was given. The constructor's arguments must outlive this object.
class Recorder {
 public:
  Recorder(const RunFlags& flags, const backend::Settings& settings,
           std::span<const scenario::Scenario> scenarios, const scenario::Bundles& bundles,
           std::span<const scenario::KnownFailure> known_failures);

  // Called in the worker process that ran the scenario at `index`.
  std::vector<record::Step> CollectSteps(size_t index,
                                         const runner::ScenarioRun& scenario_run) const;
  // Called in the parent process with the result of CollectSteps.
  void SetSteps(size_t index, std::vector<record::Step> steps) { steps_[index] = std::move(steps); }
  // Writes the record file. On failure, prints an error and returns false. REQUIRES: `results` has
  // one entry per scenario.
  bool Write(std::span<const results::Result> results);

 private:
  const std::optional<std::string>& path_;
  std::span<const scenario::Scenario> scenarios_;
  record::RecordFile record_file_;
  std::vector<std::vector<record::Step>> steps_;  // parallel to `scenarios_`
};

}  // namespace quotarig::cli
