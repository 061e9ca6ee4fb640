#include "sim/execution_rates.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "sim/partition.h"

namespace quotarig::sim {
namespace {

constexpr double kMinClockFraction = 0.05;
// The fraction of the power budget that is reserved for the CUs, however low the cap is.
constexpr double kMinCuPowerFraction = 0.1;

// A kernel's costs per second of its `time`. Voltage is proportional to the clock, so CU energy per
// unit of work scales with the square of the clock, and CU power with its cube.
struct KernelCosts {
  double solo_clock;
  double compute_seconds;  // at the maximum clock
  double traffic;          // in seconds of the domain's whole bandwidth
  double cu_joules;        // at the maximum clock
  double memory_joules;
  double stall_fraction;  // the fraction of its run time spent waiting for memory
};

KernelCosts ComputeKernelCosts(const DeviceProfile& profile, const KernelLoad& load,
                               double power_budget) {
  const double compute_fraction = 1 - load.memory_bound;
  const double traffic = load.memory_bound * ComputeBandwidthFraction(profile, load.solo_cus);
  double memory_watts = traffic *
                        std::min(profile.memory_watts, power_budget * (1 - kMinCuPowerFraction)) /
                        GetPartitionCount(profile, profile.memory_partition);
  double cu_watts = compute_fraction * profile.compute_watts * load.solo_cus /
                    (profile.cu_count * profile.partition_count);
  if (load.watts) {
    const double dynamic_watts = std::max(0.0, *load.watts - profile.idle_watts);
    memory_watts = std::min(memory_watts, dynamic_watts);
    cu_watts = dynamic_watts - memory_watts;
  }
  // Kernel::time is measured at the clock that the power cap allows when the kernel runs alone.
  const double cu_power_budget = power_budget - memory_watts;
  const double clock = cu_watts > cu_power_budget
                           ? std::max(std::cbrt(cu_power_budget / cu_watts), kMinClockFraction)
                           : 1;
  return {.solo_clock = clock,
          .compute_seconds = compute_fraction * clock * load.solo_cus / load.cus,
          .traffic = traffic,
          .cu_joules = cu_watts * clock,
          .memory_joules = memory_watts,
          .stall_fraction = load.memory_bound};
}

}  // namespace

double ComputeBandwidthFraction(const DeviceProfile& profile, double cus) {
  // Linear for few CUs, saturating smoothly at 1.
  const double x = cus / profile.cus_to_saturate_memory;
  const double knee = profile.memory_knee;
  return x * std::pow(1 + std::pow(x, knee), -1 / knee);
}

// The clock and the kernels' memory stall fractions depend on each other. Each iteration takes a
// Newton step for the clock and a fixed-point step for the stall fractions. For a kernel alone on
// the unmasked GPU the initial guess is the solution, so it takes exactly its `time`.
ExecutionRates SolveExecutionRates(const DeviceProfile& profile, std::span<const KernelLoad> loads,
                                   double clock_limit) {
  constexpr int kMaxIterations = 100;
  constexpr double kTolerance = 1e-4;
  const double power_budget = profile.power_cap_watts - profile.idle_watts;
  ExecutionRates solution{.rates = std::vector<ExecutionRates::Rate>(loads.size()),
                          .clock = clock_limit};
  std::vector<KernelCosts> costs;
  costs.reserve(loads.size());
  for (const KernelLoad& load : loads) {
    costs.push_back(ComputeKernelCosts(profile, load, power_budget));
    solution.clock = std::min(solution.clock, costs.back().solo_clock);
  }

  for (int iteration = 1;; ++iteration) {
    std::array<double, kMaxMemoryDomains> stalled_cus{};
    for (size_t i = 0; i < loads.size(); ++i) {
      stalled_cus[loads[i].memory_domain] += loads[i].cus * costs[i].stall_fraction;
    }
    double watts = 0;
    double slope = 0;  // d(watts) / d(clock)
    double residual = 0;
    for (size_t i = 0; i < loads.size(); ++i) {
      KernelCosts& cost = costs[i];
      double memory_seconds = 0;
      if (cost.traffic > 0) {
        // Bandwidth is divided equally among stalled CUs. While a kernel stalls, all of its CUs do.
        const double cus =
            stalled_cus[loads[i].memory_domain] + loads[i].cus * (1 - cost.stall_fraction);
        memory_seconds =
            cost.traffic * cus / (loads[i].cus * ComputeBandwidthFraction(profile, cus));
      }
      const double speed = 1 / (cost.compute_seconds / solution.clock + memory_seconds);
      const double stall_fraction = memory_seconds * speed;
      const double cu_watts = speed * cost.cu_joules * solution.clock * solution.clock;
      const double kernel_watts = cu_watts + speed * cost.memory_joules;
      watts += kernel_watts;
      slope += ((1 - stall_fraction) * kernel_watts + 2 * cu_watts) / solution.clock;
      residual += std::abs(stall_fraction - cost.stall_fraction);
      cost.stall_fraction = stall_fraction;
      solution.rates[i] = {speed, speed * cost.traffic};
    }
    solution.watts = profile.idle_watts + watts;
    const double newton_clock =
        slope > 0 ? solution.clock + (power_budget - watts) / slope : clock_limit;
    const double clock =
        std::min(std::max({newton_clock, solution.clock / 2, kMinClockFraction}), clock_limit);
    if (residual + std::abs(clock - solution.clock) < kTolerance || iteration == kMaxIterations)
      return solution;
    solution.clock = clock;
  }
}

}  // namespace quotarig::sim
