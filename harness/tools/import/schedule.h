// Reconstructs the host's launches, pauses and synchronizations from the kernels' timestamps.
#pragma once

#include <cstdint>
#include <string>

#include "harness/tools/import/trace.h"

namespace quotarig::import {

// Appends the lines of the `launches` step for `gpu` to `text`. Kernels are identified by index.
void AppendLaunches(const Trace& trace, uint32_t gpu, std::string& text);

// Formats `time` in scenario syntax without loss of precision, such as "4.246us".
std::string FormatTime(Duration time);

}  // namespace quotarig::import
