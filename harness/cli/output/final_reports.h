// The output of a command after its last scenario.
#pragma once

#include <optional>
#include <span>

#include "harness/cli/options/report_flags.h"
#include "harness/cli/output/console.h"
#include "harness/results/evaluation/result.h"
#include "harness/results/report/shard.h"

namespace quotarig::cli {

// Prints the failures, sweep tables and summary, writes the JSON, JUnit and CSV reports, and
// returns the exit status. If `shard` is set, the JSON is labelled so that `quotarig report` can
// merge it with the other shards.
int WriteFinalReports(std::span<const results::Result> results, const ReportFlags& flags,
                      Console& console, const std::optional<report::ShardLabel>& shard = {});

}  // namespace quotarig::cli
