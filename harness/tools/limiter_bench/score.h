// Computes the benchmark's metrics from observations. docs/guides/bench.md defines the metrics.
#pragma once

#include <map>
#include <vector>

#include "harness/tools/limiter_bench/measurement.h"
#include "harness/tools/limiter_bench/usage_collector.h"

namespace quotarig::limiter_bench {

// `solo` maps each limited pod that ran to its usage when run alone without a limit. GPUs that the
// pod did not use in that run produce no share. REQUIRES: `run` passed.
std::vector<PodShare> ComputeShares(const scenario::Scenario& cell, const Observation& run,
                                    const std::map<int, const PodUsage*>& solo);

}  // namespace quotarig::limiter_bench
