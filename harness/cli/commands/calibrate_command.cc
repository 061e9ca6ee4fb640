#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <filesystem>

#include "harness/backend/factory.h"
#include "harness/cli/commands/commands.h"
#include "harness/cli/options/backend_settings.h"
#include "harness/cli/output/output_files.h"
#include "harness/cli/output/recorder.h"
#include "harness/cli/worker_pool/run_all.h"
#include "harness/scenario/loader/loader.h"
#include "harness/scenario/schema/profile_text.h"
#include "harness/tools/calibrate/calibrate.h"

namespace quotarig::cli {
namespace {

struct CalibrateFlags {
  RunFlags run;
  std::optional<std::string> output;
  std::optional<std::string> base = "mi300x";
  std::optional<std::string> model;
};

bool IsProfilePath(const std::string& name) { return ToLower(name).ends_with(".toml"); }

void CheckCalibrateFlags(const CalibrateFlags& flags) {
  if (flags.model && !run_log::GetCapabilities(flags.run.options.backend).simulates_gpus) {
    throw UsageError(
        "--model requires --backend sim; for a real GPU, select the profile with --base");
  }
  if (!IsProfilePath(*flags.output)) {
    throw UsageError(fmt::format("--output {}: a profile's name must end in .toml", *flags.output));
  }
}

// Returns the `base` value for the new profile: a built-in model name, or a path relative to the
// output file.
std::string ResolveBaseProfileName(const CalibrateFlags& flags) {
  namespace fs = std::filesystem;
  if (!IsProfilePath(*flags.base)) return ToLower(*flags.base);
  const fs::path output = *flags.output;
  const fs::path directory = output.has_parent_path() ? output.parent_path() : ".";
  const fs::path base = fs::absolute(*flags.base);
  return fs::relative(base.parent_path(), directory) / base.filename();
}

std::string FormatCalibrationOrigin(const backend::Settings& settings, bool is_real) {
  const std::time_t now = std::time(nullptr);
  std::tm utc_time{};
  char date[32] = "";
  std::strftime(date, sizeof date, "%F", gmtime_r(&now, &utc_time));
  return fmt::format("Written by quotarig {} calibrate on {}, with --backend {}.\n{}",
                     record::GetVersion(), date, GetName(settings.kind),
                     is_real ? "Measured on a real GPU."
                             : "The device was simulated: these are not a real GPU's figures.");
}

int RunCalibration(const CalibrateFlags& flags) {
  scenario::FileStore files;
  const scenario::Profile base = scenario::ReadProfileFlag("--base", *flags.base, files);
  const scenario::Profile measured_profile =
      flags.model ? scenario::ReadProfileFlag("--model", *flags.model, files) : base;
  CheckCalibrateFlags(flags);
  if (measured_profile->cu_count != base->cu_count ||
      measured_profile->cus_per_wgp != base->cus_per_wgp) {
    throw UsageError("--model and --base must have the same CU count and CUs per WGP");
  }
  InputFiles inputs;
  inputs.AddBundle(files.recorded());
  CheckOutputs(
      {{"--output", flags.output, OutputKind::kToml}, {"--record", flags.run.reports.record}},
      inputs, flags.run.options);
  const std::string base_name = ResolveBaseProfileName(flags);

  const std::vector<calibrate::Sweep> sweeps = calibrate::MakeSweeps(*base);
  std::vector<scenario::Scenario> scenarios;
  scenario::Bundles bundles;
  for (const calibrate::Sweep& sweep : sweeps) {
    const scenario::Bundle bundle = calibrate::MakeSweepScenario(sweep, measured_profile);
    scenarios.push_back(scenario::ReadBundle(bundle).at(0));
    bundles[bundle.path()] = bundle;
  }
  const backend::Settings settings = MakeSettings(flags.run.options);

  Recorder recorder(flags.run, settings, scenarios, bundles, {});
  std::vector<results::Result> results;
  bool is_recorded = true;
  const auto run_scenario = [&](size_t index, const backend::Settings& run_settings,
                                const std::string& scratch_directory) {
    return runner::RunScenarioNoThrow(scenarios[index], run_settings, scratch_directory);
  };
  const auto on_all_results = [&](std::span<const results::Result> all_results, Console&) {
    results.assign(all_results.begin(), all_results.end());
    is_recorded = recorder.Write(all_results);
    return true;  // write the profile even if recording failed
  };
  const auto finalize_result = [](size_t, results::Result&) {};
  const int status = ExecuteRunPlan({.scenarios = scenarios,
                                     .run_scenario = run_scenario,
                                     .finalize_result = finalize_result,
                                     .on_all_results = on_all_results,
                                     .recorder = recorder},
                                    settings, {});
  if (status != 0 && status != kExitNoBackend) {
    PrintError("a sweep did not pass, so no profile was written");
    return status;
  }
  for (const results::Result& result : results) {
    if (result.status != results::Status::kSkipped) continue;
    throw backend::BackendUnavailable(
        fmt::format("the sweeps for --base {} cannot run here: {}", *flags.base, result.message));
  }

  const calibrate::Calibration calibration = calibrate::Calibrate(*base, sweeps, results);
  Console console;
  console.Print(calibrate::FormatCalibration(calibration, console.use_color()));
  const bool is_real = std::ranges::all_of(results, &results::Result::real_device);
  if (!is_real) console.Print("The device was simulated.\n");
  WriteReport(*flags.output, calibrate::FormatProfile(calibration, base_name,
                                                      FormatCalibrationOrigin(settings, is_real)));
  return is_recorded ? 0 : kExitInternalError;
}

}  // namespace

Command MakeCalibrateCommand() {
  const auto flags = std::make_shared<CalibrateFlags>();
  flags->run.options.backend = GetName(backend::Kind::kHardware);
  flags->run.options.interposer = "none";
  Options options;
  options.AddString("-o,--output", flags->output, "FILE", "The profile to write").is_required =
      true;
  options.AddString("--base", flags->base, "NAME|FILE",
                    "The profile that supplies the parameters that are not fitted (mi300x)");
  options.AddString("--model", flags->model, "NAME|FILE",
                    "With --backend sim, the GPU profile to simulate (same as --base)");
  Options output_flags;
  AddRecordFlag(output_flags, flags->run.reports);
  AddRunOptions(options, flags->run.options, kCalibrate, output_flags);
  Option& backend_option = options.Get("--backend");
  backend_option.help = "The backend that runs the microbenchmarks (hardware)";
  std::erase_if(backend_option.choices, [](const std::string& name) {
    return !run_log::GetCapabilities(name).has_compute_units;
  });
  return {
      .name = "calibrate",
      .summary = "Measure a GPU and write a device profile that matches it",
      .footer =
          "Exit status: 0 written, 1 a sweep failed, 2 bad input, 3 quotarig itself failed, 77 the "
          "backend or the GPU is unavailable.",
      .options = options,
      .run = [flags] { return RunCalibration(*flags); },
  };
}

}  // namespace quotarig::cli
