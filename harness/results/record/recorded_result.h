// The result of one scenario as a record file stores it. Metrics and statuses are stored by name,
// so that files from different releases can be compared.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/results/evaluation/result.h"
#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::record {

// Aggregates all executions of one step in one process.
struct Step {
  std::string process;  // its address
  std::string path;     // "3.1", as in the names of checks
  std::string action;   // "hipMalloc", "launch gemm"
  scenario::Location location;
  uint64_t order = 0;  // index among all the scenario's steps, reached or not
  uint64_t start_count = 0;
  std::map<std::string, uint64_t> status_counts;  // by HIP status name
  std::map<std::string, run_log::Range> return_values;
  std::string error;
};

struct Check {
  std::string name;
  std::string status;
  std::string metric;  // empty unless it is an [[expect]]
  std::optional<scenario::Value> value;
  scenario::Location location;
};

using Metrics = std::map<std::string, std::optional<scenario::Value>>;

struct RecordedResult {
  std::string name;
  std::string status;
  std::string message;
  std::optional<results::SkipCause> skip_cause;  // derived from `status` and `message` when read
  std::string backend;
  std::string digest;  // empty if it did not run
  double elapsed_s = 0;
  std::map<std::string, Metrics> metrics;  // of "pod", "pod/process" and "pod/sequence NAME"
  std::vector<Check> checks;
  std::vector<std::string> unrepeatable;
  std::optional<std::vector<Step>> steps;  // unset if they are not known
};

// Leaves `steps` unset, and omits process output.
RecordedResult ToRecordedResult(const results::Result& result);

// Returns the steps that started, by process, with nested steps before the step that contains them.
std::vector<Step> CollectSteps(const scenario::Scenario& scenario, const run_log::RunLog& log);

}  // namespace quotarig::record
