#include "harness/runner/cluster/runner.h"

#include <algorithm>
#include <csignal>
#include <functional>
#include <map>
#include <utility>

#include "harness/runner/cluster/event_injector.h"
#include "harness/runner/cluster/pod_allocations.h"

namespace quotarig::runner {
namespace {

using run_log::Phase;
using run_log::ProcessId;
using run_log::TerminationReason;

// The processes of one container, or one node's daemons.
struct ProcessGroup {
  std::span<const scenario::Process> processes;
  ProcessId first_process_id = 0;
  std::optional<backend::ContainerId> container;  // set while the container is running
  int unfinished_count = 0;
};

EventPriority GetCreationPriority(const scenario::Pod& pod) {
  if (pod.is_bound) return EventPriority::kCreateBoundPod;
  return pod.is_pinned ? EventPriority::kCreatePinnedPod : EventPriority::kCreatePod;
}

class Runner final : EventInjector::Delegate {
 public:
  // If `backend` is null, every ProcessGroup is empty, so no container is started.
  Runner(const scenario::Scenario& scenario, backend::Clock& clock, backend::Backend* backend,
         allocator::Allocator& allocator)
      : scenario_(scenario), clock_(clock), backend_(backend), allocator_(allocator) {
    run_log_.pods.resize(scenario.pods.size());
    ListProcesses();
  }

  std::optional<run_log::RunLog> Run() {
    ScheduleInitialActions();
    bool was_interrupted = false;
    try {
      was_interrupted = !RunEventLoop();
      if (!was_interrupted && !run_log_.abort) allocator_.Finish();
    } catch (const allocator::AllocatorError& failure) {
      run_log_.abort = {run_log::RunAbort::Kind::kAllocator, std::nullopt, failure.what()};
    } catch (const allocator::Interrupted&) {
      was_interrupted = true;
    }
    run_log_.end = std::min(clock_.Now(), end_time_);
    for (std::vector<ProcessGroup>& groups : pod_groups_) {
      for (ProcessGroup& group : groups) StopGroup(group);
    }
    for (ProcessGroup& group : daemon_groups_) StopGroup(group);
    if (was_interrupted) return std::nullopt;
    if (backend_ != nullptr) backend_->CollectResults(run_log_);
    return std::move(run_log_);
  }

 private:
  void ListProcesses() {
    for (int pod = 0; pod < std::ssize(scenario_.pods); ++pod) {
      const scenario::Pod& spec = scenario_.pods[pod];
      std::vector<ProcessGroup>& groups = pod_groups_.emplace_back();
      for (int i = 0; i < std::ssize(spec.containers); ++i) {
        groups.push_back(AddGroup(spec.containers[i].processes, spec.GetContainerName(i), pod, i));
      }
    }
    for (const scenario::Node& node : scenario_.nodes) {
      const int index = static_cast<int>(daemon_groups_.size());
      daemon_groups_.push_back(AddGroup(node.daemons, node.name, std::nullopt, index));
    }
  }

  ProcessGroup AddGroup(std::span<const scenario::Process> processes, const std::string& prefix,
                        std::optional<int> pod, int container) {
    if (backend_ == nullptr) return {};
    const ProcessGroup group{processes, static_cast<ProcessId>(run_log_.processes.size())};
    for (int i = 0; i < std::ssize(processes); ++i) {
      run_log_.processes.push_back({prefix + "/" + processes[i].name, pod, container, i});
    }
    return group;
  }

  EventQueue::iterator ScheduleAction(Instant time, EventPriority priority,
                                      std::function<void()> action) {
    return event_queue_.emplace(std::pair(time, priority), std::move(action));
  }

  void ScheduleInitialActions() {
    for (int node = 0; node < std::ssize(scenario_.nodes); ++node) StartDaemons(node);
    for (int pod = 0; pod < std::ssize(scenario_.pods); ++pod) {
      const scenario::Pod& spec = scenario_.pods[pod];
      ScheduleAction(spec.start, GetCreationPriority(spec), [this, pod] { CreatePod(pod); });
      if (spec.stop)
        scheduled_stops_[pod] =
            ScheduleAction(*spec.stop, EventPriority::kDeletePod, [this, pod] { DeletePod(pod); });
    }
    event_injector_.ScheduleEvents(scenario_.events);
  }

  // Returns false if the run was interrupted.
  bool RunEventLoop() {
    while (true) {
      while (!event_queue_.empty() &&
             event_queue_.begin()->first.first <= std::min(clock_.Now(), end_time_)) {
        event_queue_.extract(event_queue_.begin()).mapped()();
      }
      const bool pods_remain = ended_pod_count_ < std::ssize(scenario_.pods);
      const bool has_work =
          !running_containers_.empty() || (pods_remain && end_time_ != kInfiniteTime);
      if (event_queue_.empty() && !has_work) return true;

      const Instant next = event_queue_.empty() ? kInfiniteTime : event_queue_.begin()->first.first;
      const bool is_last = next > end_time_;
      const backend::BackendEvent backend_event =
          clock_.WaitForEvent(std::min(next, end_time_), ListContainersToStop(next));
      if (const auto* ended = std::get_if<backend::ProcessEnded>(&backend_event)) {
        OnProcessEnded(*ended);
      } else if (const auto* run_abort = std::get_if<run_log::RunAbort>(&backend_event)) {
        run_log_.abort = *run_abort;
        return true;
      } else if (std::holds_alternative<backend::Interrupted>(backend_event)) {
        return false;
      } else if (is_last) {
        return true;
      }
    }
  }

