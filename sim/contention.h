// Divides CU time among kernels whose CU masks overlap. See docs/design/model.md.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "sim/cu_occupancy.h"
#include "sim/device_profile.h"
#include "sim/kernel.h"

namespace quotarig::sim {

// A running kernel's demand for CUs.
struct CuDemand {
  std::shared_ptr<const CuOccupancy> occupancy;  // not empty
  int partition = 0;
  Priority priority = Priority::kNormal;
  double fill_fraction = 1;  // the fraction of those CUs that its grid can occupy
  bool operator==(const CuDemand&) const = default;
};

// Returns, for each of `cu_demands`, the kernel's speed as a fraction of its speed without
// contention.
std::vector<double> ComputeCuShares(const DeviceProfile& profile,
                                    std::span<const CuDemand> cu_demands);

}  // namespace quotarig::sim
