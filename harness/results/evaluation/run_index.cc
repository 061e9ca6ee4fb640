#include "harness/results/evaluation/run_index.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <set>
#include <utility>

#include "base/check.h"

namespace quotarig::results {
namespace {

using run_log::TerminationReason;

std::pair<int, int> GetIndexInPod(const run_log::Process* process) {
  return {process->container, process->index};
}

}  // namespace

RunIndex::RunIndex(const scenario::Scenario& scenario, const run_log::RunLog& log)
    : scenario_(scenario),
      log_(log),
      pods_(scenario.pods.size()),
      processes_(log.processes.size()),
      nodes_(scenario.nodes.size()) {
  QR_CHECK(log.pods.size() == scenario.pods.size());
  for (int node = 0; node < std::ssize(scenario.nodes); ++node) {
    for (int gpu = 0; gpu < std::ssize(scenario.nodes[node].gpus); ++gpu) {
      gpus_.emplace(scenario.nodes[node].gpus[gpu].id, run_log::GpuId{node, gpu});
    }
  }
  for (const run_log::Pod& pod : log.pods) {
    for (const run_log::Allocation& allocation : pod.allocations) {
      nodes_[allocation.gpu.node].allocations.push_back({&pod, &allocation});
    }
  }
  for (const run_log::MemoryChange& change : log.memory_changes) {
    if (!IsTeardown(change)) processes_[change.process].memory.push_back(&change);
  }
  for (const run_log::KernelExecution& kernel : log.kernels) {
    processes_[kernel.process].kernels.push_back(&kernel);
  }
  for (const run_log::Process& process : log.processes) {
    if (process.pod) pods_[*process.pod].push_back(&process);
    std::set<int> used;
    for (const auto& [gpu, work] : process.gpu_usage) used.insert(gpu.node);
    for (const run_log::MemoryChange* change : GetProcessEntry(&process).memory)
      used.insert(change->gpu.node);
    for (int node : used) nodes_[node].processes.push_back(&process);
  }
  for (auto& processes : pods_) std::ranges::sort(processes, {}, GetIndexInPod);
  allocation_intervals_ = AllocationIntervals(*this);
}

// Memory that is freed when the harness stops the remaining processes is not part of the run.
bool RunIndex::IsTeardown(const run_log::MemoryChange& change) const {
  const run_log::Process& process = log_.processes[change.process];
  return change.time >= log_.end && change.allocated == Bytes() &&
         process.termination_reason == TerminationReason::kStopped &&
         !(process.pod && log_.pods[*process.pod].ended);
}

Instant RunIndex::observed_until() const {
  const bool timed_out = scenario_.duration && log_.end - kStartTime >= *scenario_.duration;
  return log_.abort || timed_out ? log_.end : kInfiniteTime;
}

const scenario::Process& RunIndex::GetSpec(const run_log::Process& process) const {
  if (!process.pod) return scenario_.nodes[process.container].daemons[process.index];
  return scenario_.pods[*process.pod].containers[process.container].processes[process.index];
}

const scenario::Gpu& RunIndex::GetSpec(run_log::GpuId id) const {
  return scenario_.nodes[id.node].gpus[id.gpu];
}

std::optional<run_log::GpuId> RunIndex::FindGpu(std::string_view id,
                                                std::optional<int> node) const {
  for (auto [it, end] = gpus_.equal_range(id); it != end; ++it) {
    if (node.value_or(it->second.node) == it->second.node) return it->second;
  }
  return std::nullopt;
}

const RunIndex::ProcessEntry& RunIndex::GetProcessEntry(const run_log::Process* process) const {
  return processes_[process - log_.processes.data()];
}

const RunIndex::NodeEntry& RunIndex::GetNodeEntry(const Subject& subject) const {
  QR_CHECK(subject.gpu || subject.node);
  return nodes_[subject.gpu ? subject.gpu->node : *subject.node];
}

std::vector<const run_log::Process*> RunIndex::GetProcesses(const Subject& subject) const {
  if (!subject.pod) return GetNodeEntry(subject).processes;
  const auto& [pod, container, process] = *subject.pod;
  const auto& all = pods_[pod];
  if (!container) return all;
  const std::pair first(*container, process.value_or(0));
  const auto last = process ? std::pair(*container, *process + 1) : std::pair(*container + 1, 0);
  return {std::ranges::lower_bound(all, first, {}, GetIndexInPod),
          std::ranges::lower_bound(all, last, {}, GetIndexInPod)};
}

std::vector<PodAllocation> RunIndex::GetAllocations(const Subject& subject) const {
  std::vector<PodAllocation> found;
  if (subject.pod) {
    const run_log::Pod& pod = log_.pods[subject.pod->pod];
    for (const run_log::Allocation& allocation : pod.allocations) {
      if (subject.pod->container.value_or(allocation.container) == allocation.container) {
        found.push_back({&pod, &allocation});
      }
    }
  } else {
    found = GetNodeEntry(subject).allocations;
  }
  std::erase_if(found, [&](const PodAllocation& entry) {
    return !subject.IncludesGpu(entry.allocation->gpu);
  });
  return found;
}

std::vector<const run_log::MemoryChange*> RunIndex::GetMemoryChanges(const Subject& subject) const {
  std::vector<const run_log::MemoryChange*> found;
  for (const run_log::Process* process : GetProcesses(subject)) {
    for (const run_log::MemoryChange* change : GetProcessEntry(process).memory) {
      if (subject.IncludesGpu(change->gpu)) found.push_back(change);
    }
  }
  std::sort(found.begin(), found.end());  // by address, which is the log's order
  return found;
}

std::vector<const run_log::KernelExecution*> RunIndex::GetKernels(const Subject& subject) const {
  std::vector<const run_log::KernelExecution*> found;
  for (const run_log::Process* process : GetProcesses(subject)) {
    for (const run_log::KernelExecution* kernel : GetProcessEntry(process).kernels) {
      if (subject.IncludesGpu(kernel->gpu)) found.push_back(kernel);
    }
  }
  return found;
}

std::optional<int> GetExitStatus(const run_log::Process& process) {
  switch (process.termination_reason) {
    case TerminationReason::kExited:
      return process.code;
    case TerminationReason::kCrashed:
      return 128 + process.code;
    case TerminationReason::kKilled:
      return 128 + SIGKILL;
    case TerminationReason::kCannotExecute:
      return process.code == ENOENT ? 127 : 126;
    case TerminationReason::kNeverStarted:
    case TerminationReason::kStopped:
      break;
  }
  return std::nullopt;
}

std::string_view GetName(run_log::Phase phase) {
  return scenario::kPhaseNames[static_cast<size_t>(phase)];
}

}  // namespace quotarig::results
