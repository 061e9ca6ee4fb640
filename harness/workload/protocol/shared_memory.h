// The harness's interface to the workload program: passes it a process's steps and reads back its
// log through shared memory.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "harness/results/run_log/retention_policy.h"
#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"
#include "harness/support/os/file.h"

namespace quotarig::workload {

inline constexpr std::string_view kProgramName = "quotarig-workload";

struct ClockState;

// Memory shared by all processes of one scenario run: exported blocks, the clock and barriers.
class RunSharedMemory {
 public:
  // `monotonic_origin` is the processes' CLOCK_MONOTONIC value at the start of the run. `scenario`
  // must outlive this object. Throws std::system_error.
  RunSharedMemory(const scenario::Scenario& scenario, uint64_t seed, Duration monotonic_origin,
                  run_log::RetentionPolicy retention = {});

  // Makes the processes time their calls with the returned variable instead of CLOCK_MONOTONIC. The
  // caller must set it to the virtual time before resuming a thread. The pointer is valid for the
  // lifetime of this object.
  Instant* EnableVirtualClock() const;

 private:
  friend class ProcessSharedMemory;

  ClockState& GetClockState() const;

  const scenario::Scenario* scenario_;
  uint64_t seed_;
  Duration monotonic_origin_;
  run_log::RetentionPolicy retention_;
  os::Fd file_;
  os::Mapping clock_mapping_;
};

// One process's StepProgram and log. Holds one file descriptor and no mapping.
class ProcessSharedMemory {
 public:
  // Processes with different `random_stream` values get independent arrival times. Throws
  // std::system_error.
  ProcessSharedMemory(const RunSharedMemory& run_memory, const scenario::Steps& steps,
                      uint64_t random_stream);

  // Start the program with no arguments and with these as descriptors 3 and 4. They are
  // close-on-exec, and the caller does not own them. REQUIRES: the RunSharedMemory still exists.
  std::vector<int> fds() const { return {file_.get(), run_memory_fd_}; }

  // Moves completed requests out of the shared log, keeping those that the retention policy
  // requires. Calling it does not affect the output of CollectResults.
  void CompactRequests();

  // Replaces `process.steps` and `process.requests` with the log's current contents, with requests
  // in completion order. Skips partially written or invalid entries. REQUIRES: the RunSharedMemory
  // still exists.
  void CollectResults(run_log::Process& process) const;

 private:
  os::Fd file_;
  int run_memory_fd_;
  const ClockState* clock_;
  std::vector<int> step_ids_;  // by slot index
  size_t sequence_count_;
  const run_log::RetentionPolicy* retention_;
  uint64_t compacted_count_ = 0;            // request entries moved out of the log
  std::vector<run_log::Request> requests_;  // retained from those entries
  run_log::CompactionTrigger compaction_;
};

}  // namespace quotarig::workload
