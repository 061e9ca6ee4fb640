#include "harness/results/timeline/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "harness/results/evaluation/cu_metrics.h"
#include "harness/results/evaluation/run_index.h"

namespace quotarig::timeline {
namespace {

using run_log::GpuId;
using run_log::ProcessId;

class TimelineBuilder {
 public:
  explicit TimelineBuilder(Timeline& timeline) : timeline_(timeline), log_(timeline.log) {}

  void AddAllocations() {
    const results::RunIndex run(timeline_.scenario, log_);
    for (const auto& [gpu, intervals] : run.allocation_intervals().by_gpu()) {
      for (const results::AllocationInterval& interval : intervals) {
        if (interval.from == kInfiniteTime) continue;
        const run_log::Allocation& allocation = *interval.allocation;
        const scenario::Pod& pod = timeline_.scenario.pods[interval.pod];
        const bool is_masked = pod.compute == scenario::ComputeMode::kMask || pod.cus;
        clients_[{Owner(interval.pod, allocation.container), gpu}] =
            static_cast<int>(timeline_.clients.size());
        timeline_.clients.push_back(
            {pod.GetContainerName(allocation.container), interval.pod, gpu, interval.from,
             std::min(interval.to, log_.end),
             Quota{MiB(allocation.memory_mib), results::GetRequestedShare(run, interval, 100),
                   pod.compute, is_masked ? allocation.cu_mask : CuMask(), interval.cus}});
      }
    }
  }

  void AddMemory() {
    std::map<std::pair<ProcessId, GpuId>, Bytes> allocated;
    for (const run_log::MemoryChange& change : log_.memory_changes) {
      std::vector<MemorySample>& samples =
          timeline_.clients[FindOrAddClient(change.process, change.gpu)].memory;
      const Bytes before = std::exchange(allocated[{change.process, change.gpu}], change.allocated);
      samples.push_back({change.time, (samples.empty() ? Bytes() : samples.back().allocated) -
                                          before + change.allocated});
    }
  }

  void AddKernels() {
    timeline_.kernel_tracks.reserve(log_.kernels.size());
    for (const run_log::KernelExecution& kernel : log_.kernels) {
      timeline_.kernel_tracks.push_back(AssignTrack(kernel));
    }
  }

  void AddMissingData() {
    for (ProcessId id = 0; id < std::ssize(log_.processes); ++id) {
      const run_log::MissingData& process_missing_data = log_.processes[id].missing_data;
      const Owner owner = GetOwner(id);
      for (auto it = clients_.lower_bound({owner, GpuId()});
           it != clients_.end() && it->first.first == owner; ++it) {
        run_log::MissingData& missing_data = timeline_.clients[it->second].missing_data;
        missing_data = {missing_data.gpu_usage || process_missing_data.gpu_usage,
                        missing_data.memory || process_missing_data.memory,
                        missing_data.cus || process_missing_data.cus};
      }
    }
  }

 private:
  using Owner =
      std::pair<std::optional<int>, int>;  // a pod and its container, or none and a daemon

  struct TrackState {
    uint32_t index;
    Instant free_from;
  };

  Owner GetOwner(ProcessId id) const {
    const run_log::Process& process = log_.processes.at(id);
    return {process.pod, process.pod ? process.container : id};
  }

  int FindOrAddClient(ProcessId id, GpuId gpu) {
    const run_log::Process& process = log_.processes.at(id);
    const auto [found, is_new] =
        clients_.try_emplace({GetOwner(id), gpu}, static_cast<int>(timeline_.clients.size()));
    if (is_new && process.pod) {
      const run_log::Pod& pod = log_.pods[*process.pod];
      timeline_.clients.push_back(
          {timeline_.scenario.pods[*process.pod].GetContainerName(process.container), process.pod,
           gpu, pod.started.value_or(kStartTime), pod.ended.value_or(log_.end)});
    } else if (is_new) {
      timeline_.clients.push_back({process.address, std::nullopt, gpu,
                                   process.started.value_or(kStartTime),
                                   process.ended.value_or(log_.end)});
    }
    return found->second;
  }

  uint32_t AssignTrack(const run_log::KernelExecution& kernel) {
    std::vector<TrackState>& tracks = queues_[{kernel.process, kernel.gpu, kernel.queue}];
    for (TrackState& track : tracks) {
      if (track.free_from > kernel.start) continue;
      track.free_from = kernel.end;
      return track.index;
    }
    tracks.push_back({static_cast<uint32_t>(timeline_.tracks.size()), kernel.end});
    timeline_.tracks.push_back(
        {FindOrAddClient(kernel.process, kernel.gpu), kernel.process, kernel.queue});
    return tracks.back().index;
  }

  Timeline& timeline_;
  const run_log::RunLog& log_;
  std::map<std::pair<Owner, GpuId>, int> clients_;
  std::map<std::tuple<ProcessId, GpuId, uint32_t>, std::vector<TrackState>> queues_;
};

std::vector<Marker> CollectMarkers(const scenario::Scenario& scenario, const run_log::RunLog& log) {
  std::vector<Marker> markers;
  for (size_t i = 0; i < std::min(scenario.events.size(), log.event_applied.size()); ++i) {
    const scenario::Event& event = scenario.events[i];
    if (!log.event_applied[i]) continue;
    // The run log does not have the time at which an armed event triggered.
    const bool is_deferred = event.kind < scenario::EventKind::kLose && !event.is_immediate();
    markers.push_back({event.at, fmt::format("{} {}{}", event.key(), event.target,
                                             is_deferred ? " (armed)" : "")});
  }
  for (const run_log::Process& process : log.processes) {
    if (process.termination_reason != run_log::TerminationReason::kCrashed || !process.ended)
      continue;
    markers.push_back(
        {*process.ended, fmt::format("{} crashed with signal {}", process.address, process.code)});
  }
  if (log.abort) markers.push_back({log.end, log.abort->message});
  std::ranges::stable_sort(markers, {}, &Marker::time);
  return markers;
}

}  // namespace

Timeline::Timeline(const scenario::Scenario& scenario_spec, const run_log::RunLog& source_log)
    : scenario(scenario_spec), log(source_log), markers(CollectMarkers(scenario_spec, source_log)) {
  TimelineBuilder builder(*this);
  builder.AddAllocations();
  builder.AddMemory();
  builder.AddKernels();
  builder.AddMissingData();
}

// Two nodes may register the same id.
std::string Timeline::GetGpuName(run_log::GpuId gpu) const {
  const scenario::Node& node = scenario.nodes[gpu.node];
  const std::string& id = node.gpus[gpu.gpu].id;
  return id.starts_with(node.name + "-") ? id : node.name + " " + id;
}

std::string Timeline::GetTrackName(const KernelTrack& track) const {
  const std::string& address = log.processes[track.process].address;
  return fmt::format("{} queue {}", address.substr(address.rfind('/') + 1), track.queue);
}

}  // namespace quotarig::timeline
