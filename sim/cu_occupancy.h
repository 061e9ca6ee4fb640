// The CUs that a CU mask enables, and the throughput that they deliver. See docs/design/model.md.
#pragma once

#include <cstdint>
#include <vector>

#include "base/cu_mask.h"
#include "sim/device_profile.h"

namespace quotarig::sim {

// CuLayout::ComputeOccupiedCus for the layout of `profile`.
CuMask ComputeOccupiedCus(const DeviceProfile& profile, const CuMask& mask);

// Returns the mask bit indices that map to shader engine `engine`: the inverse of CuLayout's
// mapping. Engines are numbered across all XCDs.
std::vector<int> ListEngineCus(const DeviceProfile& profile, int engine);

// Workgroups are distributed evenly over the XCDs. Within an XCD they go to the shader engines that
// have an enabled CU, in proportion to each engine's physical CU count, regardless of how many are
// enabled. The engine with the lowest enabled fraction is therefore the bottleneck.
class CuOccupancy {
 public:
  CuOccupancy(const DeviceProfile& profile, const CuMask& mask);

  const CuMask& cus() const { return cus_; }  // see ComputeOccupiedCus
  // The throughput of a large grid at a fixed clock, in CUs: the CU count if unmasked, and 0 if the
  // mask enables no CU.
  double effective_cus() const { return effective_cus_; }

  // Like effective_cus, for a grid of `workgroups`, whose last round may leave CUs idle. REQUIRES:
  // workgroups > 0 and cus() is not empty.
  double ComputeEffectiveCus(uint64_t workgroups) const;

  int GetEnabledCuCount(int engine) const { return engines_[engine].enabled_cus; }
  // Returns the utilization of the enabled CUs of `engine` under a large grid: 1 for the bottleneck
  // engine.
  double GetEngineLoad(int engine) const { return engines_[engine].load; }

 private:
  struct ShaderEngine {
    int physical_cus = 0;
    int enabled_cus = 0;
    double load = 0;
  };
  struct Xcd {
    int active_engine_count = 0;  // engines with an enabled CU
    int physical_cus = 0;         // total over those engines
  };

  CuMask cus_;
  std::vector<ShaderEngine> engines_;
  std::vector<Xcd> xcds_;  // only XCDs that have CUs
  int engines_per_xcd_;
  double effective_cus_ = 0;
};

}  // namespace quotarig::sim
