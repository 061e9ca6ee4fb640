#pragma once

#include <cstdio>
#include <cstdlib>

namespace quotarig {

[[noreturn]] inline void CheckFailed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "quotarig: internal error at %s:%d: %s\n", file, line, condition);
  std::abort();
}

}  // namespace quotarig

// Aborts if `condition` is false. For internal invariants, not input validation. Enabled in every
// build type.
#define QR_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::quotarig::CheckFailed(#condition, __FILE__, __LINE__))