  // Returns the containers to be stopped at `next`, or all of them if the run ends before `next`.
  std::vector<backend::ContainerId> ListContainersToStop(Instant next) const {
    std::vector<backend::ContainerId> terminating;
    for (const auto& [container, pod] : running_containers_) {
      if (next > end_time_ || scenario_.pods[pod].stop == next) terminating.push_back(container);
    }
    return terminating;
  }

  void StartDaemons(int node) {
    ProcessGroup& group = daemon_groups_[node];
    if (group.processes.empty()) return;
    StartGroup(group, allocations_.MakeDaemonContainerSpec(node, backend_->ListDevices(node)));
  }

  void CreatePod(int pod) {
    const Instant now = clock_.Now();
    run_log_.pods[pod].created = now;
    if (allocations_.AdmitPod(pod, now) && !TryPlacePod(pod, now)) pending_pods_.push_back(pod);
  }

  bool TryPlacePod(int pod, Instant now) {
    if (!allocations_.PlacePod(pod, now)) return false;
    run_log::Pod& pod_record = run_log_.pods[pod];
    pod_record.phase = Phase::kRunning;
    pod_record.started = now;
    StartContainersFrom(pod, 0);
    return true;
  }

  // Schedules a retry of the pending pods, oldest first, after all deletions at this instant.
  void RetryPendingPods() {
    if (pending_pods_.empty() || std::exchange(retry_scheduled_, true)) return;
    ScheduleAction(clock_.Now(), EventPriority::kPlacePods, [this] {
      retry_scheduled_ = false;
      const Instant now = clock_.Now();
      std::erase_if(pending_pods_, [this, now](int pod) { return TryPlacePod(pod, now); });
    });
  }

  // Starts containers from index `first`: the next init container that has processes and the
  // sidecars before it or, if no such init container remains, all remaining containers.
  void StartContainersFrom(int pod, int first) {
    const std::vector<scenario::Container>& containers = scenario_.pods[pod].containers;
    int next = first;
    for (; next < std::ssize(containers) && (containers[next].init || containers[next].sidecar);
         ++next) {
      if (StartContainer(pod, next) && containers[next].init) return;
    }
    if (next > 0) {
      allocations_.FinishInit(pod, clock_.Now());
      RetryPendingPods();
    }
    for (; next < std::ssize(containers); ++next) StartContainer(pod, next);
  }

  bool StartContainer(int pod, int container) {
    ProcessGroup& group = pod_groups_[pod][container];
    if (group.processes.empty()) return false;
    StartGroup(group, allocations_.MakeContainerSpec(
                          pod, container, backend_->ListDevices(*run_log_.pods[pod].node)));
    running_containers_[*group.container] = pod;
    return true;
  }

  void StartGroup(ProcessGroup& group, const backend::ContainerSpec& spec) {
    group.container = backend_->StartContainer(spec);
    group.unfinished_count = static_cast<int>(group.processes.size());
    for (int i = 0; i < group.unfinished_count; ++i) {
      const ProcessId id = group.first_process_id + i;
      const Instant start_time = SaturatingAdd(clock_.Now(), group.processes[i].start);
      scheduled_starts_[id] =
          ScheduleAction(start_time, EventPriority::kStartProcess, [this, &group, i, id] {
            scheduled_starts_.erase(id);
            run_log_.processes[id].started = clock_.Now();
            backend_->StartProcess(*group.container, id, run_log_.processes[id].address,
                                   group.processes[i]);
          });
    }
  }

  void StopGroup(ProcessGroup& group) {
    if (!group.container) return;
    running_containers_.erase(*group.container);
    backend_->StopContainer(*std::exchange(group.container, std::nullopt));
    for (ProcessId id = group.first_process_id;
         id < group.first_process_id + std::ssize(group.processes); ++id) {
      CancelAction(scheduled_starts_, id);
      run_log::Process& process = run_log_.processes[id];
      if (!process.started || process.ended) continue;
      process.ended = std::min(clock_.Now(), end_time_);
      process.termination_reason = TerminationReason::kStopped;
    }
  }

  void CancelAction(std::map<int, EventQueue::iterator>& entries, int key) {
    if (const auto entry = entries.extract(key)) event_queue_.erase(entry.mapped());
  }

