// An index over a scenario and its run log, so that a query's cost depends only on its subject's
// data.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "harness/results/evaluation/allocation_intervals.h"
#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::results {

// What a metric is measured on. Each field that is set is a filter.
struct Subject {
  std::optional<scenario::PodAddress> pod;
  std::optional<int> node;
  std::optional<run_log::GpuId> gpu;

  bool IncludesGpu(run_log::GpuId id) const {
    return node.value_or(id.node) == id.node && gpu.value_or(id) == id;
  }
};

struct PodAllocation {
  const run_log::Pod* pod;
  const run_log::Allocation* allocation;
};

// `scenario` and `log` must outlive the index and the pointers that it returns.
class RunIndex {
 public:
  RunIndex(const scenario::Scenario& scenario, const run_log::RunLog& log);

  const scenario::Scenario& scenario() const { return scenario_; }
  const run_log::RunLog& log() const { return log_; }

  // The last instant for which the log is valid: its end if an abort or the scenario's `duration`
  // stopped the run, else kInfiniteTime, since nothing changes after a run that completed.
  Instant observed_until() const;

  const scenario::Process& GetSpec(const run_log::Process& process) const;
  const scenario::Gpu& GetSpec(run_log::GpuId id) const;
  std::optional<run_log::GpuId> FindGpu(std::string_view id, std::optional<int> node) const;

  // A pod's processes in the scenario's order; for a GPU or node, those that used it.
  std::vector<const run_log::Process*> GetProcesses(const Subject& subject) const;
  // For a pod, in allocation order.
  std::vector<PodAllocation> GetAllocations(const Subject& subject) const;
  // In order of time.
  std::vector<const run_log::MemoryChange*> GetMemoryChanges(const Subject& subject) const;
  std::vector<const run_log::KernelExecution*> GetKernels(const Subject& subject) const;
  const AllocationIntervals& allocation_intervals() const { return allocation_intervals_; }

 private:
  struct ProcessEntry {
    std::vector<const run_log::MemoryChange*> memory;
    std::vector<const run_log::KernelExecution*> kernels;
  };
  struct NodeEntry {
    std::vector<const run_log::Process*> processes;
    std::vector<PodAllocation> allocations;
  };

  const ProcessEntry& GetProcessEntry(const run_log::Process* process) const;
  const NodeEntry& GetNodeEntry(const Subject& subject) const;
  bool IsTeardown(const run_log::MemoryChange& change) const;

  const scenario::Scenario& scenario_;
  const run_log::RunLog& log_;
  std::vector<std::vector<const run_log::Process*>> pods_;
  std::vector<ProcessEntry> processes_;
  std::vector<NodeEntry> nodes_;
  std::multimap<std::string_view, run_log::GpuId> gpus_;
  AllocationIntervals allocation_intervals_;
};

// Returns the exit status by shell convention; nullopt if the process never started or was stopped.
std::optional<int> GetExitStatus(const run_log::Process& process);

std::string_view GetName(run_log::Phase phase);

}  // namespace quotarig::results
