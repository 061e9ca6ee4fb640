#pragma once

#include <stdexcept>

#include "harness/backend/sim/supervisor/container_delegate.h"

namespace quotarig::supervisor {

// A container with namespaces, no GPU and no redirected paths. Numbers its processes from 0.
class NullContainerDelegate final : public ContainerDelegate {
 public:
  bool has_namespaces() const override { return true; }
  std::optional<std::string> RedirectPath(std::string_view) const override { return {}; }
  std::optional<std::string> UnredirectPath(std::string_view) const override { return {}; }
  sysfs::SysfsOverlay& sysfs_overlay() override { return overlay_; }
  std::optional<std::string> FindFakeLibrary(std::string_view) const override { return {}; }
  std::optional<run_log::ProcessId> PopForkedProcess() override {
    return static_cast<run_log::ProcessId>(process_count_++);
  }
  void OnExec(run_log::ProcessId, bool) override {}
  std::unique_ptr<driver::Client> AttachGpu(run_log::ProcessId, int, channel::Request&) override {
    return nullptr;
  }
  driver::Telemetry& telemetry() override { throw std::logic_error("the container has no GPU"); }
  void ReportUnsupported(std::string feature) override { throw std::logic_error(feature); }

 private:
  sysfs::SysfsOverlay overlay_{{}, nullptr};
  int process_count_ = 0;
};

}  // namespace quotarig::supervisor
