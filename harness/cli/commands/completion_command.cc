// Generates shell completion scripts from the command declarations.

#include <fmt/core.h>

#include <memory>
#include <span>

#include "harness/cli/commands/commands.h"
#include "harness/cli/output/output_files.h"
#include "harness/support/text/strings.h"

namespace quotarig::cli {
namespace {

bool IsFlag(const Option& option) { return option.name.starts_with('-'); }

// Splits "-j,--jobs" into its short and long name.
std::vector<std::string> SplitOptionNames(const Option& option) {
  const size_t comma = option.name.find(',');
  if (comma == std::string::npos) return {option.name};
  return {option.name.substr(0, comma), option.name.substr(comma + 1)};
}

bool TakesFileArgument(const Option& option) {
  for (const char* kind : {"FILE", "LIB", "CMD", "DIR", "PATH"}) {
    if (option.value_name.find(kind) != std::string::npos) return true;
  }
  return !IsFlag(option) && option.choices.empty();
}

std::string JoinChoices(const Option& option) {
  return Join({option.choices.begin(), option.choices.end()}, " ");
}

std::string EscapeCharacters(const std::string& text, std::string_view special) {
  std::string escaped;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

// Bash splits --flag=value at the equals sign. If there are no candidates, it completes file names.
std::string GenerateBashCompletion(std::span<const Command> commands) {
  std::string names;
  std::string values;
  std::string flags;
  for (const Command& command : commands) {
    names += command.name + " ";
    std::string command_flags = "--help";
    for (const Option& option : command.options.all()) {
      if (!IsFlag(option)) {
        if (TakesFileArgument(option)) continue;
        values += fmt::format("    {0}:{0}) words='{1}' ;;\n", command.name, JoinChoices(option));
        continue;
      }
      for (const std::string& name : SplitOptionNames(option)) {
        command_flags += " " + name;
        if (option.is_switch || TakesFileArgument(option)) continue;
        values += fmt::format("    {}:{}) words='{}'; compopt +o default 2>/dev/null ;;\n",
                              command.name, name, JoinChoices(option));
      }
    }
    flags += fmt::format("    {}:-*) words='{}' ;;\n", command.name, command_flags);
  }
  return fmt::format(R"(_quotarig() {{
  local now=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD-1]}} words=
  [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " != *" -- "* ]] || return 0
  [[ $now != = ]] || now=
  [[ $before != = ]] || before=${{COMP_WORDS[COMP_CWORD-2]}}
  case ${{COMP_WORDS[1]}}:$before in
{}  esac
  case ${{COMP_WORDS[1]}}:$now in
{}  esac
  ((COMP_CWORD > 1)) || words='{}--help --version'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$now")
}}
complete -o default -F _quotarig quotarig
)",
                     values, flags, names);
}

std::string FormatZshOption(const Option& option) {
  std::string value;
  if (!option.is_switch) {
    const std::string action = TakesFileArgument(option) ? "_files"
                               : option.choices.empty()  ? " "
                                                         : "(" + JoinChoices(option) + ")";
    value = ":" + (option.value_name.empty() ? " " : EscapeCharacters(option.value_name, ":")) +
            ":" + action;
  }
  const char* repeat_marker = option.is_repeatable ? "*" : "";
  if (!IsFlag(option)) return fmt::format(" \\\n        \"{}{}\"", repeat_marker, value);
  std::string text;
  for (const std::string& name : SplitOptionNames(option)) {
    const char* sign = option.is_switch || !name.starts_with("--") ? "" : "=";
    text += fmt::format(" \\\n        \"{}{}{}[{}]{}\"", repeat_marker, name, sign,
                        EscapeCharacters(option.help, "[]\"$`"), value);
  }
  return text;
}

// The script works both when autoloaded from $fpath and when sourced.
std::string GenerateZshCompletion(std::span<const Command> commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names +=
        fmt::format("    \"{}:{}\"\n", command.name, EscapeCharacters(command.summary, "\"$`"));
    cases += fmt::format("    {})\n      _arguments -S --help", command.name);
    for (const Option& option : command.options.all()) cases += FormatZshOption(option);
    if (command.set_program_arguments) cases += " \\\n        '*::program:_normal'";
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef quotarig
_quotarig() {{
  local -a subcommands=(
{}  )
  if ((CURRENT == 2)); then
    _describe command subcommands
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _quotarig; else compdef _quotarig quotarig; fi
)",
                     names, cases);
}

std::string FormatFishOption(const Option& option) {
  std::string text;
  if (IsFlag(option)) {
    for (const std::string& name : SplitOptionNames(option)) {
      text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    }
    if (!option.is_switch) text += " -r";
  }
  if (!option.is_switch && !TakesFileArgument(option)) text += " -f";
  if (!option.choices.empty()) text += " -a '" + JoinChoices(option) + "'";
  return text + " -d '" + EscapeCharacters(option.help, "'\\") + "'";
}

std::string GenerateFishCompletion(std::span<const Command> commands) {
  std::string text;
  for (const Command& command : commands) {
    text += fmt::format("complete -c quotarig -n __fish_use_subcommand -f -a {} -d '{}'\n",
                        command.name, EscapeCharacters(command.summary, "'\\"));
    for (const Option& option : command.options.all()) {
      if (!IsFlag(option) && TakesFileArgument(option)) continue;
      text += fmt::format("complete -c quotarig -n '__fish_seen_subcommand_from {}'", command.name);
      text += FormatFishOption(option) + "\n";
    }
  }
  return text;
}

}  // namespace

Command MakeCompletionCommand() {
  const auto shell = std::make_shared<std::string>();
  Options options;
  options.AddChoice("SHELL", *shell, {"bash", "zsh", "fish"}, "The shell").is_required = true;
  const auto run = [shell] {
    const auto generate = *shell == "bash"  ? GenerateBashCompletion
                          : *shell == "zsh" ? GenerateZshCompletion
                                            : GenerateFishCompletion;
    WriteReport("/dev/stdout", generate(MakeAllCommands("quotarig")));
    return 0;
  };
  return {.name = "completion",
          .summary = "Print a shell completion script",
          .options = options,
          .run = run};
}

}  // namespace quotarig::cli
