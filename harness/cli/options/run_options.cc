#include "harness/cli/options/run_options.h"

#include <fmt/core.h>

#include <algorithm>

#include "harness/cli/options/run_option_table.h"
#include "harness/results/record/record_file.h"
#include "harness/support/text/strings.h"

namespace quotarig::cli {
namespace {

using Strings = std::vector<std::string>;

Strings FormatMember(bool is_set) { return is_set ? Strings{""} : Strings(); }
Strings FormatMember(const std::optional<std::string>& text) {
  return text ? Strings{*text} : Strings();
}
Strings FormatMember(const Strings& texts) { return texts; }
template <typename Scalar>
Strings FormatMember(const Scalar& value) {
  return {fmt::format("{}", value)};
}

// Returns one value for each time that the flag must be given to produce `values`. A switch that is
// set has an empty value.
Strings FormatValues(const RunOptionSpec& spec, const RunOptions& values) {
  return std::visit([&](const auto& field) { return FormatMember(values.*field.member); },
                    spec.field);
}

bool HasDefaultValue(const RunOptionSpec& spec, const RunOptions& values) {
  return FormatValues(spec, values) == FormatValues(spec, RunOptions());
}

// Adds the flag of one row to `options`.
struct FlagAdder {
  Option& operator()(const SwitchField& field) const {
    return options.AddSwitch(spec.flag, values.*field.member, spec.help);
  }
  Option& operator()(const StringField& field) const {
    return options.AddString(spec.flag, values.*field.member, spec.value_name, spec.help);
  }
  Option& operator()(const ListField& field) const {
    return options.AddList(spec.flag, values.*field.member, spec.value_name, spec.help);
  }
  Option& operator()(const ChoiceField& field) const {
    return options.AddChoice(spec.flag, values.*field.member, field.choices, spec.help);
  }
  template <typename Number>
  Option& operator()(const NumberField<Number>& field) const {
    return options.AddNumber(spec.flag, values.*field.member, field.min, field.max, spec.value_name,
                             spec.help);
  }

