#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "harness/cli/commands/commands.h"
#include "harness/cli/options/backend_settings.h"
#include "harness/cli/options/rerun_command.h"
#include "harness/cli/options/shard_flag.h"
#include "harness/cli/output/final_reports.h"
#include "harness/cli/output/output_files.h"
#include "harness/cli/worker_pool/explore_workers.h"
#include "harness/cli/worker_pool/job_set.h"
#include "harness/results/evaluation/evaluate.h"
#include "harness/results/report/terminal.h"
#include "harness/scenario/loader/loader.h"
#include "harness/tools/explore/explorer.h"

namespace quotarig::cli {
namespace {

constexpr uint64_t kDefaultSeedCount = 100;

struct ExploreFlags {
  RunFlags run;
  std::optional<uint64_t> seeds;
  bool exhaustive = false;
  bool fail_fast = false;
  std::optional<std::string> output_directory;

  std::string failure_directory() const { return output_directory.value_or("quotarig-failures"); }
};

explore::SearchOptions MakeSearchOptions(const ExploreFlags& flags) {
  if (flags.exhaustive && flags.seeds) throw UsageError("--exhaustive excludes --seeds");
  const uint64_t seeds = flags.exhaustive ? 1 : flags.seeds.value_or(kDefaultSeedCount);
  if (seeds - 1 > UINT64_MAX - flags.run.options.seed) {
    throw UsageError("--seed plus --seeds exceeds the maximum seed, 2^64 - 1");
  }
  return {.first_seed = flags.run.options.seed,
          .seed_count = seeds,
          .exhaustive = flags.exhaustive,
          .shard = flags.run.shard.value_or(report::Shard()),
          .is_testing_built_in = !flags.run.options.interposer,
          .overrides = flags.run.selection.overrides};
}

class ExploreSession {
 public:
  ExploreSession(const ExploreFlags& flags, const explore::SearchOptions& search_options,
                 std::span<const scenario::Scenario> scenarios, const InputFiles& inputs)
      : flags_(flags), search_options_(search_options), scenarios_(scenarios), inputs_(inputs) {}

  int Run(const std::optional<report::ShardLabel>& shard) {
    std::vector<results::Result> results;
    std::vector<explore::CaseOutcome> first_outcomes;
    try {
      first_outcomes = explore::RunFirstSeed(scenarios_, search_options_, workers_);
    } catch (const std::runtime_error&) {
      if (workers_.interrupt_signal() == 0) throw;
    }
    const auto is_failure = [](const explore::CaseOutcome& first_outcome) {
      return first_outcome.is_failure();
    };
    bool should_stop = flags_.fail_fast && std::ranges::any_of(first_outcomes, is_failure);
    bool has_failed = false;
    for (size_t i = 0; i < scenarios_.size(); ++i) {
      if (workers_.interrupt_signal() != 0) {
        results.push_back(MakeSkippedResult(i, results::SkipCause::kInterrupted));
      } else if (should_stop && (has_failed || !is_failure(first_outcomes[i]))) {
        results.push_back(MakeSkippedResult(i, results::SkipCause::kFailFast));
      } else {
        results.push_back(SearchScenario(i, first_outcomes[i]));
        console_.Print(report::FormatScenarioLine(results.back(), console_.use_color()));
        has_failed = has_failed || IsFailure(results.back().status);
        should_stop = should_stop || (flags_.fail_fast && has_failed);
      }
    }
    const int status = WriteFinalReports(results, flags_.run.reports, console_, shard);
    ReraiseInterrupt(workers_.interrupt_signal());
    return status;
  }

 private:
  results::Result MakeSkippedResult(size_t index, results::SkipCause cause) const {
    return results::MakeSkippedResult(scenarios_[index], flags_.run.options.backend,
                                      search_options_.first_seed, cause);
  }

  results::Result SearchScenario(size_t index, const explore::CaseOutcome& first_outcome) {
    const auto start_time = std::chrono::steady_clock::now();
    try {
      explore::SearchReport report =
          explore::Explore(scenarios_[index], index, first_outcome, search_options_, workers_);
      if (report.result.status == results::Status::kFailed)
        ReproduceFailure(scenarios_[index], report);
      report.result.wall_s += ToSeconds(std::chrono::steady_clock::now() - start_time);
      return std::move(report.result);
    } catch (const std::runtime_error& error) {
      if (workers_.interrupt_signal() != 0)
        return MakeSkippedResult(index, results::SkipCause::kInterrupted);
      return results::MakeErrorResult(scenarios_[index], flags_.run.options.backend,
                                      search_options_.first_seed, error.what());
    }
  }

  // Saves the failing scenario, sets the rerun command in `report`, and returns the result of
  // running the scenario as that command would.
  results::Result SaveAndRerun(const scenario::Scenario& original, explore::SearchReport& report) {
    RunFlags rerun_flags = flags_.run;
    rerun_flags.options.seed = report.result.seed;
    const scenario::Scenario scenario =
        report.shrunk_scenario.empty()
            ? original
            : scenario::ReadScenarios({SaveShrunkScenario(report)}, {}).at(0);
    if (!report.shrunk_scenario.empty()) rerun_flags.options.known_failures.reset();
    report.result.rerun_command = FormatRerunCommand(rerun_flags, scenario);

    const auto job = [&](size_t, const explore::WorkerPool::RunFunction& run_scenario) {
      run_log::RunLog run_log;
      return run_scenario(scenario, rerun_flags.options.seed,
                          explore::WorkerPool::Interposer::kUnderTest, run_log);
    };
    auto rerun_result = workers_.RunOne<results::Result>(original.name, job);
    if (rerun_result.digest.empty()) throw std::runtime_error(rerun_result.message);
    if (rerun_result.status != results::Status::kFailed) {
      rerun_result.warnings.emplace_back("the failure did not repeat when its file was run");
    }
    return rerun_result;
  }

