// Computes the speeds of concurrent kernels from their CU shares and the package's memory bandwidth
// and power cap. See docs/design/model.md.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sim/device_profile.h"

namespace quotarig::sim {

// Returns the fraction of a memory domain's bandwidth that `cus` fully memory-bound CUs consume.
double ComputeBandwidthFraction(const DeviceProfile& profile, double cus);

struct KernelLoad {
  int memory_domain = 0;
  double cus = 0;       // effective CUs after contention
  double solo_cus = 0;  // effective CUs when alone and unmasked
  double memory_bound = 0;
  std::optional<double> watts;  // as in Kernel
};

struct ExecutionRates {
  struct Rate {
    double speed = 0;      // relative to running alone on the unmasked GPU
    double bandwidth = 0;  // fraction of its memory domain's bandwidth
  };
  std::vector<Rate> rates;  // one for each load
  double clock = 1;         // fraction of the maximum clock
  double watts = 0;
};

// `clock_limit` is a fraction of the maximum clock. REQUIRES: clock_limit > 0, and every load has a
// positive CU count.
ExecutionRates SolveExecutionRates(const DeviceProfile& profile, std::span<const KernelLoad> loads,
                                   double clock_limit);

}  // namespace quotarig::sim
