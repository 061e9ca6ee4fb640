#pragma once

#include <string>

#include "harness/results/evaluation/result.h"

namespace quotarig::report {

// Returns a terminal table of the values that differed between repeated runs; "" for a single run.
std::string FormatRepeatStatistics(const results::Result& result, bool use_color);

}  // namespace quotarig::report
