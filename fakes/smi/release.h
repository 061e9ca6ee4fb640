// Selects the ROCm release that a library emulates. Each library is one file installed under
// several sonames, because releases differ only in some struct layouts.
#pragma once

#include "base/gpu_types.h"

namespace quotarig::fake_smi {

struct Release {
  RocmVersion version;
  RocmVersion oldest_version;  // the oldest that the caller may be built for (smallest structs)
  bool is_guess;               // the structs may be larger than the caller's
  // 24, 25 or 27 if the library was loaded as libamd_smi.so with that number. Else 0.
  uint32_t soname_major;
};

// Clamps `node_version` to the releases that used the soname under which the library was loaded. If
// `node_version` is 0.0 (unset), uses that soname's default.
Release SelectRelease(RocmVersion node_version);

}  // namespace quotarig::fake_smi
