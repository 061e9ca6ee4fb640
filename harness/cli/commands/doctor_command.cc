// Reports which backends work on this host. Each simulation mode is tested by running a pod in it.

#include <algorithm>
#include <utility>

#include "harness/backend/factory.h"
#include "harness/backend/native/discovery.h"
#include "harness/cli/commands/commands.h"
#include "harness/cli/options/backend_settings.h"
#include "harness/cli/worker_pool/run_jobs.h"
#include "harness/results/report/layout.h"
#include "harness/runner/run_scenario.h"
#include "harness/scenario/document/bundle.h"
#include "harness/scenario/loader/loader.h"

namespace quotarig::cli {
namespace {

using backend::PrerequisiteCheck;

constexpr char kSmokeTestScenario[] = R"(format = 1
kernel.k = { time = "1ms" }
[[pod]]
name = "trial"
limits = { "amd.com/gpu" = 1, "amd.com/gpumem" = 1024 }
[[pod.process]]
steps = [{ call = "hipMalloc", size = "2GiB", expect = "hipErrorOutOfMemory" }, { launch = "k" }]
)";

struct SimulationMode {
  const char* name;
  const char* containment;
  bool real_time;
  const char* description;
  const char* remedy;
};

// In order of preference.
constexpr SimulationMode kSimulationModes[] = {
    {"namespaces", "namespaces", false, "virtual time; a container has its own PID 1 and files",
     "It needs ptrace, and root or user namespaces: see the sysctls user.max_user_namespaces and "
     "kernel.apparmor_restrict_unprivileged_userns. In Docker, add --privileged"},
    {"paths", "paths", false, "virtual time; paths are redirected, with the same results",
     "It needs ptrace and seccomp: set the sysctl kernel.yama.ptrace_scope to 0 or 1, and run "
     "under no debugger. In Docker, add --cap-add SYS_PTRACE"},
    {"--real-time", "auto", true, "the real clock, with no supervisor", ""},
};

// Runs the smoke test in `mode`. Returns a source of nondeterminism, or "" if there is none. Throws
// if the test fails.
std::string TestMode(const SimulationMode& mode, RunOptions flags,
                     const std::string& scratch_directory) {
  flags.containment = mode.containment;
  flags.real_time = mode.real_time;
  flags.timeout_s = 60;
  const backend::Settings settings = MakeSettings(flags);
  const auto scenarios = scenario::ReadBundle({.files = {{{"trial.toml"}, kSmokeTestScenario}}});
  const results::Result result =
      runner::RunScenarioNoThrow(scenarios.front(), settings, scratch_directory).result;
  for (const results::Check& check : result.checks) {
    if (results::IsFailure(check.status))
      throw std::runtime_error(check.name + ": " + check.message);
  }
  if (result.status != results::Status::kPassed) throw std::runtime_error(result.message);
  return mode.real_time || result.unrepeatable.empty() ? "" : result.unrepeatable.front();
}

std::vector<PrerequisiteCheck> TestAllModes(const RunOptions& flags, Console& console) {
  std::vector<PrerequisiteCheck> checks(std::size(kSimulationModes));
  const auto get_name = [](size_t index) { return kSimulationModes[index].name; };
  const auto run_job = [&](size_t index, const std::string& scratch_directory) {
    return TestMode(kSimulationModes[index], flags, scratch_directory);
  };
  const auto on_result = [&](size_t index, const JobResult<std::string>& job_result) {
    const SimulationMode& mode = kSimulationModes[index];
    const std::string extra_detail = job_result.error ? mode.remedy : job_result.output;
    const char* separator = job_result.error ? ". " : ". But ";
    checks[index] = {mode.name, !job_result.error,
                     job_result.error.value_or(mode.description) +
                         (extra_detail.empty() ? "" : separator + extra_detail)};
    return true;
  };
  ReraiseInterrupt(
      RunJobs<std::string>({checks.size(), get_name, run_job, on_result}, {}, console));
  return checks;
}

void PrintPrerequisiteChecks(const std::string& heading,
                             const std::vector<PrerequisiteCheck>& checks, Console& console) {
  using report::Color;
  std::vector<report::Row> rows;
  rows.reserve(checks.size());
  for (const PrerequisiteCheck& check : checks) {
    rows.push_back(
        {check.is_met ? report::Cell{"yes", Color::kGreen} : report::Cell{"no", Color::kRed},
         {check.subject},
         {check.description}});
  }
  console.Print(report::Colorize(heading, Color::kBold, console.use_color()) + "\n" +
                report::FormatTable(rows, console.use_color()));
}

struct BackendDiagnosis {
  bool is_available = false;
  std::vector<PrerequisiteCheck> checks;
  const char* qualifier = "";  // appended to the heading
};

BackendDiagnosis DiagnoseBackend(const RunOptions& flags, Console& console) {
  const backend::Settings settings = MakeHostSettings(flags);
  if (!settings.capabilities().simulates_gpus) {
    backend::DiscoveryResult discovery = backend::DiscoverBackend(settings);
    return {discovery.runtime.has_value(), std::move(discovery.checks)};
  }
  const std::vector<PrerequisiteCheck> modes = TestAllModes(flags, console);
  const auto best = std::ranges::find_if(modes, &PrerequisiteCheck::is_met);
  if (best == modes.end()) return {false, modes};
  return {true, modes,
          kSimulationModes[best - modes.begin()].real_time ? " only with --real-time" : ""};
}

int RunDoctor(RunOptions flags) {
  const std::string requested_backend = flags.backend;
  Console console;
  int status = kExitNoBackend;
  for (const std::string_view name : run_log::kBackendNames) {
    flags.backend = name;
    try {
      const auto [is_available, checks, qualifier] = DiagnoseBackend(flags, console);
      PrintPrerequisiteChecks(
          flags.backend + (is_available ? ": works" : ": does not work") + qualifier, checks,
          console);
      if (is_available && name == requested_backend) status = 0;
    } catch (const backend::InterruptedError& interruption) {
      ReraiseInterrupt(interruption.signal);
    }
  }
  return status;
}

}  // namespace

Command MakeDoctorCommand() {
  const auto flags = std::make_shared<RunOptions>();
  Options options;
  options.AddChoice("--backend", flags->backend,
                    {run_log::kBackendNames.begin(), run_log::kBackendNames.end()},
                    "The backend that determines the exit status (sim)");
  options.AddString("--hip", flags->hip, "LIB", "A libamdhip64 to test, such as AMD's");
  return {.name = "doctor",
          .summary = "Check which backends and containment modes work on this host",
          .footer = "Exit status: 0 if that backend works, else 77.",
          .options = options,
          .run = [flags] { return RunDoctor(*flags); }};
}

}  // namespace quotarig::cli
