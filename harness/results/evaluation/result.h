// The result of one run: plain data from which every report is generated.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "harness/scenario/model/expectation.h"
#include "harness/scenario/model/location.h"

namespace quotarig::results {

// The status of a scenario or a check. Only a scenario can be kError: the harness itself failed.
enum class Status : uint8_t { kPassed, kFailed, kSkipped, kError, kXfailed, kXpassed };

inline constexpr std::array<std::string_view, 6> kStatusNames = {"passed", "failed",  "skipped",
                                                                 "error",  "xfailed", "xpassed"};

constexpr std::string_view GetName(Status status) {
  return kStatusNames[static_cast<size_t>(status)];
}

// Whether `status` makes the command exit with a nonzero code.
constexpr bool IsFailure(Status status) {
  return status == Status::kFailed || status == Status::kError || status == Status::kXpassed;
}

// Why a scenario was skipped.
enum class SkipCause : uint8_t {
  kUnsupported,  // the backend cannot run it
  kInterrupted,  // a signal ended the command
  kFailFast,     // another scenario failed under --fail-fast
};

struct Check {
  std::string name;  // unique in its scenario, and free of line numbers: known failures match it
  Status status = Status::kPassed;
  scenario::Location location;
  std::string subject;                     // such as "trainer", "server/worker" or "n0-gpu1"
  std::string pod;                         // the pod concerned, if any
  std::optional<scenario::Metric> metric;  // set only for an [[expect]]
  std::string qualifier;                   // the metric's scope: "at 2s", "window 1s"
  std::optional<double> window_s;          // set if `value` is that of the worst window
  std::string expected;                    // formatted: "at most 16 GiB"
  std::optional<scenario::Value> value;    // in the metric's unit; unset if undefined
  std::string message;                     // the cause or context of `value`
};

// Null where a metric is undefined.
using Metrics = std::map<scenario::Metric, std::optional<scenario::Value>>;

// The metrics that every pod reports, whether or not the scenario checks them.
inline constexpr std::array kPodMetrics = {
    scenario::Metric::kKernels,
    scenario::Metric::kGpuTime,
    scenario::Metric::kShare,
    scenario::Metric::kMemoryPeak,
    scenario::Metric::kMemoryUsed,
    scenario::Metric::kPendingTime,
    scenario::Metric::kRunDuration,
    scenario::Metric::kExitCode,
    scenario::Metric::kInterposerLoaded,
    scenario::Metric::kOutOfMemory,
    scenario::Metric::kRequests,
    scenario::Metric::kThroughput,
    scenario::Metric::kLatencyP50,
    scenario::Metric::kLatencyP90,
    scenario::Metric::kLatencyP99,
    scenario::Metric::kLatencyMax,
    scenario::Metric::kCusUsed,
    scenario::Metric::kSharedCus,
    scenario::Metric::kDelivered,
};

// One container's allocation on one GPU.
struct Device {
  std::string id;
  std::string container;
  int memory_mib = 0;
  int cus = 0;
  std::string cu_list;
  std::optional<Bytes> memory_peak;  // unset if the backend cannot know it
};

struct Process {
  std::string address;
  std::string
      termination_reason;        // never_started, cannot_execute, exited, crashed, killed, stopped
  std::optional<int> exit_code;  // unset if it never started or was stopped
  std::string output;            // the last lines; arbitrary bytes
};

struct Pod {
  std::string name;
  std::string phase;
  std::optional<std::string> node;
  std::vector<std::string> reasons;
  std::string message;                             // the admission error, if any
  std::map<std::string, std::string> annotations;  // those that HAMi would have added
  std::vector<Device> devices;
  Metrics metrics;
  std::map<std::string, Metrics> sequences;  // request metrics of each with a completed request
  std::vector<Process> processes;
};

// Statistics of one value over the runs in which it was defined.
struct SampleStatistics {
  std::string name;
  scenario::Metric metric = scenario::Metric::kKernels;
  int count = 0;
  double min = 0;
  double median = 0;
  double max = 0;
  double mean = 0;
  double stddev = 0;  // sample standard deviation
};

struct RepeatStatistics {
  int run_count = 0;
  int failed_count = 0;
  std::vector<SampleStatistics> checks;
  std::vector<SampleStatistics> metrics;  // each pod's, named as "trainer share"
};

struct Result {
  std::string name;
  Status status = Status::kPassed;
  std::string message;  // the reason for kError, kSkipped, kXfailed or kXpassed
  // Set for kSkipped. Files do not store it: see ParseSkipCause.
  std::optional<SkipCause> skip_cause;
  std::string file;
  std::string description;
  std::vector<std::string> tags;
  std::vector<std::pair<std::string, scenario::Value>> params;

  std::string backend;
  bool real_device = false;
  uint64_t seed = 0;
  std::string digest;         // empty if it did not run
  double elapsed_s = 0;       // by the backend's clock
  double wall_s = 0;          // set by the caller
  std::string rerun_command;  // a shell command; set by the caller

  std::vector<Pod> pods;
  std::vector<Process> daemons;
  std::vector<Check> checks;
  std::optional<RepeatStatistics> statistics;  // if this is one of several runs

  std::vector<std::string> warnings;
  std::vector<std::string> unsupported;
  std::vector<std::string> untimed_kernels;
  std::vector<std::string> unrepeatable;
};

}  // namespace quotarig::results
