#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "harness/backend/sim/driver/client.h"
#include "harness/backend/sim/driver/telemetry.h"
#include "harness/backend/sim/sysfs/overlay.h"

namespace quotarig::supervisor {

// The callbacks through which the supervisor accesses a container.
class ContainerDelegate {
 public:
  // True if PID and mount namespaces isolate the container from the host.
  virtual bool has_namespaces() const = 0;

  // Without namespaces: translate an absolute container path to a host path, and back. Both return
  // nullopt if the path is unchanged.
  virtual std::optional<std::string> RedirectPath(std::string_view path) const = 0;
  virtual std::optional<std::string> UnredirectPath(std::string_view path) const = 0;
  // Redirects /sys paths, with or without namespaces.
  virtual sysfs::SysfsOverlay& sysfs_overlay() = 0;
  // Returns the fake to open instead of the ROCm library at `path`, which need not exist.
  virtual std::optional<std::string> FindFakeLibrary(std::string_view path) const = 0;

  // Returns the scenario process that PID 1 has just forked. Its descendants share that id.
  virtual std::optional<run_log::ProcessId> PopForkedProcess() = 0;

  virtual void OnExec(run_log::ProcessId process, bool has_loader) = 0;
  virtual std::unique_ptr<driver::Client> AttachGpu(run_log::ProcessId process, int pid,
                                                    channel::Request& request) = 0;
  virtual driver::Telemetry& telemetry() = 0;
  virtual void ReportUnsupported(std::string feature) = 0;

 protected:
  ~ContainerDelegate() = default;
};

}  // namespace quotarig::supervisor
