// How the driver maps the bits of a CU mask to the hardware. See docs/design/model.md.
#pragma once

#include <bitset>

#include "base/cu_mask.h"

namespace quotarig {

// The driver assigns mask bits (pairs of bits on RDNA) round-robin to the XCDs, then to the engines
// within each XCD, then to an engine's shader arrays, which balance their load dynamically.
struct CuLayout {
  int cu_count;
  int cus_per_wgp;
  int xcd_count;
  int engines_per_xcd;

  // `cu` is a mask bit index. Each result is an index within the enclosing unit.
  int GetXcdIndex(int cu) const { return cu / cus_per_wgp % xcd_count; }
  int GetEngineIndex(int cu) const { return cu / cus_per_wgp / xcd_count % engines_per_xcd; }
  int GetWgpIndex(int cu) const { return cu / cus_per_wgp / xcd_count / engines_per_xcd; }

  // Returns the CUs that a queue with `mask` actually uses: an XCD with no bit set runs unmasked.
  // The result is empty only if `mask` contains no CU of this GPU.
  CuMask ComputeOccupiedCus(const CuMask& mask) const {
    CuMask occupied = mask & CuMask::FirstN(cu_count);
    if (occupied.empty()) return occupied;
    std::bitset<CuMask::kCapacity> is_masked;  // by XCD
    int unmasked_count = xcd_count;
    for (int cu = 0; cu < cu_count; ++cu) {
      if (!occupied.Has(cu) || is_masked[GetXcdIndex(cu)]) continue;
      is_masked[GetXcdIndex(cu)] = true;
      if (--unmasked_count == 0) return occupied;
    }
    for (int cu = 0; cu < cu_count; ++cu) {
      if (!is_masked[GetXcdIndex(cu)]) occupied.Set(cu);
    }
    return occupied;
  }
};

}  // namespace quotarig
