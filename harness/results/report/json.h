#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/results/evaluation/result.h"
#include "harness/results/report/shard.h"

namespace quotarig::report {

// Writes the format of docs/reference/results.md. Invalid UTF-8 bytes become U+FFFD, as in every
// report.
std::string ToJson(std::span<const results::Result> results,
                   const std::optional<ShardLabel>& shard = {});

struct ResultsFile {
  std::optional<ShardLabel> shard;
  std::vector<results::Result> results;
};

// The inverse of ToJson(). Throws std::runtime_error, with the JSON pointer and the cause, if
// `text` is not a complete results file.
ResultsFile ParseResultsFile(std::string_view text);
inline std::vector<results::Result> ParseResults(std::string_view text) {
  return ParseResultsFile(text).results;
}

}  // namespace quotarig::report
