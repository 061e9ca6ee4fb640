// Converts run options to the settings of a backend.
#pragma once

#include <string>

#include "harness/backend/api/settings.h"
#include "harness/cli/options/run_options.h"

namespace quotarig::cli {

// Throws UsageError for invalid options, backend::BackendUnavailable, or another std::exception for
// a problem with the host or the installation.
backend::Settings MakeSettings(const RunOptions& options);
// Like MakeSettings, but the caller must call backend::PrepareBackend.
backend::Settings MakeHostSettings(const RunOptions& options);

// Returns the canonical form of `path`. Throws UsageError, naming `flag`, unless it is an x86-64
// shared library.
std::string FindLibrary(const char* flag, const std::string& path);

Duration FromSeconds(double seconds);

}  // namespace quotarig::cli
