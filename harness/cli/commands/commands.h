#pragma once

#include <string>
#include <vector>

#include "harness/cli/options/command.h"

namespace quotarig::cli {

// Returns the commands in --help order. `program` is argv[0], used in printed rerun commands.
std::vector<Command> MakeAllCommands(const std::string& program);

// Each is defined in NAME_command.cc.
Command MakeRunCommand(const std::string& program);
Command MakeExecCommand();
Command MakeExploreCommand(const std::string& program);
Command MakeBenchCommand();
Command MakeImportCommand();
Command MakeReportCommand();
Command MakeReplayCommand(const std::string& program);
Command MakeCompareCommand();
Command MakeCalibrateCommand();
Command MakeDoctorCommand();
Command MakeCompletionCommand();

}  // namespace quotarig::cli
