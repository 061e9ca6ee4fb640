#pragma once

#include <string>

#include "harness/cli/options/run_flags.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::cli {

// Returns a shell command that reruns only `scenario` with the same flags, from the current
// directory.
std::string FormatRerunCommand(const RunFlags& flags, const scenario::Scenario& scenario);

}  // namespace quotarig::cli
