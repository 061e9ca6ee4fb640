// Metrics of what an allocation actually provided. Call them through Measure().
#pragma once

#include "harness/results/evaluation/allocation_intervals.h"
#include "harness/results/evaluation/metrics.h"

namespace quotarig::results {

// Returns the share of the GPU that the container of `interval` requested with gpucores, in a unit
// in which the whole GPU is `whole_gpu`. A container without gpucores requests all of it.
double GetRequestedShare(const RunIndex& run, const AllocationInterval& interval, double whole_gpu);

Measurement MeasureCusUsed(const RunIndex& run, const MetricQuery& query);
Measurement MeasureSharedCus(const RunIndex& run, const MetricQuery& query);
Measurement MeasureDelivered(const RunIndex& run, const MetricQuery& query);
Measurement MeasureHealth(const RunIndex& run, const MetricQuery& query);

}  // namespace quotarig::results
