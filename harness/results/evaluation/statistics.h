#pragma once

#include <span>

#include "harness/results/evaluation/result.h"

namespace quotarig::results {

// Computes statistics of each numeric check and pod metric over repeated `runs` of one scenario.
RepeatStatistics ComputeRepeatStatistics(std::span<const Result> runs);

}  // namespace quotarig::results
