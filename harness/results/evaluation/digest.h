#pragma once

#include <string>

#include "harness/results/run_log/run_log.h"

namespace quotarig::results {

// Returns 32 hex digits that are equal for two runs with the same events at the same times.
// Excludes the seed, RunLog::kernels (covered by `kernels_digest`), and all text that could contain
// a PID, an address or a path.
std::string ComputeDigest(const run_log::RunLog& log);

}  // namespace quotarig::results
