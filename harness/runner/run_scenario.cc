#include "harness/runner/run_scenario.h"

#include <unistd.h>

#include <filesystem>

#include "harness/backend/factory.h"
#include "harness/results/evaluation/evaluate.h"
#include "harness/results/evaluation/statistics.h"
#include "harness/runner/cluster/runner.h"

namespace quotarig::runner {

std::unique_ptr<allocator::Allocator> MakeAllocator(const scenario::Scenario& scenario,
                                                    const std::optional<std::string>& command,
                                                    Duration timeout) {
  return command ? allocator::MakeExternalAllocator(scenario, *command, timeout)
                 : allocator::MakeBuiltInAllocator(scenario);
}

bool NeedsTraversableScratch(const backend::Settings& settings) {
  // Pod processes can change their UID only if quotarig runs as root.
  return geteuid() == 0 && (!container::UsesNamespaces(settings.containment) ||
                            !settings.capabilities().simulates_gpus);
}

std::optional<ScenarioRun> RunScenario(const scenario::Scenario& original,
                                       const backend::Settings& settings,
                                       const std::string& scratch_directory,
                                       const std::optional<std::string>& allocator_command) {
  const auto start_time = std::chrono::steady_clock::now();
  ScenarioRun scenario_run{.adapted_scenario = backend::AdaptScenarioToBackend(original, settings)};
  const scenario::Scenario& scenario = scenario_run.GetEffectiveScenario(original);
  auto allocator =
      MakeAllocator(scenario, allocator_command, settings.timeout.value_or(std::chrono::hours(24)));
  std::optional<run_log::RunLog> run_log =
      Run(scenario, *backend::MakeBackend(scenario, settings, scratch_directory), *allocator);
  allocator.reset();  // it refers to the scenario, which is about to move
  if (!run_log) return std::nullopt;
  scenario_run.run_log = std::move(*run_log);
  scenario_run.result = results::Evaluate(scenario, scenario_run.run_log);
  scenario_run.result.wall_s = ToSeconds(std::chrono::steady_clock::now() - start_time);
  return scenario_run;
}

ScenarioRun RunScenarioNoThrow(const scenario::Scenario& scenario,
                               const backend::Settings& settings,
                               const std::string& scratch_directory,
                               const std::optional<std::string>& allocator_command) {
  const std::string backend_name(GetName(settings.kind));
  const auto skip = [&](const char* reason) {
    return ScenarioRun{
        .result = results::MakeSkippedResult(scenario, backend_name, settings.seed, reason)};
  };
  try {
    std::optional<ScenarioRun> scenario_run =
        RunScenario(scenario, settings, scratch_directory, allocator_command);
    if (scenario_run) return std::move(*scenario_run);
    return skip(results::kInterruptedMessage);
  } catch (const backend::InterruptedError&) {
    return skip(results::kInterruptedMessage);
  } catch (const backend::UnsupportedScenario& reason) {
    return skip(reason.what());
  } catch (const std::exception& error) {
    return {.result =
                results::MakeErrorResult(scenario, backend_name, settings.seed, error.what())};
  }
}

ScenarioRun RunScenarioRepeatedly(int run_count, const scenario::Scenario& scenario,
                                  backend::Settings settings, const std::string& scratch_directory,
                                  const std::optional<std::string>& allocator_command) {
  if (run_count == 1)
    return RunScenarioNoThrow(scenario, settings, scratch_directory, allocator_command);
  std::optional<ScenarioRun> reported_run;
  std::vector<results::Result> all_results;
  for (int run = 0; run < run_count; ++run, ++settings.seed) {
    const std::string directory = scratch_directory + "/" += std::to_string(run);
    std::filesystem::create_directory(directory);
    std::filesystem::permissions(directory,
                                 std::filesystem::status(scratch_directory).permissions());
    ScenarioRun scenario_run = RunScenarioNoThrow(scenario, settings, directory, allocator_command);
    std::error_code ignored_error;
    std::filesystem::remove_all(directory, ignored_error);
    const results::Status status = scenario_run.result.status;
    if (status == results::Status::kSkipped || status == results::Status::kError)
      return scenario_run;
    all_results.push_back(scenario_run.result);
    if (!reported_run || (IsFailure(status) && !IsFailure(reported_run->result.status)))
      reported_run = std::move(scenario_run);
  }
  reported_run->result.statistics = results::ComputeRepeatStatistics(all_results);
  return std::move(*reported_run);
}

}  // namespace quotarig::runner
