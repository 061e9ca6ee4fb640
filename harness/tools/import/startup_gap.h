// Detects the stall that a profiler often causes just after the first kernel, as it starts
// recording.
#pragma once

#include <cstddef>
#include <optional>

#include "base/time.h"
#include "harness/tools/import/trace.h"

namespace quotarig::import {

// Shifts dispatches earlier to remove each GPU's start-up gap, by the rules in
// docs/guides/import.md. Returns the maximum time removed from any GPU, or zero if there is no such
// gap.
Duration RemoveStartupGap(Trace& trace);

struct IdleGap {
  Duration length;
  size_t preceding_kernel_count;  // on its GPU
};

// The longest gap in the first half of any GPU's kernels, if it is long enough to distort a loop of
// the trace. Does not change `trace`.
std::optional<IdleGap> FindDominantEarlyGap(Trace& trace);

}  // namespace quotarig::import
