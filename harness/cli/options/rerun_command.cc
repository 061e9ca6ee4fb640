#include "harness/cli/options/rerun_command.h"

#include <fmt/core.h>

#include <algorithm>

#include "harness/scenario/model/scenario_name.h"

namespace quotarig::cli {
namespace {

std::string QuoteShellWord(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("%+,-./:=@_").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

bool OverridesMatrixAxis(const std::string& override_text, const scenario::Scenario& scenario) {
  const std::string axis = override_text.substr(0, override_text.find_first_of("=."));
  return std::ranges::any_of(scenario.params, [&](const auto& param) {
    return param.first.substr(0, param.first.find('.')) == axis;
  });
}

}  // namespace

std::string FormatRerunCommand(const RunFlags& flags, const scenario::Scenario& scenario) {
  std::string command =
      QuoteShellWord(flags.program) + " run " +
      QuoteShellWord((scenario.file.starts_with('-') ? "./" : "") + scenario.file);
  const auto add = [&](const std::string& flag, const std::string& value) {
    const auto has_flag = [&](const std::string& word) { return word.starts_with(flag + "="); };
    if (std::ranges::any_of(flags.replay_arguments, has_flag)) return;
    command +=
        fmt::format(" {}{}{}", flag, value.starts_with('-') ? '=' : ' ', QuoteShellWord(value));
  };
  if (!flags.replay_arguments.empty()) {
    command = QuoteShellWord(flags.program) + " replay";
    for (const std::string& word : flags.replay_arguments) command += " " + QuoteShellWord(word);
    add("--only", scenario.name);
  }
  for (const std::string& override_text : flags.selection.overrides) {
    if (OverridesMatrixAxis(override_text, scenario)) add("--set", override_text);
  }
  if (!scenario.params.empty() && flags.replay_arguments.empty())
    add("--filter", std::string(scenario::StripDirectoryPrefix(scenario.name, scenario.file)));
  for (const FlagArgument& argument : ListRerunArguments(flags.options)) {
    if (argument.value) {
      add(argument.flag, *argument.value);
    } else {
      command += " " + argument.flag;
    }
  }
  return command;
}

}  // namespace quotarig::cli
