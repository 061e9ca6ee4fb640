#include <fmt/core.h>
#include <sched.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "harness/cli/commands/commands.h"
#include "harness/cli/options/backend_settings.h"
#include "harness/cli/output/output_files.h"
#include "harness/cli/output/timeline_files.h"
#include "harness/results/evaluation/memory_limits.h"
#include "harness/results/evaluation/run_index.h"
#include "harness/results/report/json.h"
#include "harness/runner/run_scenario.h"
#include "harness/scenario/loader/loader.h"
#include "harness/support/os/scratch_dir.h"
#include "harness/support/os/signals.h"
#include "harness/support/text/strings.h"

namespace quotarig::cli {
namespace {

constexpr int kExitExecFailed = 125;
constexpr int kExitCannotExecute = 126;
constexpr int kExitNotFound = 127;

struct ExecFlags {
  RunOptions options;
  scenario::ExecRequest request;
  ReportFlags reports;
};

void PrintList(const char* heading, const std::vector<std::string>& items) {
  if (!items.empty()) PrintError(heading + Join({items.begin(), items.end()}, ", "));
}

int GetExecExitStatus(const scenario::Scenario& scenario, const run_log::RunLog& run_log,
                      const std::string& program) {
  const run_log::Process& process = run_log.processes.at(0);
  if (run_log.abort) throw std::runtime_error(run_log.abort->message);
  if (!process.started) {
    PrintList("the pod does not fit: ", run_log.pods.at(0).scheduling_failures.at(0).reasons);
    return kExitExecFailed;
  }
  if (process.termination_reason == run_log::TerminationReason::kCannotExecute) {
    PrintError(fmt::format("cannot run {}: {}", program, std::strerror(process.code)));
    return process.code == ENOENT ? kExitNotFound : kExitCannotExecute;
  }
  if (process.interposer_loaded == false) {
    throw std::runtime_error("the interposer did not load, so the program ran without its limits");
  }
  std::vector<results::Check> violations;
  results::CheckMemoryLimits({scenario, run_log}, violations);
  if (!violations.empty()) throw std::runtime_error(violations.front().message);
  return results::GetExitStatus(process).value();
}

int RunExec(const ExecFlags& flags) {
  scenario::FileStore files;
  const scenario::Scenario scenario = scenario::ReadExecScenario(flags.request, files);
  InputFiles inputs;
  inputs.AddBundle(files.recorded());
  inputs.AddPrograms({&scenario, 1});
  inputs.Add("/dev/stdin");
  CheckOutputs(flags.reports.ListOutputs(), inputs, flags.options);
  os::InstallInterruptHandlers();
  os::InstallForwardedSignalHandlers();
  signal(SIGPIPE, SIG_IGN);
  backend::Settings settings = MakeSettings(flags.options);
  settings.timeout.reset();
  settings.pass_through = true;
  TimelineFiles timelines(flags.reports, 1);
  settings.keep_all_detail = timelines.is_enabled();
  if (!settings.real_time) backend::PinToCpu(sched_getcpu(), 0);

  const os::ScratchDir scratch_directory;
  if (runner::NeedsTraversableScratch(settings)) scratch_directory.AllowTraversal();
  const runner::ScenarioRun scenario_run =
      runner::RunScenario(scenario, settings, scratch_directory.path()).value();
  for (const std::string& warning : scenario_run.result.warnings) PrintError("warning: " + warning);
  PrintList("not modelled: ", scenario_run.result.unsupported);
  PrintList("no [kernel] table matches these, so they took a default time: ",
            scenario_run.result.untimed_kernels);
  if (flags.reports.json)
    WriteReport(*flags.reports.json, report::ToJson({&scenario_run.result, 1}));
  timelines.SetParts(0, timelines.WriteParts(0, scenario, scenario_run));
  if (!timelines.Finish({&scenario_run.result, 1})) return kExitExecFailed;
  return GetExecExitStatus(scenario_run.GetEffectiveScenario(scenario), scenario_run.run_log,
                           flags.request.command.front());
}

}  // namespace

Command MakeExecCommand() {
  const auto flags = std::make_shared<ExecFlags>();
  scenario::ExecRequest& request = flags->request;
  Options options;
  options.AddString("--model", request.model, "NAME|FILE",
                    "GPU model name or device profile file (mi300x)");
  options.AddNumber("--gpus", request.gpus, 1, 64, "N", "Number of GPUs for the pod (1)");
  options.AddString("--gpumem", request.gpumem, "MIB", "Memory limit per GPU (all)");
  options.AddString("--gpucores", request.gpucores, "PERCENT", "Compute limit per GPU (100)");
  options.AddString("--compute", request.compute, "mask|time|none",
                    "How --gpucores is enforced (mask)");
  options.AddString("--config", request.config, "FILE", "A file with [kernel] tables and a node");
  AddRunOptions(options, flags->options, kExec);
  options.AddString("--json", flags->reports.json, "FILE", "Write the results as JSON");
  AddTimelineFlags(options, flags->reports);
  return {
      .name = "exec",
      .summary = "Run one program as a pod",
      .footer =
          "The program and its arguments follow, after `--`. The exit status is the program's; "
          "125 if quotarig fails, 126 if the program cannot be run, 127 if it is not found.",
      .options = options,
      .run = [flags] { return RunExec(*flags); },
      .set_program_arguments =
          [&request](std::vector<std::string> arguments) {
            request.command = std::move(arguments);
          },
      .failure_status = kExitExecFailed,
  };
}

}  // namespace quotarig::cli