  // Merges the result of the rerun into `report`. The violation is reported even if the rerun
  // fails.
  void ReproduceFailure(const scenario::Scenario& original, explore::SearchReport& report) {
    results::Result rerun_result;
    try {
      rerun_result = SaveAndRerun(original, report);
    } catch (const std::runtime_error& error) {
      rerun_result.warnings.push_back(
          fmt::format("the failure was not run again: {}", error.what()));
    }
    if (!report.shrink_error.empty()) {
      rerun_result.warnings.push_back("shrinking ended early: " + report.shrink_error);
    }
    // Drop the rerun's checks that duplicate the search's check.
    results::Result& result = report.result;
    std::erase_if(rerun_result.checks,
                  [&](const auto& check) { return check.name == result.checks[0].name; });
    result.checks.resize(1);
    result.checks.insert(result.checks.end(), rerun_result.checks.begin(),
                         rerun_result.checks.end());
    result.digest = rerun_result.digest;
    result.elapsed_s = rerun_result.elapsed_s;
    result.pods = rerun_result.pods;
    result.daemons = rerun_result.daemons;
    result.warnings = rerun_result.warnings;
    result.unrepeatable = rerun_result.unrepeatable;
  }

  // Returns the file's path.
  std::string SaveShrunkScenario(const explore::SearchReport& report) {
    constexpr size_t kMaxStemLength = 160;
    std::string stem = report.result.name.substr(0, kMaxStemLength);
    if (stem.ends_with(']')) stem.pop_back();
    const auto is_unsafe = [](unsigned char c) {
      return c >= 0x80 || (std::isalnum(c) == 0 && c != '-');
    };
    std::ranges::replace_if(stem, is_unsafe, '_');
    if (flags_.run.shard) stem += fmt::format("-shard{}", flags_.run.shard->index);

    mkdir(flags_.failure_directory().c_str(), 0777);
    for (;; stem += '_') {
      std::string path =
          fmt::format("{}/{}-seed{}.toml", flags_.failure_directory(), stem, report.result.seed);
      if (!used_stems_.insert(stem).second || IsInUse(path)) continue;
      WriteReport(path, report.shrunk_scenario);
      return path;
    }
  }

  bool IsInUse(const std::string& path) const {
    return inputs_.Find(path) ||
           std::ranges::any_of(flags_.run.reports.ListOutputs(), [&](const OutputFlag& output) {
             return output.path && IsSameOutput(*output.path, path);
           });
  }

  const ExploreFlags& flags_;
  const explore::SearchOptions& search_options_;
  const std::span<const scenario::Scenario> scenarios_;
  const InputFiles& inputs_;
  const backend::Settings settings_ = MakeSettings(flags_.run.options);
  Console console_;
  ExploreWorkerPool workers_{flags_.run, settings_, console_};
  std::set<std::string> used_stems_;
};

int RunExplore(const ExploreFlags& flags) {
  const RunFlags& run = flags.run;
  explore::SearchOptions search_options = MakeSearchOptions(flags);
  InputFiles inputs;
  std::vector<scenario::Scenario> scenarios = ReadAllScenarios(run.selection, inputs);
  std::vector<scenario::KnownFailure> known_failures;
  if (run.options.known_failures)
    known_failures = scenario::ReadKnownFailures(*run.options.known_failures);
  search_options.known_failures = known_failures;
  FilterScenarios(scenarios, run.selection);
  std::vector<OutputFlag> outputs = run.reports.ListOutputs();
  outputs.push_back({"--out", flags.failure_directory(), OutputKind::kDirectory});
  CheckOutputs(outputs, inputs, run.options);

  std::optional<report::ShardLabel> shard;
  if (run.shard) {
    const std::string search_flags =
        flags.exhaustive ? " --exhaustive" : fmt::format(" --seeds {}", search_options.seed_count);
    shard = MakeShardLabel(*run.shard, "seeds", scenarios,
                           FormatShardFlags(run.options) + search_flags);
  }
  return ExploreSession(flags, search_options, scenarios, inputs).Run(shard);
}

}  // namespace

Command MakeExploreCommand(const std::string& program) {
  const auto flags = std::make_shared<ExploreFlags>(ExploreFlags{{.program = program}});
  RunFlags& run = flags->run;
  Options options;
  AddSelectionFlags(options, run.selection);
  options.AddNumber<uint64_t>("--seeds", flags->seeds, 1, 10'000'000, "N",
                              "Number of seeds per scenario, starting at --seed (100)");
  options.AddSwitch("--exhaustive", flags->exhaustive,
                    "Kill and pause at each instruction of each allocation and free");
  options.AddSwitch("--fail-fast", flags->fail_fast, "Stop at the first scenario that fails");
  options.AddString("--out", flags->output_directory, "DIR",
                    "Directory for shrunk scenarios (quotarig-failures)");
  AddShardFlag(options, run.shard, "seeds");
  AddJobsFlag(options, run.jobs);
  Options output_flags;
  AddReportFlags(output_flags, run.reports);
  AddRunOptions(options, run.options, kExplore, output_flags);
  return {
      .name = "explore",
      .summary = "Search scenarios for races, and shrink the failing cases",
      .footer =
          "Exit status: 0 no violation, 1 violation found, 2 bad input or nothing selected, 3 "
          "quotarig itself failed.",
      .options = options,
      .run = [flags] { return RunExplore(*flags); },
  };
}

}  // namespace quotarig::cli
