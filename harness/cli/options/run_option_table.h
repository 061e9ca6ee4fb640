// The type of a row in the table of run options. A new option needs a member of RunOptions, a row,
// and the code that uses the member.
//
// By default, an option whose value differs from RunOptions() is repeated in the rerun command,
// compared between shards, recorded, and restored by `replay`. A row states only its exceptions.
#pragma once

#include <climits>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "harness/cli/options/run_options.h"

namespace quotarig::cli {

struct SwitchField {
  bool RunOptions::*member;
};
struct StringField {
  std::optional<std::string> RunOptions::*member;
};
struct ListField {  // for a repeatable flag
  std::vector<std::string> RunOptions::*member;
};
struct ChoiceField {
  std::string RunOptions::*member;
  std::vector<std::string> choices;
};
template <typename Number>
struct NumberField {
  Number RunOptions::*member;
  Number min;
  Number max;
};
using OptionField = std::variant<SwitchField, StringField, ListField, ChoiceField, NumberField<int>,
                                 NumberField<uint64_t>, NumberField<double>>;

// What the value refers to in the file system.
enum class PathKind : uint8_t {
  kNone,
  kUnguarded,     // a library or a directory, which no output can replace
  kInput,         // a file that no output may replace
  kShellCommand,  // its programs and the files that it names are inputs
  kOutput,
};

// When and where a flag appears in a list of flags.
struct ListingRule {
  // Lower positions come first, and equal ones keep the order of the table. Result files store
  // these lists and `report` compares them, so existing positions must not change.
  int position = INT_MAX;
  // If null, the flag appears if its value differs from the default.
  bool (*condition)(const RunOptions& values) = nullptr;
};

// Maps an option to its own member of record::RunOptions.
struct RecordRule {
  // If null, the option is not recorded.
  void (*save)(const RunOptions& values, const backend::Settings& settings,
               record::RunOptions& recorded) = nullptr;
  // Returns the flag's value for `replay`, or nullopt to keep the one in `given`. If null, the
  // option is not restored.
  std::optional<std::string> (*restore)(const record::RunOptions& recorded,
                                        const RunOptions& given) = nullptr;
};

struct RunOptionSpec {
  const char* flag = "";
  const char* value_name = "";
  const char* help = "";  // "{}" stands for what the command runs, such as "scenario"
  OptionField field;
  unsigned commands = 0;              // CommandBit values
  bool follows_output_flags = false;  // in --help
  PathKind path_kind = PathKind::kNone;
  ListingRule rerun;
  ListingRule shard;
  // If unset, the option is stored in and restored from record::RunOptions::arguments.
  std::optional<RecordRule> record;
};

}  // namespace quotarig::cli
