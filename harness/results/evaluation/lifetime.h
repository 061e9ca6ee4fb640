#pragma once

#include <optional>
#include <string>

#include "harness/results/evaluation/metrics.h"

namespace quotarig::results {

// Returns an error message if `query.at`, or the query's whole span, is outside the lifetime of its
// pod, container or process. A bound on such a value would not depend on the subject's behaviour.
std::optional<std::string> FindLifetimeError(const RunIndex& run, const MetricQuery& query);

}  // namespace quotarig::results
