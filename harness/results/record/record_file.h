// The file that `--record` writes: the inputs needed to run the scenarios again, and their results.
// run_log::RunLog, by contrast, is the in-memory data of one run.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/results/record/programs.h"
#include "harness/results/record/recorded_result.h"
#include "harness/scenario/document/bundle.h"
#include "harness/scenario/model/known_failure.h"

namespace quotarig::record {

// The ranges of RunOptions::repeat_count, and of cpu_budget_s and timeout_s.
inline constexpr int kMaxRepeatCount = 10'000;
inline constexpr double kMinTimeLimitSeconds = 0.01;
inline constexpr double kMaxTimeLimitSeconds = 1e6;

// How the scenarios were run. Every record has each member except `arguments`, so a new option goes
// in `arguments`.
struct RunOptions {
  std::string backend;
  bool real_device = false;
  bool real_time = false;
  uint64_t seed = 1;
  int repeat_count = 1;
  std::optional<FileFingerprint> interposer;
  bool preload = false;
  std::optional<FileFingerprint> hip;  // unset for the fake HIP library
  bool external_allocator = false;
  double cpu_budget_s = 0;
  double timeout_s = 0;
  // The values of any other flags, by flag. A switch has one empty value.
  std::map<std::string, std::vector<std::string>> arguments;
};

struct ScenarioEntry {
  uint64_t source_index = 0;              // into RecordFile::sources
  std::string name_in_source;             // the scenario's name when its file is run alone
  std::vector<FileFingerprint> programs;  // one for each of ListCommands()
  RecordedResult result;
};

struct RecordFile {
  std::string version;  // of quotarig
  RunOptions options;
  std::vector<scenario::Bundle> sources;  // each has at least one file, each with a path
  std::vector<scenario::KnownFailure> known_failures;
  std::vector<ScenarioEntry> entries;
};

std::string_view GetVersion();

// Includes only the files and known failures that apply to `scenarios`. The caller fills in each
// entry's result. REQUIRES: `bundles` has an entry for each scenario's file.
RecordFile BuildRecordFile(const RunOptions& options, std::span<const scenario::Scenario> scenarios,
                           const scenario::Bundles& bundles,
                           std::span<const scenario::KnownFailure> known_failures);

// Returns the scenario of each entry, under its recorded name. Throws InputError.
std::vector<scenario::Scenario> LoadScenarios(const RecordFile& record_file);

}  // namespace quotarig::record
