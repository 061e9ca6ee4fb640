// The time-dependent metrics: GPU usage, memory and requests. Call them through Measure().
#pragma once

#include "harness/results/evaluation/metrics.h"

namespace quotarig::results {

// kernels, gpu_time_s and share.
Measurement MeasureGpuUsage(const RunIndex& run, const MetricQuery& query);
Measurement MeasureMemoryPeak(const RunIndex& run, const MetricQuery& query);
Measurement MeasureMemoryUsed(const RunIndex& run, const MetricQuery& query);
// requests and throughput.
Measurement MeasureRequests(const RunIndex& run, const MetricQuery& query);
Measurement MeasureLatency(const RunIndex& run, const MetricQuery& query, int percent);

}  // namespace quotarig::results
