#include "harness/cli/commands/run_command.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "harness/backend/factory.h"
#include "harness/cli/commands/commands.h"
#include "harness/cli/options/backend_settings.h"
#include "harness/cli/options/rerun_command.h"
#include "harness/cli/options/shard_flag.h"
#include "harness/cli/output/console.h"
#include "harness/cli/output/output_files.h"
#include "harness/cli/output/recorder.h"
#include "harness/cli/worker_pool/job_set.h"
#include "harness/cli/worker_pool/run_all.h"
#include "harness/results/evaluation/evaluate.h"
#include "harness/results/report/placements.h"
#include "harness/runner/cluster/dry_run.h"
#include "harness/runner/run_scenario.h"
#include "harness/scenario/loader/loader.h"
#include "harness/support/os/signals.h"
#include "harness/support/text/unicode.h"

namespace quotarig::cli {
namespace {

using results::Result;
using scenario::Scenario;

// Only a warning, since one known-failures file may cover several scenario directories.
void WarnUnusedKnownFailures(std::span<const scenario::KnownFailure> known_failures,
                             std::span<const Scenario> scenarios) {
  constexpr int kMaxListed = 3;
  int count = 0;
  for (const scenario::KnownFailure& entry : known_failures) {
    const auto matches = [&](const Scenario& candidate) {
      return results::AppliesTo(entry, candidate);
    };
    if (std::ranges::any_of(scenarios, matches) || ++count > kMaxListed) continue;
    PrintError(fmt::format("warning: {}: no scenario in these files matches \"{}\"",
                           ToString(entry.location), entry.scenario));
  }
  if (count > kMaxListed) {
    PrintError(
        fmt::format("warning: {} more known failures match no scenario", count - kMaxListed));
  }
}

int ListScenarios(std::span<const Scenario> scenarios, const RunFlags& flags) {
  Console console;
  for (const Scenario& scenario : scenarios) {
    if (flags.list) {
      console.Print(EscapeForDisplay(scenario.name) + "\n");
      continue;
    }
    const auto previous_handler = signal(SIGPIPE, SIG_IGN);
    const run_log::RunLog plan = runner::PlanPlacements(
        scenario, *runner::MakeAllocator(scenario, flags.options.allocator,
                                         FromSeconds(flags.options.timeout_s)));
    signal(SIGPIPE, previous_handler);
    if (plan.abort) {
      PrintError(fmt::format("{}: {}", scenario.name, plan.abort->message));
      return kExitFailed;
    }
    console.Print(report::FormatPlacements(scenario, plan, console.use_color()));
  }
  return 0;
}

void FilterByShard(std::vector<Scenario>& scenarios, report::Shard shard) {
  std::vector<Scenario> kept;
  for (size_t index = 0; index < scenarios.size(); ++index) {
    if (shard.Contains(index)) kept.push_back(std::move(scenarios[index]));
  }
  scenarios = std::move(kept);
}

// Measuring the GPUs is slow, and an interrupt during it must still produce the reports.
backend::Settings PrepareRun(const RunFlags& flags) {
  os::InstallInterruptHandlers();
  backend::Settings settings = MakeHostSettings(flags.options);
  try {
    backend::PrepareBackend(settings);
  } catch (const backend::InterruptedError& interruption) {
    raise(interruption.signal);  // ExecuteRunPlan then starts no job
  }
  return settings;
}

int ExecuteRunCommand(const RunFlags& flags) {
  Suite suite;
  suite.scenarios = ReadAllScenarios(flags.selection, suite.inputs,
                                     flags.reports.record ? &suite.bundles : nullptr);
  if (flags.options.known_failures)
    suite.known_failures = scenario::ReadKnownFailures(*flags.options.known_failures);
  WarnUnusedKnownFailures(suite.known_failures, suite.scenarios);
  FilterScenarios(suite.scenarios, flags.selection);
  return RunSuite(std::move(suite), flags);
}

}  // namespace

int RunSuite(Suite suite, const RunFlags& flags) {
  if (flags.options.allocator &&
      flags.options.allocator->find_first_not_of(' ') == std::string::npos) {
    throw UsageError("--allocator needs a command");
  }
  if (flags.list && flags.dry_run) throw UsageError("--list excludes --dry-run");
  std::vector<Scenario>& scenarios = suite.scenarios;
  std::optional<report::ShardLabel> shard;
  if (flags.shard) {
    shard = MakeShardLabel(*flags.shard, "scenarios", scenarios, FormatShardFlags(flags.options));
    FilterByShard(scenarios, *flags.shard);
  }
  if (flags.list || flags.dry_run) return ListScenarios(scenarios, flags);
  CheckOutputs(flags.reports.ListOutputs(), suite.inputs, flags.options);

  const backend::Settings settings = PrepareRun(flags);
  Recorder recorder(flags, settings, scenarios, suite.bundles, suite.known_failures);
  const auto run_scenario = [&](size_t index, const backend::Settings& run_settings,
                                const std::string& scratch_directory) {
    return runner::RunScenarioRepeatedly(flags.options.repeat_count, scenarios[index], run_settings,
                                         scratch_directory, flags.options.allocator);
  };
  const auto finalize_result = [&](size_t index, Result& result) {
    result.rerun_command = FormatRerunCommand(flags, scenarios[index]);
    results::ApplyKnownFailures(suite.known_failures, result);
  };
  const auto on_all_results = [&](std::span<const Result> results, Console& console) {
    if (suite.on_results) suite.on_results(results, console);
    return recorder.Write(results);
  };
  return ExecuteRunPlan(
      {scenarios, run_scenario, finalize_result, flags.jobs, shard, on_all_results, recorder},
      settings, flags.reports);
}

Options MakeRunCommandOptions(RunFlags* flags) {
  Options options;
  AddSelectionFlags(options, flags->selection);
  AddShardFlag(options, flags->shard, "scenarios");
  options.AddSwitch("--list", flags->list, "Print the scenario names and exit");
  options.AddSwitch("--dry-run", flags->dry_run,
                    "Check the files and print the placements; start nothing");
  AddJobsFlag(options, flags->jobs);
  Options output_flags;
  AddReportFlags(output_flags, flags->reports);
  AddTimelineFlags(output_flags, flags->reports);
  AddRecordFlag(output_flags, flags->reports);
  AddRunOptions(options, flags->options, kRun, output_flags);
  return options;
}

Command MakeRunCommand(const std::string& program) {
  const auto flags = std::make_shared<RunFlags>(RunFlags{.program = program});
  return {
      .name = "run",
      .summary = "Run scenario files",
      .footer =
          "Exit status: 0 passed, 1 a check failed, 2 bad input or nothing selected, 3 quotarig "
          "itself failed, 77 the backend is absent or skipped every scenario.",
      .options = MakeRunCommandOptions(flags.get()),
      .run = [flags] { return ExecuteRunCommand(*flags); },
  };
}

}  // namespace quotarig::cli
