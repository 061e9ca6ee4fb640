#pragma once

#include <optional>
#include <string>

#include "harness/backend/api/settings.h"
#include "harness/results/evaluation/result.h"
#include "harness/results/run_log/run_log.h"
#include "harness/runner/allocator/allocator.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::runner {

struct ScenarioRun {
  run_log::RunLog run_log;
  results::Result result;
  std::optional<scenario::Scenario> adapted_scenario;  // see backend::AdaptScenarioToBackend

  // Returns the scenario that was actually run, to which `run_log` refers.
  const scenario::Scenario& GetEffectiveScenario(const scenario::Scenario& original) const {
    return adapted_scenario ? *adapted_scenario : original;
  }
};

// Returns the external allocator if `command` is set, otherwise the built-in one. `timeout` is the
// total time for all of the external allocator's responses.
std::unique_ptr<allocator::Allocator> MakeAllocator(const scenario::Scenario& scenario,
                                                    const std::optional<std::string>& command,
                                                    Duration timeout);

// Returns true if the scratch directory must be traversable by other users: a pod process that
// changes its UID accesses the pod's files through the host path.
bool NeedsTraversableScratch(const backend::Settings& settings);

// Runs one scenario in this process and evaluates it. Returns nullopt if interrupted. Throws on a
// harness error. The preconditions and exceptions of backend::MakeBackend apply.
std::optional<ScenarioRun> RunScenario(const scenario::Scenario& original,
                                       const backend::Settings& settings,
                                       const std::string& scratch_directory,
                                       const std::optional<std::string>& allocator_command = {});

// Like RunScenario, but reports an interrupt, an unsupported scenario or a harness error in the
// result's status, with an empty run log.
ScenarioRun RunScenarioNoThrow(const scenario::Scenario& scenario,
                               const backend::Settings& settings,
                               const std::string& scratch_directory,
                               const std::optional<std::string>& allocator_command = {});

// Calls RunScenarioNoThrow `run_count` times with consecutive seeds. Returns the first failed run,
// or otherwise the first run, with statistics over all runs. A run that is skipped or ends in an
// error stops the series and is returned.
ScenarioRun RunScenarioRepeatedly(int run_count, const scenario::Scenario& scenario,
                                  backend::Settings settings, const std::string& scratch_directory,
                                  const std::optional<std::string>& allocator_command = {});

}  // namespace quotarig::runner
