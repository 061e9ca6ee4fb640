#include "harness/backend/sim/supervised_container.h"

#include <fmt/core.h>

#include <filesystem>
#include <utility>

#include "harness/backend/api/rocm_names.h"

namespace quotarig::backend {

using supervisor::Supervisor;

SupervisedContainer::SupervisedContainer(const RunContext& context, ContainerId id,
                                         const ContainerSpec& spec, SimulatedGpus& simulated_gpus,
                                         Supervisor& supervisor)
    : SimulatedContainer(context, id, spec, simulated_gpus),
      supervisor_(supervisor),
      hsa_copier_(context.settings, mount_table()) {
  LaunchInit(rocm_directory().paths(), [this](container::LaunchSpec& launch) {
    // The supervisor redirects these paths, so /etc needs no mount and stays otherwise unchanged.
    for (const container::EtcFile& file : std::exchange(launch.etc_files, {})) {
      sysfs_overlay().AddReadOnlyFile(file.path, mount_table().GetPathForSyscall(file.source));
    }
    launch.on_created = [this](pid_t init) { supervisor_.Attach(init, *this); };
    launch.before_exec = Supervisor::PrepareChild;
  });
}

void SupervisedContainer::ConfigureProcess(run_log::ProcessId id, bool /*has_steps*/,
                                           container::Command& /*command*/) {
  pending_forks_.push_back(id);
}

void SupervisedContainer::OnInitRequestsSent() {
  supervisor_.MarkMaybeWoken(*this, Supervisor::WakeCause::kInitRequest);
}

void SupervisedContainer::OnOutputRead() {
  supervisor_.MarkMaybeWoken(*this, Supervisor::WakeCause::kOutputRead);
}

void SupervisedContainer::DestroyContainer(std::unique_ptr<container::Container> /*container*/) {
  supervisor_.KillContainer(*this);
}

std::optional<std::string> SupervisedContainer::RedirectPath(std::string_view path) const {
  if (const std::optional<std::string_view> rest =
          container::StripDirectoryPrefix("/proc/1", path)) {
    return fmt::format("/proc/{}{}", init_pid(), *rest);
  }
  return mount_table().ToHostPath(path);
}

std::optional<std::string> SupervisedContainer::UnredirectPath(std::string_view path) const {
  return mount_table().ToContainerPath(path);
}

std::optional<std::string> SupervisedContainer::FindFakeLibrary(std::string_view path) const {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  std::optional<std::string> fake = rocm_directory().FindReplacementLibrary(name);
  if (!fake || !name.starts_with(kHsaLibrary)) return fake;
  return hsa_copier_.GetCopyPath(run_context().scenario.directory / std::filesystem::path(path))
      .value_or(*fake);
}

std::optional<run_log::ProcessId> SupervisedContainer::PopForkedProcess() {
  if (!is_ready() || pending_forks_.empty()) return std::nullopt;
  const run_log::ProcessId next = pending_forks_.front();
  pending_forks_.pop_front();
  return next;
}

void SupervisedContainer::OnExec(run_log::ProcessId process, bool has_loader) {
  RecordExec(process, has_loader);
}

void SupervisedContainer::ReportUnsupported(std::string feature) {
  gpus().usage().RecordUnsupported(std::move(feature));
}

}  // namespace quotarig::backend
