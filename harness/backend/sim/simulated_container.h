#pragma once

#include <map>
#include <memory>
#include <optional>

#include "harness/backend/host/hosted_container.h"
#include "harness/backend/sim/driver/telemetry.h"
#include "harness/backend/sim/rocm_directory.h"
#include "harness/backend/sim/simulated_gpus.h"
#include "harness/backend/sim/sysfs/overlay.h"

namespace quotarig::backend {

// A container with the fake ROCm libraries and the driver's emulated sysfs files. A subclass
// connects its processes to the driver, and must call Shutdown from its destructor.
class SimulatedContainer : public HostedContainer {
 public:
  void Stop(std::map<run_log::ProcessId, run_log::Process>& process_logs) override;

 protected:
  SimulatedContainer(const RunContext& context, ContainerId id, const ContainerSpec& spec,
                     SimulatedGpus& simulated_gpus);

  SimulatedGpus& gpus() { return gpus_; }
  const RocmDirectory& rocm_directory() const { return rocm_directory_; }
  bool has_namespaces() const { return UsesNamespaces(mount_table().containment()); }
  sysfs::SysfsOverlay& sysfs_overlay() { return sysfs_overlay_; }
  driver::Telemetry& telemetry();

  // Creates the driver's client for `pid`, which is `process` or one of its descendants.
  std::unique_ptr<driver::Client> AttachGpu(run_log::ProcessId process, int pid,
                                            channel::Request& request);

 private:
  void WarnAboutLostFiles() const;

  SimulatedGpus& gpus_;
  std::optional<driver::Telemetry> telemetry_;  // created lazily, like the devices
  sysfs::SysfsOverlay sysfs_overlay_;
  const RocmDirectory rocm_directory_;
  const int container_id_ = gpus_.AllocateContainerId();
};

}  // namespace quotarig::backend
