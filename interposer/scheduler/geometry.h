#pragma once

#include <compare>

namespace quotarig::scheduler {

// How the driver maps the bits of a CU mask to CUs: round-robin over the XCDs, and within each XCD
// round-robin over the shader engines. On RDNA it maps pairs of bits.
struct Geometry {
  int cus = 0;  // at most CuMask::kCapacity
  int cus_per_wgp = 1;
  int xcds = 1;
  int engines_per_xcd = 1;
  // If some engines have one CU more than the others, whether those are the first of each XCD. On
  // real GPUs they may not be, and then only a whole-GPU mask can safely include the extra bits.
  bool larger_engines_come_first = true;

  auto operator<=>(const Geometry&) const = default;  // NOLINT(modernize-use-nullptr)
};

}  // namespace quotarig::scheduler
