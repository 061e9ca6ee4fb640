// Aggregates one run into the data that scoring needs, so that its kernels need not be retained.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "harness/results/evaluation/result.h"
#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::limiter_bench {

inline constexpr Duration kBinWidth = std::chrono::milliseconds(10);

// One pod's use of one GPU.
struct GpuUsage {
  run_log::GpuId gpu;
  std::vector<int> containers;  // non-init containers that are allocated the GPU
  Duration work{};              // total time of its kernels with exclusive use of the GPU

  // The following are set only if the backend observes all of the pod's kernels.
  std::optional<Duration> busy;  // while at least one of its kernels was running
  Duration max_kernel_time{};    // the largest `work` of a single kernel
  // Work per kBinWidth interval from kStartTime. Each kernel's work is distributed evenly over its
  // execution time. Empty if the run exceeds kMaxBins intervals.
  std::vector<Duration> bins;
};

// One pod's lifetime and usage in a run.
struct PodUsage {
  Instant start;
  Instant end;
  std::vector<GpuUsage> gpu_usages;     // in allocation order; empty if no process ran
  std::optional<double> latency_p99_s;  // request latency, including pending requests
  bool has_completed_request = false;
};

// The result of one job, which the worker process returns.
struct Observation {
  results::Status status = results::Status::kPassed;
  std::string message;         // set unless the run passed
  std::vector<PodUsage> pods;  // parallel to Scenario::pods; set if the run passed
  std::vector<std::string> warnings;
};

class UsageCollector {
 public:
  // `scenario` must outlive this object.
  explicit UsageCollector(const scenario::Scenario& scenario);

  // REQUIRES: kernels are added in order of end time.
  void AddKernel(const run_log::KernelExecution& kernel);

  Observation Finish(const run_log::RunLog& run_log, const results::Result& result);

 private:
  struct Accumulator {
    std::vector<std::pair<Instant, Instant>> busy;  // disjoint, and in order
    Duration max_kernel_time{};
    std::vector<Duration> bins;
    bool exceeds_max_bins = false;
  };

  PodUsage ComputePodUsage(int pod, const run_log::RunLog& run_log, const results::Pod& result);

  const scenario::Scenario& scenario_;
  const std::vector<int> pod_by_process_;
  std::map<std::pair<int, run_log::GpuId>, Accumulator> accumulators_;
};

}  // namespace quotarig::limiter_bench
