#pragma once

#include "harness/results/evaluation/result.h"

namespace quotarig::cli {

// Gives `result` the values that it would have if read back from a results file, so that `run`,
// `report` and `replay` agree on them: invalid UTF-8 bytes become U+FFFD, -0 becomes 0, and a
// non-finite number becomes unset if it is optional, otherwise NaN.
void NormalizeResult(results::Result& result);

}  // namespace quotarig::cli
