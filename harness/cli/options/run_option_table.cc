#include "harness/cli/options/run_option_table.h"

#include <fmt/core.h>

#include "harness/backend/api/native_runtime.h"
#include "harness/backend/api/settings.h"
#include "harness/results/record/record_file.h"

namespace quotarig::cli {
namespace {

using Recorded = record::RunOptions;

constexpr unsigned kAllCommands = kRun | kExec | kExplore | kBench | kCalibrate;

bool ListAlways(const RunOptions&) { return true; }
bool ListNever(const RunOptions&) { return false; }
bool HasInterposerFlag(const RunOptions& values) { return values.interposer.has_value(); }

constexpr ListingRule kNotListed{.condition = ListNever};
constexpr RecordRule kNotRecorded;

template <auto kMember, auto kRecordedMember>
void SaveMember(const RunOptions& values, const backend::Settings&, Recorded& recorded) {
  recorded.*kRecordedMember = values.*kMember;
}

template <auto kRecordedMember>
std::optional<std::string> RestoreMember(const Recorded& recorded, const RunOptions&) {
  return fmt::format("{}", recorded.*kRecordedMember);
}

template <auto kMember, auto kRecordedMember>
constexpr RecordRule kSavedAndRestored{SaveMember<kMember, kRecordedMember>,
                                       RestoreMember<kRecordedMember>};

void SaveInterposer(const RunOptions&, const backend::Settings& settings, Recorded& recorded) {
  if (!settings.interposer) return;
  recorded.interposer = record::ComputeFingerprint(*settings.interposer);
  recorded.interposer->built_in = settings.interposer == settings.installation.interposer;
}

// A record does not contain the library, so only its absence can be restored.
std::optional<std::string> RestoreInterposer(const Recorded& recorded, const RunOptions&) {
  return recorded.interposer ? std::nullopt : std::optional<std::string>("none");
}

void SaveLoad(const RunOptions&, const backend::Settings& settings, Recorded& recorded) {
  recorded.preload = settings.preload;
}

// The built-in interposer cannot be preloaded.
std::optional<std::string> RestoreLoad(const Recorded& recorded, const RunOptions& given) {
  return recorded.preload && given.interposer ? std::optional<std::string>("preload")
                                              : std::nullopt;
}

void SaveHip(const RunOptions&, const backend::Settings& settings, Recorded& recorded) {
  if (settings.hip) {
    recorded.hip = record::ComputeFingerprint(settings.hip->library);
  } else if (settings.native_runtime && settings.capabilities().uses_amd_runtime) {
    recorded.hip =
        record::ComputeFingerprint(settings.native_runtime->library_dir + "/libamdhip64.so");
    recorded.hip->name += " " + std::to_string(settings.native_runtime->hip_version);
  }
}

void SaveRealTime(const RunOptions&, const backend::Settings& settings, Recorded& recorded) {
  recorded.real_time = settings.real_time;
}

// The command is not recorded, so it cannot be restored.
void SaveAllocator(const RunOptions& values, const backend::Settings&, Recorded& recorded) {
  recorded.external_allocator = values.allocator.has_value();
}

}  // namespace

std::span<const RunOptionSpec> GetRunOptionSpecs() {
  // In --help order. Options that depend on the host, such as --backend, are not restored.
  static const RunOptionSpec kSpecs[] = {
      {.flag = "--repeat",
       .value_name = "N",
       .help = "Run each scenario N times, with successive seeds, and report the spread (1)",
       .field = NumberField<int>{&RunOptions::repeat_count, 1, record::kMaxRepeatCount},
       .commands = kRun,
       .rerun = {2},
       .shard = {9},
       .record = kSavedAndRestored<&RunOptions::repeat_count, &Recorded::repeat_count>},
      {.flag = "--backend",
       .help = "Where the pods run (sim)",
       .field = ChoiceField{&RunOptions::backend,
                            {run_log::kBackendNames.begin(), run_log::kBackendNames.end()}},
       .commands = kRun | kBench | kCalibrate,
       .rerun = {3},
       .shard = {1, ListAlways},
       .record = RecordRule{SaveMember<&RunOptions::backend, &Recorded::backend>}},
      {.flag = "--allow-busy-gpus",
       .help = "Let the hardware backend use GPUs that other processes are using",
       .field = SwitchField{&RunOptions::allow_busy_gpus},
       .commands = kRun | kBench | kCalibrate,
       .rerun = {4},
       .shard = kNotListed,
       .record = kNotRecorded},
      {.flag = "--interposer",
       .value_name = "LIB|none",
       .help = "The library under test, instead of the built-in one",
       .field = StringField{&RunOptions::interposer},
       .commands = kRun | kExec | kExplore,
       .path_kind = PathKind::kUnguarded,
       .rerun = {5},
       .shard = {3},
       .record = RecordRule{SaveInterposer, RestoreInterposer}},
      {.flag = "--load",
       .help = "How to load the interposer (audit)",
       .field = ChoiceField{&RunOptions::load, {"audit", "preload"}},
       .commands = kRun | kExec | kExplore,
       .rerun = {8},
       .shard = {4, HasInterposerFlag},
       .record = RecordRule{SaveLoad, RestoreLoad}},
      {.flag = "--hip",
       .value_name = "LIB",
       .help = "A libamdhip64, such as AMD's, instead of the built-in one",
       .field = StringField{&RunOptions::hip},
       .commands = kAllCommands,
       .path_kind = PathKind::kUnguarded,
       .rerun = {6},
       .shard = {5},
       .record = RecordRule{SaveHip}},
      {.flag = "--seed",
       .value_name = "N",
       .help = "Seed for all random choices, such as thread order (1)",
       .field = NumberField<uint64_t>{&RunOptions::seed, 0, UINT64_MAX},
       .commands = kAllCommands,
       .rerun = {1, ListAlways},
       .shard = {2, ListAlways},
       .record = kSavedAndRestored<&RunOptions::seed, &Recorded::seed>},
      {.flag = "--containment",
       .help = "How container file systems are isolated (auto: namespaces if permitted)",
       .field = ChoiceField{&RunOptions::containment, {"auto", "namespaces", "paths"}},
       .commands = kAllCommands,
       .rerun = {9},
       .shard = kNotListed,
       .record = kNotRecorded},
      {.flag = "--real-time",
       .help = "Run unsupervised on the real clock: for gdb, or where ptrace is forbidden",
       .field = SwitchField{&RunOptions::real_time},
       .commands = kAllCommands & ~kExplore,  // the search needs virtual time
       .rerun = {10},
       .shard = {6},
       .record = RecordRule{SaveRealTime}},
      {.flag = "--cpu-budget",
       .value_name = "SECONDS",
       .help = "CPU time that a thread may use without blocking (10)",
       .field = NumberField<double>{&RunOptions::cpu_budget_s, record::kMinTimeLimitSeconds,
                                    record::kMaxTimeLimitSeconds},
       .commands = kAllCommands,
       .rerun = {11},
       .shard = kNotListed,
       .record = kSavedAndRestored<&RunOptions::cpu_budget_s, &Recorded::cpu_budget_s>},
      {.flag = "--allocator",
       .value_name = "CMD",
       .help = "A shell command that places the pods, instead of the built-in allocator",
       .field = StringField{&RunOptions::allocator},
       .commands = kRun | kExplore,
       .path_kind = PathKind::kShellCommand,
       .rerun = {7},
       .shard = {8},
       .record = RecordRule{SaveAllocator}},
      {.flag = "--known-failures",
       .value_name = "FILE",
       .help = "Checks that are expected to fail",
       .field = StringField{&RunOptions::known_failures},
       .commands = kRun | kExplore,
       .follows_output_flags = true,
       .path_kind = PathKind::kInput,
       .rerun = {13},
       .shard = {7},
       .record = kNotRecorded},  // RecordFile::known_failures has the file's entries
      {.flag = "--timeout",
       .value_name = "SECONDS",
       .help = "Wall-clock time limit for each {} (120)",
       .field = NumberField<double>{&RunOptions::timeout_s, record::kMinTimeLimitSeconds,
                                    record::kMaxTimeLimitSeconds},
       .commands = kAllCommands & ~kExec,
       .follows_output_flags = true,
       .rerun = {12},
       .shard = kNotListed,
       .record = kSavedAndRestored<&RunOptions::timeout_s, &Recorded::timeout_s>},
  };
  return kSpecs;
}

}  // namespace quotarig::cli
