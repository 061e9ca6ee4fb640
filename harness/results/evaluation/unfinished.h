// The steps and requests that were unfinished when a workload ended.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "harness/results/evaluation/run_index.h"
#include "harness/results/evaluation/series.h"

namespace quotarig::results {

inline constexpr size_t kMaxUnfinishedRequests = 1'000'000;

// Returns the innermost steps that `process` had started and not finished.
std::vector<const scenario::Step*> GetActiveSteps(const RunIndex& run,
                                                  const run_log::Process& process);

// Returns an item for each request that arrived and did not complete: `time` is the end of its
// process and `value` its wait in nanoseconds. Each `play` step contributes its oldest requests, up
// to an equal share of kMaxUnfinishedRequests.
std::vector<SampleSeries::Item> GetUnfinishedRequests(const RunIndex& run, const Subject& subject,
                                                      std::optional<int> sequence);

}  // namespace quotarig::results
