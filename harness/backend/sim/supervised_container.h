#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "harness/backend/sim/hsa_copies.h"
#include "harness/backend/sim/simulated_container.h"
#include "harness/backend/sim/supervisor/supervisor.h"

namespace quotarig::backend {

// A simulated container whose processes the supervisor traces.
class SupervisedContainer final : public SimulatedContainer, public supervisor::ContainerDelegate {
 public:
  SupervisedContainer(const RunContext& context, ContainerId id, const ContainerSpec& spec,
                      SimulatedGpus& simulated_gpus, supervisor::Supervisor& supervisor);
  ~SupervisedContainer() override { Shutdown(); }

  bool has_namespaces() const override { return SimulatedContainer::has_namespaces(); }
  std::optional<std::string> RedirectPath(std::string_view path) const override;
  std::optional<std::string> UnredirectPath(std::string_view path) const override;
  sysfs::SysfsOverlay& sysfs_overlay() override { return SimulatedContainer::sysfs_overlay(); }
  std::optional<std::string> FindFakeLibrary(std::string_view path) const override;
  std::optional<run_log::ProcessId> PopForkedProcess() override;
  void OnExec(run_log::ProcessId process, bool has_loader) override;
  std::unique_ptr<driver::Client> AttachGpu(run_log::ProcessId process, int pid,
                                            channel::Request& request) override {
    return SimulatedContainer::AttachGpu(process, pid, request);
  }
  driver::Telemetry& telemetry() override { return SimulatedContainer::telemetry(); }
  void ReportUnsupported(std::string feature) override;

 private:
  void ConfigureProcess(run_log::ProcessId id, bool has_steps,
                        container::Command& command) override;
  void OnInitRequestsSent() override;
  void OnOutputRead() override;
  void DestroyContainer(std::unique_ptr<container::Container> container) override;

  supervisor::Supervisor& supervisor_;
  mutable HsaLibraryCopier hsa_copier_;
  std::deque<run_log::ProcessId> pending_forks_;
};

}  // namespace quotarig::backend
