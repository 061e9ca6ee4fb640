#pragma once

#include "harness/tools/calibrate/sweeps.h"

namespace quotarig::calibrate {

// Returns the mean time in seconds of one iteration of `group[index]` on the simulated GPU.
double PredictIterationTime(const sim::DeviceProfile& profile, const BenchmarkGroup& group,
                            size_t index);

}  // namespace quotarig::calibrate