  const RunOptionSpec& spec;
  Options& options;
  RunOptions& values;
};

// Parses `text` as the command line does. Throws UsageError.
void StoreValue(const RunOptionSpec& spec, const std::string& text, RunOptions& values) {
  Options options;
  const Option& option = std::visit(FlagAdder{spec, options, values}, spec.field);
  if (!option.choices.empty() && std::ranges::count(option.choices, text) == 0) {
    throw UsageError(fmt::format("{} is not a value of {}", Quote(text), spec.flag));
  }
  option.store(text);
}

// Calls visit(spec, argument) for each argument in the list that `rule` defines, in order.
template <typename Visit>
void ForEachListedArgument(const RunOptions& values, ListingRule RunOptionSpec::*rule,
                           Visit visit) {
  std::multimap<int, const RunOptionSpec*> listed_specs;
  for (const RunOptionSpec& spec : GetRunOptionSpecs()) {
    const auto [position, condition] = spec.*rule;
    if (condition != nullptr ? condition(values) : !HasDefaultValue(spec, values))
      listed_specs.emplace(position, &spec);
  }
  for (const auto& [position, spec] : listed_specs) {
    const bool is_switch = std::holds_alternative<SwitchField>(spec->field);
    for (const std::string& text : FormatValues(*spec, values))
      visit(*spec, FlagArgument{spec->flag, is_switch ? std::nullopt : std::optional(text)});
  }
}

Strings GetRecordedValues(const RunOptionSpec& spec, const record::RunOptions& recorded,
                          const RunOptions& given) {
  if (!spec.record) {
    const auto found = recorded.arguments.find(spec.flag);
    return found != recorded.arguments.end() ? found->second : Strings();
  }
  if (spec.record->restore == nullptr) return {};
  return FormatMember(spec.record->restore(recorded, given));
}

}  // namespace

void AddRunOptions(Options& options, RunOptions& values, CommandBit command,
                   const Options& output_flags) {
  const char* run_unit = command == kRun ? "scenario" : command == kCalibrate ? "sweep" : "run";
  const auto add_rows = [&](bool follows_output_flags) {
    for (const RunOptionSpec& spec : GetRunOptionSpecs()) {
      if ((spec.commands & command) == 0 || spec.follows_output_flags != follows_output_flags)
        continue;
      Option& added = std::visit(FlagAdder{spec, options, values}, spec.field);
      added.help = fmt::format(fmt::runtime(spec.help), run_unit);
    }
  };
  add_rows(false);
  for (const Option& option : output_flags.all()) options.Add(option);
  add_rows(true);
}

void AddOptionFiles(const RunOptions& values, InputFiles& inputs,
                    std::vector<OutputFlag>& outputs) {
  for (const RunOptionSpec& spec : GetRunOptionSpecs()) {
    for (const std::string& text : FormatValues(spec, values)) {
      if (spec.path_kind == PathKind::kInput) inputs.Add(text);
      if (spec.path_kind == PathKind::kShellCommand) inputs.AddShellCommand(text);
      if (spec.path_kind == PathKind::kOutput) outputs.push_back({spec.flag, text});
    }
  }
}

std::vector<FlagArgument> ListRerunArguments(const RunOptions& values) {
  std::vector<FlagArgument> arguments;
  ForEachListedArgument(
      values, &RunOptionSpec::rerun,
      [&](const RunOptionSpec&, const FlagArgument& argument) { arguments.push_back(argument); });
  return arguments;
}

std::string FormatShardFlags(const RunOptions& values) {
  Strings words;
  const auto add_words = [&](const RunOptionSpec& spec, const FlagArgument& argument) {
    words.push_back(argument.flag);
    if (!argument.value) return;
    const std::string& text = *argument.value;
    for (const std::string_view word :
         spec.path_kind == PathKind::kShellCommand ? Split(text, ' ') : StringViews{text}) {
      words.emplace_back(spec.path_kind == PathKind::kNone ? word
                                                           : word.substr(word.rfind('/') + 1));
    }
  };
  ForEachListedArgument(values, &RunOptionSpec::shard, add_words);
  return Join({words.begin(), words.end()}, " ");
}

record::RunOptions RecordRunOptions(const RunOptions& values, const backend::Settings& settings,
                                    std::span<const RunOptionSpec> specs) {
  record::RunOptions recorded;
  for (const RunOptionSpec& spec : specs) {
    if (!spec.record) {
      if (!HasDefaultValue(spec, values))
        recorded.arguments[spec.flag] = FormatValues(spec, values);
    } else if (spec.record->save != nullptr) {
      spec.record->save(values, settings, recorded);
    }
  }
  return recorded;
}

RunOptions RestoreRunOptions(const record::RunOptions& recorded, const RunOptions& given,
                             const ExplicitFlags& explicit_flags,
                             std::span<const RunOptionSpec> specs) {
  RunOptions restored = given;
  for (const RunOptionSpec& spec : specs) {
    if (explicit_flags.contains(spec.flag)) continue;
    for (const std::string& text : GetRecordedValues(spec, recorded, given))
      StoreValue(spec, text, restored);
  }
  return restored;
}

std::vector<std::string> ListReplayOverrides(const ExplicitFlags& explicit_flags) {
  Strings arguments;
  for (const RunOptionSpec& spec : GetRunOptionSpecs()) {
    const bool is_restored = !spec.record || spec.record->restore != nullptr;
    const bool rerun_omits_default =
        spec.rerun.condition == nullptr && !FormatValues(spec, RunOptions()).empty();
    const auto found = explicit_flags.find(spec.flag);
    if (is_restored && rerun_omits_default && found != explicit_flags.end())
      arguments.push_back(found->first + "=" + found->second);
  }
  return arguments;
}

}  // namespace quotarig::cli
