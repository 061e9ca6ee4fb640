#include "harness/cli/commands/commands.h"

namespace quotarig::cli {

std::vector<Command> MakeAllCommands(const std::string& program) {
  return {
      MakeRunCommand(program),    MakeExecCommand(),       MakeExploreCommand(program),
      MakeBenchCommand(),         MakeImportCommand(),     MakeReportCommand(),
      MakeReplayCommand(program), MakeCompareCommand(),    MakeCalibrateCommand(),
      MakeDoctorCommand(),        MakeCompletionCommand(),
  };
}

}  // namespace quotarig::cli
