// Exports a run as a Perfetto trace of TrackEvent packets.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "harness/results/timeline/timeline.h"

namespace quotarig::timeline {

// Passes the trace to `write` in chunks. Traces with distinct values of `run_index` can be
// concatenated.
void WriteTrace(const Timeline& timeline, uint32_t run_index,
                const std::function<void(std::string_view)>& write);

}  // namespace quotarig::timeline
