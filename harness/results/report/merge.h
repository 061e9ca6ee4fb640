// Merges the results files of a command's shards.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "harness/results/report/json.h"

namespace quotarig::report {

struct NamedResults {
  std::string path;
  ResultsFile file;
};

// The files do not belong to one command. what() gives their paths and the reason.
class MergeError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Returns the results in the order of an unsharded command. Appends a Status::kError result for
// each missing or interrupted shard, so that no report looks complete. Unsharded files are
// concatenated. Throws MergeError. REQUIRES: `parts` is not empty.
std::vector<results::Result> Merge(std::vector<NamedResults> parts);

}  // namespace quotarig::report
