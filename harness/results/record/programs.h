// Fingerprints of the files that a run used but a record does not embed: libraries, and the
// programs of `command`.
#pragma once

#include <string>
#include <vector>

#include "harness/scenario/model/scenario.h"

namespace quotarig::record {

struct FileFingerprint {
  std::string name;  // base name
  std::string hash;  // XXH3-128 of its bytes; empty if it is not a regular file that can be read
  bool built_in = false;
};

// Caches the hash of each `path` for the lifetime of the process.
FileFingerprint ComputeFingerprint(const std::string& path);

struct Command {
  std::string path;  // absolute
  scenario::Location location;
};

// Returns the first use of each program that has an absolute path, in scenario order.
std::vector<Command> ListCommands(const scenario::Scenario& scenario);

}  // namespace quotarig::record
