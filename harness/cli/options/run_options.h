// The options that determine how scenarios run. Each has one row in run_option_table.cc, and the
// functions here iterate over that table.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/cli/options/command.h"
#include "harness/cli/options/input_files.h"
#include "harness/cli/options/report_flags.h"

namespace quotarig::backend {
struct Settings;
}
namespace quotarig::record {
struct RunOptions;
}

namespace quotarig::cli {

struct RunOptions {
  int repeat_count = 1;
  std::string backend = "sim";
  bool allow_busy_gpus = false;
  std::optional<std::string> interposer;  // a path or "none"; unset for the built-in one
  std::string load = "audit";
  std::optional<std::string> hip;
  uint64_t seed = 1;
  std::string containment = "auto";
  bool real_time = false;
  double cpu_budget_s = 10;
  std::optional<std::string> allocator;
  std::optional<std::string> known_failures;
  double timeout_s = 120;

  bool operator==(const RunOptions&) const = default;
};

// The commands that start pods, as bits of a mask. `replay` has the options of `run`.
enum CommandBit : uint8_t { kRun = 1, kExec = 2, kExplore = 4, kBench = 8, kCalibrate = 16 };

struct RunOptionSpec;
std::span<const RunOptionSpec> GetRunOptionSpecs();

// Adds the flags of the run options that `command` accepts, and `output_flags` at their position
// in --help. `values` must outlive `options`.
void AddRunOptions(Options& options, RunOptions& values, CommandBit command,
                   const Options& output_flags = {});

// Adds the files that `values` names to `inputs` or `outputs`.
void AddOptionFiles(const RunOptions& values, InputFiles& inputs, std::vector<OutputFlag>& outputs);

struct FlagArgument {
  std::string flag;
  std::optional<std::string> value;  // unset for a switch
};

// Returns the arguments with which `run` would reproduce `values`.
std::vector<FlagArgument> ListRerunArguments(const RunOptions& values);

// Returns the flags that must be equal in all shards, for ShardLabel::flags. Paths are reduced to
// their base names, since directories may differ between machines.
std::string FormatShardFlags(const RunOptions& values);

// REQUIRES: `settings` was made from `values`.
record::RunOptions RecordRunOptions(const RunOptions& values, const backend::Settings& settings,
                                    std::span<const RunOptionSpec> specs = GetRunOptionSpecs());

// The flags on a command line, each with its last value as typed.
using ExplicitFlags = std::map<std::string, std::string>;

// Returns `given` with the recorded value of each restorable option that is not in
// `explicit_flags`. Throws UsageError if a recorded value is invalid.
RunOptions RestoreRunOptions(const record::RunOptions& recorded, const RunOptions& given,
                             const ExplicitFlags& explicit_flags,
                             std::span<const RunOptionSpec> specs = GetRunOptionSpecs());

// Returns "--FLAG=VALUE" for each of `explicit_flags` that a rerun of `replay` needs even if it has
// its default value, because the recorded value would otherwise apply.
std::vector<std::string> ListReplayOverrides(const ExplicitFlags& explicit_flags);

}  // namespace quotarig::cli
