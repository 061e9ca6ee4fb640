#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/results/run_log/retention_policy.h"
#include "harness/results/run_log/run_log.h"

namespace quotarig::backend {

// Records each process's GPU memory and kernels for the run log.
class UsageRecorder {
 public:
  // One process's use of one GPU.
  struct ProcessUsage {
    Bytes allocated;
    run_log::GpuUsage gpu_usage;
    run_log::DeviceSummary trace;
    // The entry of kernels_ into which kernels within `aggregate_interval` are merged.
    size_t aggregate_index = 0;
    run_log::RetentionPolicy::Interval aggregate_interval{kInfiniteTime, {}};
  };

  explicit UsageRecorder(run_log::RetentionPolicy retention_policy)
      : retention_policy_(std::move(retention_policy)) {}

  // The reference is valid for the lifetime of this object.
  ProcessUsage& GetProcessUsage(run_log::ProcessId process, run_log::GpuId gpu) {
    return process_usages_[{process, gpu}];
  }

  void RecordAllocation(Instant time, run_log::ProcessId process, run_log::GpuId gpu, Bytes size);
  void RecordFree(Instant time, run_log::ProcessId process, run_log::GpuId gpu, Bytes size);
  // Tracks the memory that a container's own processes reference. `process` belongs to `container`.
  void ChargeContainer(int container, run_log::ProcessId process, run_log::GpuId gpu, Bytes size);
  void UnchargeContainer(int container, run_log::GpuId gpu, Bytes size) {
    container_memory_[{container, gpu}] -= size;
  }
  void RecordKernel(ProcessUsage& process_usage, const run_log::KernelExecution& kernel);
  void SetKernelSink(std::function<void(const run_log::KernelExecution&)> sink) {
    sink_ = std::move(sink);
  }

  // Assigns `name` to the next kernel id, which KernelExecution::name refers to.
  void AddKernelName(const std::string& name) {
    if (retention_policy_.keeps_all()) kernel_names_.push_back(name);
  }
  void RecordUnsupported(std::string name) { InsertMessage(unsupported_, std::move(name)); }
  void RecordUntimedKernel(std::string kernel) { InsertMessage(untimed_, std::move(kernel)); }
  void RecordWarning(std::string text) { InsertMessage(warnings_, std::move(text)); }

  // REQUIRES: record.processes has every process that was reported here.
  void MoveResultsInto(run_log::RunLog& run_log);

 private:
  static void InsertMessage(std::set<std::string>& messages, std::string text);
  void Retain(const run_log::MemoryChange& change);
  void Retain(ProcessUsage& process_usage, const run_log::KernelExecution& kernel);
  void UpdateDigest(run_log::ProcessId process, run_log::GpuId gpu, Instant time, uint64_t first,
                    uint64_t second);

  const run_log::RetentionPolicy retention_policy_;
  std::function<void(const run_log::KernelExecution&)> sink_;
  std::map<std::pair<run_log::ProcessId, run_log::GpuId>, ProcessUsage> process_usages_;
  std::map<std::pair<int, run_log::GpuId>, Bytes> container_memory_;
  std::vector<run_log::MemoryChange> memory_;
  run_log::CompactionTrigger compaction_;
  bool last_was_free_ = false;
  std::vector<run_log::KernelExecution> kernels_;
  std::vector<std::string> kernel_names_;
  uint64_t digest_ = 0;
  std::set<std::string> unsupported_;
  std::set<std::string> untimed_;
  std::set<std::string> warnings_;
};

}  // namespace quotarig::backend
