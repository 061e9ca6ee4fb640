#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>

#include "harness/cli/commands/commands.h"
#include "harness/cli/commands/run_command.h"
#include "harness/cli/options/backend_settings.h"
#include "harness/results/record/format.h"
#include "harness/scenario/loader/loader.h"
#include "harness/scenario/schema/profile_text.h"

namespace quotarig::cli {
namespace {

struct ReplayFlags {
  RunFlags run;
  ExplicitFlags explicit_flags;
  std::optional<std::string> file;
  std::optional<std::string> model;
  std::optional<std::string> programs;
};

class ReplaySession {
 public:
  explicit ReplaySession(const ReplayFlags& flags)
      : flags_(flags),
        run_flags_(flags.run),
        path_(*flags.file),
        record_file_(record::ParseRecord(record::ReadInputFile(path_), path_)) {
    if (record_file_.entries.empty()) throw UsageError(path_ + ": the record contains no scenario");
    for (const record::ScenarioEntry& entry : record_file_.entries)
      entries_[entry.result.name] = &entry;
  }

  int Run() {
    AdaptSources();
    Suite suite{.scenarios = LoadScenarios(), .known_failures = record_file_.known_failures};
    for (const scenario::Bundle& source : record_file_.sources)
      suite.bundles[source.path()] = source;
    inputs_.Add(path_);
    inputs_.AddPrograms(suite.scenarios);
    suite.inputs = std::move(inputs_);
    if (run_flags_.options.known_failures)
      suite.known_failures = scenario::ReadKnownFailures(*run_flags_.options.known_failures);
    FilterScenarios(suite.scenarios, run_flags_.selection);
    ApplyRecordedFlags();
    if (!run_flags_.list && !run_flags_.dry_run) {
      CheckInterposer();
      CheckAllocatorAndHip();
      for (const scenario::Scenario& scenario : suite.scenarios) CheckPrograms(scenario);
    }
    suite.on_results = [this](auto results, Console& console) { CheckDigests(results, console); };
    return RunSuite(std::move(suite), run_flags_);
  }

 private:
  static bool IsDirectory(const std::string& path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
  }

  static void PrintWarning(const std::string& message) { PrintError("warning: " + message); }

  void AdaptSources() {
    if (flags_.programs && !IsDirectory(*flags_.programs)) {
      throw UsageError(fmt::format("--programs {}: no such directory", *flags_.programs));
    }
    scenario::FileStore files;
    const scenario::Profile model =
        flags_.model ? scenario::ReadProfileFlag("--model", *flags_.model, files) : nullptr;
    inputs_.AddBundle(files.recorded());
    for (scenario::Bundle& source : record_file_.sources) {
      inputs_.AddBundle(source);
      for (auto& [name, profile] : source.profiles) profile = model ? model : profile;
      const std::string directory = source.path().substr(0, source.path().rfind('/') + 1);
      source.directory = flags_.programs.value_or(IsDirectory(directory) ? "" : ".");
    }
  }

  std::vector<scenario::Scenario> LoadScenarios() const {
    try {
      return record::LoadScenarios(record_file_);
    } catch (const InputError& error) {
      throw UsageError(fmt::format("{}: in {}", path_, error.what()));
    }
  }

  void ApplyRecordedFlags() {
    try {
      run_flags_.options =
          RestoreRunOptions(record_file_.options, flags_.run.options, flags_.explicit_flags);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: the file is corrupt: {}", path_, error.what()));
    }
    run_flags_.replay_arguments = {path_.starts_with('-') ? "./" + path_ : path_};
    if (flags_.model) run_flags_.replay_arguments.push_back("--model=" + *flags_.model);
    if (flags_.programs) run_flags_.replay_arguments.push_back("--programs=" + *flags_.programs);
    for (const std::string& argument : ListReplayOverrides(flags_.explicit_flags))
      run_flags_.replay_arguments.push_back(argument);
  }

  void CheckInterposer() const {
    const std::optional<record::FileFingerprint>& recorded = record_file_.options.interposer;
    if (!recorded || recorded->built_in || run_flags_.options.interposer == "none") return;
    if (!run_flags_.options.interposer) {
      throw UsageError(fmt::format(
          "{}: it was run with the interposer {}, which a record does not contain; pass "
          "a library with --interposer",
          path_, recorded->name));
    }
    const std::string library = FindLibrary("--interposer", *run_flags_.options.interposer);
    if (record::ComputeFingerprint(library).hash != recorded->hash) {
      PrintWarning(fmt::format("{} is not the {} that was recorded", *run_flags_.options.interposer,
                               recorded->name));
    }
  }

