// Implements the --shard flag.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "harness/cli/options/command.h"
#include "harness/results/report/shard.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::cli {

// The flag accepts I/N, k8s/N or slurm; only the last two read the environment. `work_unit` is
// "scenarios" or "seeds".
void AddShardFlag(Options& options, std::optional<report::Shard>& shard,
                  const std::string& work_unit);

// `selected` holds the scenarios of all shards.
report::ShardLabel MakeShardLabel(report::Shard shard, std::string work_unit,
                                  std::span<const scenario::Scenario> selected, std::string flags);

}  // namespace quotarig::cli
