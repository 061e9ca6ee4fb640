#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "harness/cli/commands/bench_variants.h"
#include "harness/cli/commands/commands.h"
#include "harness/cli/options/backend_settings.h"
#include "harness/cli/options/selection.h"
#include "harness/cli/output/output_files.h"
#include "harness/cli/worker_pool/run_jobs.h"
#include "harness/runner/run_scenario.h"
#include "harness/support/text/unicode.h"
#include "harness/tools/limiter_bench/baseline.h"
#include "harness/tools/limiter_bench/matrix.h"
#include "harness/tools/limiter_bench/reports.h"
#include "harness/tools/limiter_bench/variants.h"

namespace quotarig::cli {
namespace {

struct BenchFlags {
  RunOptions options;
  Selection selection;
  VariantFlags variant_flags;
  std::string noise_profile;  // empty selects all that the backend supports
  bool list = false;
  std::optional<int> jobs;
  std::optional<std::string> json;
  std::optional<std::string> markdown;
  std::optional<std::string> plot;
  std::optional<std::string> baseline;
  bool update = false;

  bool selects_all_cells() const {
    return selection.filters.empty() && selection.names.empty() && selection.tags.empty() &&
           selection.overrides.empty();
  }
};

std::vector<scenario::Scenario> ReadBenchCells(Selection selection, InputFiles& inputs) {
  if (selection.paths.empty()) selection.paths = {GetBundledMatrixDirectory()};
  std::vector<scenario::Scenario> cells = ReadAllScenarios(selection, inputs);
  FilterScenarios(cells, selection);
  const std::string first_file = cells.front().file;
  const size_t unlimited_count = std::erase_if(cells, [](const scenario::Scenario& cell) {
    return limiter_bench::ListLimitedPods(cell).empty();
  });
  constexpr std::string_view kRequirement =
      "no pod has compute = \"time\", amd.com/gpucores below 100 and a process";
  if (cells.empty()) {
    throw UsageError(fmt::format("{}: there is nothing to measure: {}", first_file, kRequirement));
  }
  if (unlimited_count > 0) {
    PrintError(fmt::format("warning: skipping {} of the scenarios, where {}", unlimited_count,
                           kRequirement));
  }
  for (const scenario::Scenario& cell : cells) limiter_bench::CheckMeasurable(cell);
  return cells;
}

std::vector<limiter_bench::NoiseProfile> SelectNoiseProfiles(const BenchFlags& flags) {
  const bool can_triple =
      run_log::GetCapabilities(flags.options.backend).has_virtual_time && !flags.options.real_time;
  if (flags.noise_profile == GetName(limiter_bench::NoiseProfile::kTripled)) {
    if (!can_triple) throw UsageError("--world tripled requires --backend sim without --real-time");
    return {limiter_bench::NoiseProfile::kTripled};
  }
  if (flags.noise_profile.empty() && can_triple)
    return {limiter_bench::NoiseProfile::kNormal, limiter_bench::NoiseProfile::kTripled};
  return {limiter_bench::NoiseProfile::kNormal};
}

void CheckBenchFiles(const BenchFlags& flags, InputFiles inputs) {
  if (flags.update && !flags.baseline) throw UsageError("--update needs --baseline FILE");
  std::vector<OutputFlag> files = {
      {"--json", flags.json}, {"--markdown", flags.markdown}, {"--plot", flags.plot}};
  if (flags.update) {
    files.push_back({"--baseline", flags.baseline, OutputKind::kUpdatedFile});
  } else {
    inputs.Add(flags.baseline);
  }
  CheckOutputs(files, inputs, flags.options);
}

std::optional<limiter_bench::Baseline> LoadBaseline(
    const BenchFlags& flags, const limiter_bench::BenchResults& bench_results) {
  if (!flags.baseline) return std::nullopt;
  if (bench_results.variants_under_test.empty()) {
    throw UsageError(
        "--baseline applies to the column ours and to --interposer columns, but none is selected");
  }
  std::error_code size_error;
  const bool is_empty = std::filesystem::file_size(*flags.baseline, size_error) == 0 || size_error;
  if (flags.update && is_empty) return limiter_bench::Baseline(bench_results.backend);
  limiter_bench::Baseline baseline = limiter_bench::Baseline::Read(*flags.baseline);
  if (baseline.backend() != bench_results.backend) {
    throw UsageError(fmt::format("{}: the baseline was recorded on the {} backend, not {}",
                                 *flags.baseline, baseline.backend(), bench_results.backend));
  }
  return baseline;
}

limiter_bench::Observation RunBenchJob(const limiter_bench::Job& job, backend::Settings settings,
                                       const std::string& scratch_directory) {
  if (job.variant.interposer) settings.interposer = job.variant.interposer;
  settings.preload = job.variant.preload;
  limiter_bench::UsageCollector collector(job.scenario);
  settings.kernel_sink = [&](const run_log::KernelExecution& kernel) {
    collector.AddKernel(kernel);
  };
  const runner::ScenarioRun scenario_run =
      runner::RunScenarioNoThrow(job.scenario, settings, scratch_directory);
  return collector.Finish(scenario_run.run_log, scenario_run.result);
}

// Prints each distinct warning once, with the name of the first job that produced it.
void PrintRunWarnings(const std::vector<limiter_bench::Job>& jobs,
                      const std::vector<limiter_bench::Observation>& observations) {
  constexpr size_t kMaxListed = 10;
  std::set<std::string> seen;
  for (size_t index = 0; index < jobs.size(); ++index) {
    for (const std::string& warning : observations[index].warnings) {
      if (!seen.insert(warning).second || seen.size() > kMaxListed) continue;
      PrintError(fmt::format("warning: {}: {}", jobs[index].name, warning));
    }
  }
  if (seen.size() > kMaxListed) {
    PrintError(fmt::format("warning: and {} more", seen.size() - kMaxListed));
  }
}

// An interrupt terminates the process without a report, because a partial matrix is misleading.
std::vector<limiter_bench::Measurement> RunMatrix(const limiter_bench::Matrix& matrix,
                                                  const BenchFlags& flags,
                                                  const backend::Settings& settings,
                                                  Console& console) {
  const std::vector<limiter_bench::Job>& jobs = matrix.jobs();
  std::vector<limiter_bench::Observation> observations(jobs.size());
  const auto get_name = [&](size_t index) { return jobs[index].name; };
  const auto run_job = [&](size_t index, const std::string& scratch_directory) {
    return RunBenchJob(jobs[index], settings, scratch_directory);
  };
  const auto on_result = [&](size_t index, JobResult<limiter_bench::Observation> job_result) {
    observations[index] =
        job_result.error ? limiter_bench::Observation{results::Status::kError, *job_result.error}
                         : std::move(job_result.output);
    return true;
  };
  const int interrupt_signal = RunJobs<limiter_bench::Observation>(
      {jobs.size(), get_name, run_job, on_result, flags.jobs}, settings, console);
  console.SetStatusLine("");
  ReraiseInterrupt(interrupt_signal);
  PrintRunWarnings(jobs, observations);
  return matrix.ComputeScores(observations);
}

int GetBenchExitStatus(const limiter_bench::BenchResults& bench_results) {
  const auto count = [&](results::Status status) {
    return std::ranges::count(bench_results.measurements, status,
                              &limiter_bench::Measurement::status);
  };
  if (count(results::Status::kError) > 0) return kExitInternalError;
  if (count(results::Status::kFailed) > 0) return kExitFailed;
  if (count(results::Status::kPassed) > 0) return 0;
  PrintError("every cell was skipped");
  return kExitNoBackend;
}

// Returns false if any report could not be written. The remaining reports are still written.
bool WriteBenchReports(const limiter_bench::BenchResults& bench_results,
                       limiter_bench::MarkdownExtras extras, const BenchFlags& flags) {
  namespace fs = std::filesystem;
  if (flags.plot && flags.markdown) {
    extras.plot =
        fs::absolute(*flags.plot)
            .lexically_normal()
            .lexically_relative(fs::absolute(*flags.markdown).lexically_normal().parent_path());
  }
  bool all_written = true;
  for (const auto& [path, text] :
       {std::pair{flags.json, limiter_bench::ToJson(bench_results)},
        {flags.markdown, limiter_bench::ToMarkdown(bench_results, extras)},
        {flags.plot, limiter_bench::ToSvg(bench_results)}}) {
    try {
      if (path) WriteReport(*path, text);
    } catch (const std::exception& error) {
      PrintError(error.what());
      all_written = false;
    }
  }
  return all_written;
}

int RunBench(const BenchFlags& flags) {
  InputFiles inputs;
  std::vector<scenario::Scenario> cells = ReadBenchCells(flags.selection, inputs);
  Console console;
  if (flags.list) {
    for (const scenario::Scenario& cell : cells) console.Print(EscapeForDisplay(cell.name) + "\n");
    return 0;
  }
  CheckBenchFiles(flags, std::move(inputs));
  const std::vector<limiter_bench::LimiterVariant> variants =
      SelectLimiterVariants(flags.variant_flags);
  limiter_bench::BenchResults bench_results{flags.options.backend, flags.options.seed,
                                            SelectNoiseProfiles(flags)};
  for (const limiter_bench::LimiterVariant& variant : variants) {
    bench_results.variants.push_back(variant.name);
    if (variant.is_under_test) bench_results.variants_under_test.push_back(variant.name);
  }
  std::optional<limiter_bench::Baseline> baseline = LoadBaseline(flags, bench_results);

  const backend::Settings settings = MakeSettings(flags.options);
  bench_results.real_device = settings.HasRealGpus();
  bench_results.measurements = RunMatrix({std::move(cells), variants, bench_results.noise_profiles},
                                         flags, settings, console);
  console.Print(limiter_bench::ToTerminal(bench_results, console.use_color()));
  int status = GetBenchExitStatus(bench_results);

  limiter_bench::MarkdownExtras extras;
  if (baseline && !flags.update) {
    extras.regressions = baseline->FindRegressions(bench_results, flags.selects_all_cells());
    for (const std::string& line : *extras.regressions)
      console.Print(EscapeForDisplay(line) + "\n");
    console.Print(extras.regressions->empty()
                      ? "Nothing is worse than the baseline allows.\n"
                      : "These results regress from the baseline. To accept them, add --update.\n");
    if (status == 0 && !extras.regressions->empty()) status = kExitFailed;
  }
  if (!WriteBenchReports(bench_results, extras, flags)) status = kExitInternalError;
  if (flags.update && status == 0) {
    for (const std::string& line : baseline->Update(bench_results, flags.selects_all_cells())) {
      console.Print(EscapeForDisplay(line) + "\n");
    }
    WriteReport(*flags.baseline, baseline->ToToml());
  } else if (flags.update) {
    PrintError(*flags.baseline + " was not updated because of the failures above");
  }
  return status;
}

}  // namespace

Command MakeBenchCommand() {
  const auto flags = std::make_shared<BenchFlags>();
  Options options;
  AddSelectionFlags(options, flags->selection, false);
  options.AddSwitch("--list", flags->list, "Print the names of the cells (scenarios) and exit");
  options.AddList(
      "--column", flags->variant_flags.selected_names, "NAME",
      "Run only these limiters: none, mask, observer, predictor, ours, or an --interposer NAME");
  options.AddChoice(
      "--world", flags->noise_profile,
      {limiter_bench::kNoiseProfileNames.begin(), limiter_bench::kNoiseProfileNames.end()},
      "Run only with this level of simulated timing noise");
  options.AddList("--interposer", flags->variant_flags.interposers, "NAME=LIB",
                  "Add a column for this limiter, or replace the one of that name");
  options.AddChoice("--load", flags->variant_flags.load, {"audit", "preload"},
                    "How to load the --interposer libraries (audit)");
  options.AddString("--json", flags->json, "FILE", "Write all metrics as JSON");
  options.AddString("--markdown", flags->markdown, "FILE", "Write the tables as Markdown");
  options.AddString("--plot", flags->plot, "FILE",
                    "Plot delivered against requested share, as SVG");
  options.AddString("--baseline", flags->baseline, "FILE",
                    "Fail if a metric regresses from this file");
  options.AddSwitch("--update", flags->update, "Update the --baseline file instead of comparing");
  AddJobsFlag(options, flags->jobs);
  AddRunOptions(options, flags->options, kBench);
  return {
      .name = "bench",
      .summary = "Measure how accurately limiters enforce GPU time limits",
      .footer =
          "Without a PATH it runs the bundled matrix. Exit status: 0 measured, 1 a run failed or "
          "a metric regressed from the baseline, 2 bad input or nothing selected, 3 quotarig "
          "itself failed, "
          "77 "
          "the backend is absent or skipped every cell.",
      .options = options,
      .run = [flags] { return RunBench(*flags); },
  };
}

}  // namespace quotarig::cli
