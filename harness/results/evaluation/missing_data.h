#pragma once

#include <optional>
#include <string>

#include "harness/results/evaluation/metrics.h"

namespace quotarig::results {

// Returns a message if `query` depends on data that the backend could not observe.
std::optional<std::string> FindMissingData(const RunIndex& run, const MetricQuery& query);

}  // namespace quotarig::results