  void OnProcessEnded(const backend::ProcessEnded& ended) {
    run_log::Process& process = run_log_.processes[ended.process];
    const bool killed_by_event = event_injector_.HasKilled(ended.process) &&
                                 ended.termination_reason == TerminationReason::kCrashed &&
                                 ended.code == SIGKILL;
    process.ended = clock_.Now();
    process.termination_reason =
        killed_by_event ? TerminationReason::kKilled : ended.termination_reason;
    process.code = ended.code;

    ProcessGroup& group = process.pod ? pod_groups_[*process.pod][process.container]
                                      : daemon_groups_[process.container];
    if (--group.unfinished_count > 0) return;
    StopGroup(group);
    if (!process.pod) return;
    const scenario::Container& container =
        scenario_.pods[*process.pod].containers[process.container];
    if (container.init && !HasFailed(group)) {
      StartContainersFrom(*process.pod, process.container + 1);
    } else if (!container.sidecar) {
      EndPodIfFinished(*process.pod);
    }
  }

  // As in Kubernetes, a sidecar neither keeps its pod running nor decides its phase.
  void EndPodIfFinished(int pod) {
    std::vector<ProcessGroup>& groups = pod_groups_[pod];
    bool has_failed = false;
    for (size_t i = 0; i < groups.size(); ++i) {
      if (scenario_.pods[pod].containers[i].sidecar) continue;
      if (groups[i].container) return;
      has_failed |= HasFailed(groups[i]);
    }
    for (ProcessGroup& group : groups) StopGroup(group);
    FinishPod(pod, has_failed ? Phase::kFailed : Phase::kSucceeded);
  }

  // A container fails if a process crashed or exited with an error, or if events killed all of its
  // processes. Killing only some of them does not fail it.
  bool HasFailed(const ProcessGroup& group) const {
    const auto processes =
        std::span(run_log_.processes).subspan(group.first_process_id, group.processes.size());
    const auto was_killed = [](const run_log::Process& process) {
      return process.termination_reason == TerminationReason::kKilled;
    };
    const auto is_failed = [&](const run_log::Process& process) {
      return process.ended && !was_killed(process) &&
             (process.termination_reason != TerminationReason::kExited || process.code != 0);
    };
    return std::ranges::any_of(processes, is_failed) ||
           (!processes.empty() && std::ranges::all_of(processes, was_killed));
  }

  void DeletePod(int pod) {
    scheduled_stops_.erase(pod);
    for (ProcessGroup& group : pod_groups_[pod]) StopGroup(group);
    if (!run_log_.pods[pod].started) std::erase(pending_pods_, pod);
    FinishPod(pod, run_log_.pods[pod].started ? Phase::kDeleted : Phase::kPending);
  }

  void FinishPod(int pod, Phase phase) {
    run_log::Pod& pod_record = run_log_.pods[pod];
    pod_record.phase = phase;
    pod_record.ended = clock_.Now();
    ++ended_pod_count_;
    CancelAction(scheduled_stops_, pod);
    allocations_.RemovePod(pod, clock_.Now());
    if (pod_record.started) RetryPendingPods();
  }

  void KillProcess(ProcessId id) override {
    const run_log::Process& process = run_log_.processes[id];
    backend_->KillProcess(*pod_groups_[*process.pod][process.container].container, id);
  }

  void OnHealthChanged(scenario::GpuId gpu, bool healthy) override {
    allocations_.SetHealth(gpu, healthy);
    // Also when the GPU becomes unhealthy, because that changes the reasons of pending pods.
    RetryPendingPods();
  }

  const scenario::Scenario& scenario_;
  backend::Clock& clock_;
  backend::Backend* const backend_;
  allocator::Allocator& allocator_;
  const Instant end_time_ = scenario_.duration ? kStartTime + *scenario_.duration : kInfiniteTime;
  run_log::RunLog run_log_;
  EventQueue event_queue_;
  PodAllocations allocations_{scenario_, allocator_, run_log_.pods};
  EventInjector event_injector_{clock_, backend_ != nullptr ? backend_->fault_injector() : nullptr,
                                *this, event_queue_, run_log_};

  std::vector<std::vector<ProcessGroup>> pod_groups_;
  std::vector<ProcessGroup> daemon_groups_;
  std::map<int, EventQueue::iterator> scheduled_starts_;  // by process
  std::map<int, EventQueue::iterator> scheduled_stops_;   // by pod
  std::vector<int> pending_pods_;
  bool retry_scheduled_ = false;
  std::map<backend::ContainerId, int> running_containers_;  // container ID to pod index
  int ended_pod_count_ = 0;
};

}  // namespace

std::optional<run_log::RunLog> Run(const scenario::Scenario& scenario, backend::Backend& backend,
                                   allocator::Allocator& allocator) {
  return Runner(scenario, backend, &backend, allocator).Run();
}

std::optional<run_log::RunLog> RunWithoutProcesses(const scenario::Scenario& scenario,
                                                   backend::Clock& clock,
                                                   allocator::Allocator& allocator) {
  return Runner(scenario, clock, nullptr, allocator).Run();
}

}  // namespace quotarig::runner
