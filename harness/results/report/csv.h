#pragma once

#include <span>
#include <string>

#include "harness/results/evaluation/result.h"

namespace quotarig::report {

// Returns RFC 4180 CSV with one row per pod of each scenario, or one for a scenario without pods.
// Text that a spreadsheet would parse as a formula, number, date or boolean is prefixed with an
// apostrophe.
std::string ToCsv(std::span<const results::Result> results);

}  // namespace quotarig::report
