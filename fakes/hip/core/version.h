// The emulated ROCm version. Struct layouts follow the soname; behaviour follows the node's
// version.
#pragma once

namespace quotarig::fake_hip {

// Returns the ROCm release of this soname as 10,000,000 * major + 100,000 * minor + patch. This is
// the only difference between the three libraries.
int GetSonameVersion();
inline int GetSonameMajor() { return GetSonameVersion() / 10'000'000; }

// Returns the node's `rocm` version in the same encoding, or GetSonameVersion() if the key is
// unset.
int GetNodeVersion();
inline bool IsRocmAtLeast(int major) { return GetNodeVersion() / 10'000'000 >= major; }

}  // namespace quotarig::fake_hip
