#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/cli/options/report_flags.h"
#include "harness/cli/options/run_options.h"
#include "harness/cli/options/selection.h"
#include "harness/results/report/shard.h"

namespace quotarig::cli {

// The command line of a command that runs scenarios.
struct RunFlags {
  std::string program;  // argv[0]
  RunOptions options;
  Selection selection;
  std::optional<report::Shard> shard;
  bool list = false;
  bool dry_run = false;
  std::optional<int> jobs;
  ReportFlags reports;
  std::vector<std::string> replay_arguments;  // for `replay`: the file, then --FLAG=VALUE items
};

}  // namespace quotarig::cli