  void CheckAllocatorAndHip() const {
    const record::RunOptions& run_options = record_file_.options;
    if (run_options.external_allocator && !run_flags_.options.allocator) {
      PrintWarning(
          "it was run with an --allocator, which a record does not contain; using the built-in "
          "allocator");
    }
    if (!run_options.hip || !run_log::GetCapabilities(run_options.backend).has_replaceable_hip ||
        !run_log::GetCapabilities(run_flags_.options.backend).has_replaceable_hip)
      return;
    if (!run_flags_.options.hip) {
      PrintWarning(
          fmt::format("it was run with --hip {}, which a record does not contain; using the "
                      "built-in HIP library",
                      run_options.hip->name));
    } else if (record::ComputeFingerprint(FindLibrary("--hip", *run_flags_.options.hip)).hash !=
               run_options.hip->hash) {
      PrintWarning(fmt::format("{} is not the {} that was recorded", *run_flags_.options.hip,
                               run_options.hip->name));
    }
  }

  void CheckPrograms(const scenario::Scenario& scenario) {
    const std::vector<record::FileFingerprint>& recorded = entries_.at(scenario.name)->programs;
    const std::vector<record::Command> commands = record::ListCommands(scenario);
    for (size_t i = 0; i < std::min(commands.size(), recorded.size()); ++i) {
      const auto& [program, where] = commands[i];
      const std::string hash = record::ComputeFingerprint(program).hash;
      if (hash == recorded[i].hash) continue;
      if (hash.empty()) {
        throw UsageError(fmt::format(
            "{}: in {}: program {} not found, and a record contains no programs; pass the "
            "scenario's directory with --programs, or select other scenarios with --filter",
            path_, ToString(where), program));
      }
      if (changed_programs_.insert(program).second) {
        PrintWarning(fmt::format("{} is not the program that was recorded", program));
      }
    }
  }

  // Digests are comparable only between simulations in virtual time with the same seed and model.
  void CheckDigests(std::span<const results::Result> results, Console& console) const {
    const record::RunOptions& run_options = record_file_.options;
    if (!run_log::GetCapabilities(run_options.backend).has_virtual_time ||
        !run_log::GetCapabilities(run_flags_.options.backend).has_virtual_time ||
        run_options.real_time || run_flags_.options.real_time ||
        run_options.seed != run_flags_.options.seed || flags_.model) {
      return;
    }
    int matching_count = 0;
    int compared_count = 0;
    for (const results::Result& result : results) {
      const record::RecordedResult& recorded = entries_.at(result.name)->result;
      if (recorded.digest.empty() || result.digest.empty()) continue;
      ++compared_count;
      if (recorded.digest == result.digest) {
        ++matching_count;
        continue;
      }
      std::string hint = "--record and `quotarig compare` show where";
      if (record_file_.version != record::GetVersion())
        hint = "recorded by version " + record_file_.version;
      if (!result.unrepeatable.empty()) hint = result.unrepeatable.front();
      if (!recorded.unrepeatable.empty()) hint = recorded.unrepeatable.front();
      PrintWarning(fmt::format("{}: digest {} differs from the recorded digest {}: {}", result.name,
                               result.digest, recorded.digest, hint));
    }
    if (compared_count > 0)
      console.Print(
          fmt::format("\n{} of {} have the recorded digest\n", matching_count, compared_count));
  }

  const ReplayFlags& flags_;
  RunFlags run_flags_;
  const std::string& path_;
  record::RecordFile record_file_;
  std::map<std::string, const record::ScenarioEntry*> entries_;  // by name
  std::set<std::string> changed_programs_;
  InputFiles inputs_;
};

}  // namespace

Command MakeReplayCommand(const std::string& program) {
  const auto flags = std::make_shared<ReplayFlags>(ReplayFlags{.run = {.program = program}});
  Options options;
  options.AddString("FILE", flags->file, "", "A record, from run --record").is_required = true;
  options.AddString("--model", flags->model, "NAME|FILE", "A device profile to use for every node");
  options.AddString("--programs", flags->programs, "DIR",
                    "Directory in which commands are found and run (the scenario file's)");
  Options run_command_options = MakeRunCommandOptions(&flags->run);
  run_command_options.Remove("PATH");
  run_command_options.Remove("--set");
  for (const Option& option : run_command_options.all()) {
    options.Add(option).store = [option,
                                 &explicit_flags = flags->explicit_flags](const std::string& text) {
      explicit_flags[option.name] = text;
      option.store(text);
    };
  }
  return {
      .name = "replay",
      .summary = "Run the scenarios of a record again",
      .footer =
          "This runs the record's commands. --seed, --repeat, --load, --cpu-budget, --timeout "
          "and --known-failures are by default as recorded. The exit status is as for run.",
      .options = options,
      .run = [flags] { return ReplaySession(*flags).Run(); },
  };
}

}  // namespace quotarig::cli
