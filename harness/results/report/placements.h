#pragma once

#include <string>

#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::report {

// For --dry-run: the scenario's name, then a table of each pod's allocations or the reasons why it
// is Pending. Reads only RunLog::pods.
std::string FormatPlacements(const scenario::Scenario& scenario, const run_log::RunLog& log,
                             bool use_color = false);

}  // namespace quotarig::report
