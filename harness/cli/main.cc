// The entry point. Only this file includes CLI11, which is slow to compile.

#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <span>

#include "harness/backend/factory.h"
#include "harness/cli/commands/commands.h"
#include "harness/cli/output/console.h"
#include "harness/scenario/loader/loader.h"

namespace quotarig::cli {
namespace {

void Register(CLI::App& app, const Option& option) {
  const auto store = [&option](const std::string& text) {
    try {
      option.store(text);
    } catch (const UsageError& error) {
      throw CLI::ValidationError(option.name.substr(option.name.rfind(',') + 1), error.what());
    }
  };
  if (option.is_switch) {
    app.add_flag_callback(option.name, std::bind_front(store, ""), option.help);
    return;
  }
  CLI::Option* added = nullptr;
  if (option.is_repeatable) {
    const auto store_all = [store](const std::vector<std::string>& values) {
      std::ranges::for_each(values, store);
    };
    added = app.add_option_function<std::vector<std::string>>(option.name, store_all, option.help);
    added->take_all()->allow_extra_args(!option.name.starts_with('-'));
  } else {
    added = app.add_option_function<std::string>(option.name, store, option.help);
  }
  added->type_name(option.value_name)->required(option.is_required);
  if (option.choices.empty()) return;
  added->type_name(CLI::detail::join(option.choices, "|"));
  added->transform(CLI::IsMember(option.choices, CLI::ignore_case).description(""));
}

void Register(CLI::App& app, const Command& command) {
  CLI::App& added = *app.add_subcommand(command.name, command.summary);
  for (const Option& option : command.options.all()) Register(added, option);
  added.footer(command.footer);
  added.prefix_command(command.set_program_arguments != nullptr);
}

// Otherwise files opened later would get descriptors 0 to 2, and pods would inherit them.
void OpenMissingStandardFds() {
  int fd = 0;
  do {
    fd = open("/dev/null", O_RDWR);
  } while (fd >= 0 && fd <= STDERR_FILENO);
  close(fd);
}

void ParseArguments(CLI::App& app, const Command* command, std::span<char*> arguments) {
  // The program's arguments bypass the parser, which would interpret some of them as flags.
  const bool takes_program = command != nullptr && command->set_program_arguments;
  const auto separator =
      takes_program ? std::ranges::find(arguments, std::string_view("--")) : arguments.end();
  app.parse(static_cast<int>(separator - arguments.begin()), arguments.data());
  if (command == nullptr) throw CLI::RequiredError("A command, such as run or exec,");
  if (!takes_program) return;

  const std::vector<std::string> extra = app.get_subcommand(command->name)->remaining();
  if (!extra.empty() && extra.front().starts_with('-')) throw CLI::ExtrasError({extra.front()});
  if (!extra.empty() || arguments.end() - separator < 2) {
    throw CLI::ValidationError(command->name, "the program goes after `--`");
  }
  command->set_program_arguments({separator + 1, arguments.end()});
}

int Main(std::span<char*> arguments) {
  OpenMissingStandardFds();
  const std::vector<Command> commands = MakeAllCommands(arguments.front());
  const auto found =
      std::ranges::find(commands, arguments.size() > 1 ? arguments[1] : "", &Command::name);
  const Command* command = found == commands.end() ? nullptr : &*found;

  CLI::App app("Tests AMD GPU sharing without a GPU.", "quotarig");
  app.set_version_flag("--version", "quotarig " VERSION);
  app.option_defaults()->take_last();
  app.require_subcommand(0, 1);
  for (const Command& candidate : commands) {
    if (command == nullptr || command == &candidate) Register(app, candidate);
  }

  const auto fail = [&](const std::string& message, int status) {
    PrintError(message);
    return command == nullptr ? status : command->failure_status.value_or(status);
  };
  try {
    ParseArguments(app, command, arguments);
    const int status = command->run();
    Console::CheckWrites();
    return status;
  } catch (const CLI::Success& success) {
    return app.exit(success);
  } catch (const CLI::ParseError& error) {
    return fail(std::string(error.what()) + " (see --help)", kExitBadInput);
  } catch (const InputError& error) {
    return fail(error.what(), kExitBadInput);
  } catch (const UsageError& error) {
    return fail(error.what(), kExitBadInput);
  } catch (const backend::BackendUnavailable& error) {
    return fail(error.what(), kExitNoBackend);
  } catch (const std::exception& error) {
    return fail(error.what(), kExitInternalError);
  }
}

}  // namespace
}  // namespace quotarig::cli

int main(int argc, char** argv) { return quotarig::cli::Main({argv, argv + argc}); }
