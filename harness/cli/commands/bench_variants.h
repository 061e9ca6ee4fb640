// Selects the limiter variants (report columns) that `bench` compares.
#pragma once

#include <string>
#include <vector>

#include "harness/tools/limiter_bench/matrix.h"

namespace quotarig::cli {

struct VariantFlags {
  std::vector<std::string> interposers;     // "NAME=LIB"
  std::string load = "audit";               // "audit" or "preload", for `interposers`
  std::vector<std::string> selected_names;  // each may be a comma-separated list
};

// Returns the installed directory of the bundled benchmark scenarios.
std::string GetBundledMatrixDirectory();

// Throws UsageError, or std::runtime_error if the installation lacks a library.
std::vector<limiter_bench::LimiterVariant> SelectLimiterVariants(const VariantFlags& flags);

}  // namespace quotarig::cli
