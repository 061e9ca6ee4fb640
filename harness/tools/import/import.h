// Converts a profiler trace to a scenario. Invalid input throws InputError.
#pragma once

#include <string>
#include <string_view>

#include "harness/tools/import/trace.h"

namespace quotarig::import {

// Reads a PyTorch JSON or rocprof CSV trace, optionally gzipped; the format is detected from the
// content. Memory use depends only on the kernels in the trace. `path` may be a pipe.
Trace ReadTraceFile(const std::string& path);
// Like ReadTraceFile, but reads from `bytes`. `name` is used in error messages.
Trace ReadTrace(std::string_view bytes, const std::string& name);

struct ImportOptions {
  std::string name;        // sequence and pod name, and prefix of the kernel names
  std::string bound;       // a TOML value: "compute" including the quotes, or 0.5
  Duration removed_gap{};  // the result of RemoveStartupGap
};

// Returns a value for ImportOptions::name, derived from the output file's `path`.
std::string DeriveScenarioName(std::string_view path);

// Returns the message that reports a removed start-up gap of length `gap`.
std::string DescribeRemovedGap(Duration gap);

std::string WriteScenario(const Trace& trace, const ImportOptions& options);

}  // namespace quotarig::import
