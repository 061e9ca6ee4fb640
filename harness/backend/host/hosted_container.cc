#include "harness/backend/host/hosted_container.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/backend/host/abort_reasons.h"
#include "harness/backend/host/deployment.h"

namespace quotarig::backend {
namespace {

using container::InitEvent;

container::MountSpec MakeMountSpec(const RunContext& run_context, ContainerId id,
                                   const ContainerSpec& spec) {
  container::MountSpec mount_spec{
      .private_root = fmt::format("{}/{}", run_context.scratch_directory, id),
      .working_directory = run_context.scenario.directory,
      .referenced_paths = ListReferencedPaths(spec, run_context.settings),
      .keep_working_directory = run_context.settings.pass_through,
      .containment = run_context.settings.containment,
      .keep_devices = !run_context.settings.capabilities().simulates_gpus,
  };
  for (const int gpu : spec.gpus) {
    mount_spec.drm_cards.push_back(run_context.scenario.nodes[spec.node].gpus[gpu].index);
    if (!spec.needs_shared_dirs) continue;
    mount_spec.shared.push_back(
        {HostedContainer::GetSharedDirectory(gpu),
         fmt::format("{}/node{}-gpu{}", run_context.scratch_directory, spec.node, gpu)});
  }
  return mount_spec;
}

}  // namespace

std::string HostedContainer::GetSharedDirectory(int gpu) {
  return fmt::format("/dev/vgpu/gpu{}", gpu);
}

HostedContainer::HostedContainer(const RunContext& run_context, ContainerId id,
                                 const ContainerSpec& spec)
    : run_context_(run_context),
      spec_(spec),
      interposed_(spec.interposed && run_context.settings.interposer),
      mount_table_(MakeMountSpec(run_context, id, spec)),
      init_output_(run_context.poller, [this] {
        OnOutputRead();
        if (init_output_.exceeds_limit())
          run_context_.pending_events.emplace_back(MakeOutputLimitAbort(std::nullopt, spec_.name));
      }) {}

void HostedContainer::LaunchInit(
    const RocmPaths& rocm, const std::function<void(container::LaunchSpec&)>& customize_launch) {
  const Settings& settings = run_context_.settings;
  rocm_ = rocm;
  environment_ = BuildContainerEnvironment(spec_, settings, mount_table_, rocm);
  const os::Fd output = init_output_.TakeWriteEnd();
  container::LaunchSpec launch{settings.installation.init,
                               BuildInitEnvironment(environment_, settings), output.get(),
                               settings.pass_through};
  if (interposed_) launch.etc_files = WriteDeploymentFiles(settings, mount_table_, environment_);
  customize_launch(launch);
  container_ = std::make_unique<container::Container>(mount_table_, launch);
  run_context_.poller.Add(container_->socket(), [this] { ReadInitEvents(); });
}

void HostedContainer::Shutdown() {
  if (!container_) return;
  run_context_.poller.Remove(container_->socket());
  DestroyContainer(std::move(container_));
}

void HostedContainer::DestroyContainer(std::unique_ptr<container::Container> container) {
  container::DestroyAndReap(std::move(container));
}

void HostedContainer::StartProcess(run_log::ProcessId id, const std::string& address,
                                   const scenario::Process& process) {
  ProcessState& state = processes_[id];
  container::Command command{process.command,
                             BuildProcessEnvironment(environment_, process, rocm_),
                             run_context_.scenario.directory,
                             {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}};
  os::Fd input;
  os::Fd output;
  if (!run_context_.settings.pass_through) {
    state.output = std::make_unique<OutputCapture>(run_context_.poller, [this, id, address] {
      OnOutputRead();
      if (processes_.at(id).output->exceeds_limit())
        run_context_.pending_events.emplace_back(MakeOutputLimitAbort(id, address));
    });
    input = os::Fd(os::CheckSyscall(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null"));
    output = state.output->TakeWriteEnd();
    command.fds = {input.get(), output.get(), output.get()};
  }
  if (process.command.empty()) {
    command.arguments = {run_context_.settings.installation.workload};
    for (const int fd :
         state.process_memory.emplace(run_context_.run_memory, process.steps, id).fds()) {
      command.fds.push_back(fd);
    }
  }
  ConfigureProcess(id, process.command.empty(), command);
  container_->StartProcess(id, command);
  FlushInitRequests();
}

void HostedContainer::SendSignal(run_log::ProcessId id, int signal) {
  container_->SendSignal(id, signal);
  FlushInitRequests();
}

void HostedContainer::FlushInitRequests() {
  if (ready_ && container_->FlushRequests()) OnInitRequestsSent();
}

void HostedContainer::TrimLogs() {
  for (auto& [id, state] : processes_) {
    if (state.process_memory) state.process_memory->CompactRequests();
  }
}

void HostedContainer::ReadInitEvents() {
  while (const std::optional<InitEvent> event = container_->ReceiveEvent()) {
    switch (event->kind) {
      case InitEvent::Kind::kReady:
        ready_ = true;
        init_lacked_interposer_ = LacksInterposer(container_->init_pid());
        break;
      case InitEvent::Kind::kSetUpFailed:
        throw std::runtime_error(fmt::format("cannot set up {}: {}", spec_.name, event->text));
      case InitEvent::Kind::kCannotExecute:
        processes_.at(event->process).exec_errno = event->value;
        break;
      case InitEvent::Kind::kEnded:
        OnProcessEnded(event->process, event->value);
        break;
    }
  }
  OnOutputRead();
  if (!container_->hung_up()) return;
  run_context_.poller.Remove(container_->socket());
  std::string last_output = init_output_.Finish();
  last_output.erase(last_output.find_last_not_of('\n') + 1);
  run_context_.pending_events.emplace_back(
      run_log::RunAbort{run_log::RunAbort::Kind::kContainer, std::nullopt,
                        fmt::format("the first process of {} has died{}{}{}", spec_.name,
                                    interposed_ && !ready_ ? " while loading the interposer" : "",
                                    last_output.empty() ? "" : ": ",
                                    last_output.substr(last_output.rfind('\n') + 1))});
}

void HostedContainer::OnProcessEnded(run_log::ProcessId id, int status) {
  if (const std::optional<int> error = processes_.at(id).exec_errno) {
    run_context_.pending_events.emplace_back(
        ProcessEnded{id, run_log::TerminationReason::kCannotExecute, *error});
  } else if (WIFSIGNALED(status)) {
    run_context_.pending_events.emplace_back(
        ProcessEnded{id, run_log::TerminationReason::kCrashed, WTERMSIG(status)});
  } else {
    run_context_.pending_events.emplace_back(
        ProcessEnded{id, run_log::TerminationReason::kExited, WEXITSTATUS(status)});
  }
}

// The dynamic loader only warns about a library that it cannot load, and runs the program anyway.
bool HostedContainer::LacksInterposer(int pid) const {
  if (!interposed_) return false;
  const std::string maps = os::ReadFile(fmt::format("/proc/{}/maps", pid)).value_or("");
  // Substring match: under chroot, paths from another mount namespace have the chroot as a prefix.
  return maps.find(*run_context_.settings.interposer) == std::string::npos;
}

void HostedContainer::Stop(std::map<run_log::ProcessId, run_log::Process>& process_logs) {
  Shutdown();
  for (auto& [id, state] : processes_) {
    run_log::Process& process = process_logs[id];
    if (state.output) process.output = state.output->Finish();
    if (state.process_memory) state.process_memory->CollectResults(process);
    if (interposed_ && ready_ && (state.is_static_only != true || state.lacked_interposer)) {
      process.interposer_loaded = !init_lacked_interposer_ && !state.lacked_interposer;
    }
  }
}

void HostedContainer::CheckInterposer(run_log::ProcessId process, int pid) {
  if (LacksInterposer(pid)) processes_.at(process).lacked_interposer = true;
}

void HostedContainer::RecordExec(run_log::ProcessId process, bool has_loader) {
  std::optional<bool>& is_static_only = processes_.at(process).is_static_only;
  is_static_only = is_static_only.value_or(true) && !has_loader;
}

}  // namespace quotarig::backend
