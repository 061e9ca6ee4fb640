#include "harness/backend/host/hosted_backend.h"

#include <csignal>

#include "harness/support/os/signals.h"

namespace quotarig::backend {

Duration HostedBackend::ReadMonotonicClock() {
  return std::chrono::steady_clock::now().time_since_epoch();
}

HostedBackend::HostedBackend(const scenario::Scenario& scenario, const Settings& settings,
                             const std::string& scratch_directory,
                             std::optional<Duration> virtual_origin)
    : origin_(virtual_origin.value_or(start_time_)),
      run_memory_(scenario, settings.seed, origin_, GetRetentionPolicy(scenario, settings)),
      run_context_{scenario, settings, scratch_directory, poller_, run_memory_, pending_events_} {}

ContainerId HostedBackend::StartContainer(const ContainerSpec& spec) {
  const ContainerId id = next_container_id_++;
  containers_.emplace(id, MakeContainer(id, spec));
  return id;
}

void HostedBackend::StartProcess(ContainerId container, run_log::ProcessId id,
                                 const std::string& address, const scenario::Process& process) {
  live_processes_[id] = {address, container, containers_.at(container)->spec().is_daemon};
  addresses_[id] = address;
  containers_.at(container)->StartProcess(id, address, process);
}

void HostedBackend::KillProcess(ContainerId container, run_log::ProcessId id) {
  containers_.at(container)->SendSignal(id, SIGKILL);
}

void HostedBackend::StopContainer(ContainerId container) {
  containers_.at(container)->Stop(process_logs_);
  containers_.erase(container);
  std::erase_if(live_processes_,
                [&](const auto& entry) { return entry.second.container == container; });
}

void HostedBackend::FlushInitRequests() {
  for (auto& [id, container] : containers_) container->FlushInitRequests();
}

std::optional<BackendEvent> HostedBackend::PopPendingEvent() {
  while (!pending_events_.empty()) {
    BackendEvent event = std::move(pending_events_.front());
    pending_events_.pop_front();
    const auto* ended = std::get_if<ProcessEnded>(&event);
    if (ended == nullptr || live_processes_.erase(ended->process) > 0) return event;
  }
  return std::nullopt;
}

std::optional<BackendEvent> HostedBackend::CheckInterruptsAndTimeout() {
  const Settings& settings = run_context_.settings;
  for (auto& [id, container] : containers_) container->TrimLogs();
  while (const std::optional<os::Interrupt> interrupt = os::PopInterrupt()) {
    if (!settings.pass_through) return Interrupted{};
    for (const auto& [id, process] : live_processes_) {
      if (!interrupt->from_terminal)
        containers_.at(process.container)->SendSignal(id, interrupt->signal);
    }
    OnExternalSignal();
  }
  if (settings.timeout && ReadMonotonicClock() - start_time_ > *settings.timeout) {
    return MakeTimeoutAbort(ListBlockedThreads(), live_processes_, *settings.timeout, Now());
  }
  return std::nullopt;
}

void HostedBackend::CollectProcessResults(run_log::RunLog& run_log) {
  run_log.backend = GetName(run_context_.settings.kind);
  run_log.seed = run_context_.settings.seed;
  for (auto& [id, process_log] : process_logs_) {
    run_log::Process& process = run_log.processes.at(id);
    process.interposer_loaded = process_log.interposer_loaded;
    process.output = std::move(process_log.output);
    process.steps = std::move(process_log.steps);
    process.uses_virtual_clock = process_log.uses_virtual_clock;
    process.requests = std::move(process_log.requests);
  }
}

}  // namespace quotarig::backend
