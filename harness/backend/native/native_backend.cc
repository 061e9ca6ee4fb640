#include "harness/backend/native/native_backend.h"

#include <fmt/core.h>

#include <algorithm>

#include "harness/backend/api/pci_address.h"
#include "harness/backend/host/environment.h"
#include "harness/backend/host/hosted_backend.h"
#include "harness/backend/native/activity_logs.h"
#include "harness/backend/native/gpu_assignment.h"

namespace quotarig::backend {
namespace {

class NativeContainer final : public HostedContainer {
 public:
  NativeContainer(const RunContext& context, ContainerId id, const ContainerSpec& spec,
                  ActivityLogs& activity_logs)
      : HostedContainer(context, id, spec), activity_logs_(activity_logs) {
    const NativeRuntime& runtime = *context.settings.native_runtime;
    const RocmPaths rocm{.lib = runtime.library_dir, .variables = runtime.environment};
    LaunchInit(rocm, [](container::LaunchSpec&) {});
  }

 private:
  void ConfigureProcess(run_log::ProcessId id, bool has_steps,
                        container::Command& command) override {
    if (has_steps) command.fds.push_back(activity_logs_.CreateLog(id, spec().gpus));
  }

  ActivityLogs& activity_logs_;
};

// A base class, so that kernel calibration finishes before HostedBackend starts the run's clock.
struct NativeResources {
  NativeResources(const scenario::Scenario& scenario, const Settings& settings,
                  const EmulatedDeviceFactory& make_device)
      : assigned_gpus_(AssignPhysicalGpus(scenario, settings)),
        emulated_device_(make_device && !assigned_gpus_.empty() ? make_device() : nullptr),
        activity_logs_(scenario, settings, assigned_gpus_) {}

  const std::vector<const PhysicalGpu*> assigned_gpus_;
  const std::unique_ptr<const EmulatedDevice> emulated_device_;  // null for the host's GPUs
  ActivityLogs activity_logs_;
};

class NativeBackend final : private NativeResources, public HostedBackend {
 public:
  NativeBackend(const scenario::Scenario& scenario, const Settings& settings,
                const std::string& scratch_directory, const EmulatedDeviceFactory& make_device)
      : NativeResources(scenario, settings, make_device),
        HostedBackend(scenario, settings, scratch_directory) {}

  std::vector<Device> ListDevices(int /*node*/) override {
    std::vector<Device> devices;
    devices.reserve(assigned_gpus_.size());
    for (int gpu = 0; gpu < std::ssize(assigned_gpus_); ++gpu) {
      devices.push_back({GetUniqueId(gpu), HostedContainer::GetSharedDirectory(gpu)});
    }
    return devices;
  }

  Instant Now() override { return kStartTime + ReadMonotonicClock() - origin(); }

  BackendEvent WaitForEvent(Instant deadline,
                            const std::vector<ContainerId>& /*terminating*/) override {
    constexpr Duration kMaxPollTimeout = std::chrono::milliseconds(100);
    while (true) {
      FlushInitRequests();
      if (emulated_device_) emulated_device_->ThrowIfUnsupported();
      if (std::optional<BackendEvent> event = PopPendingEvent()) return *event;
      if (std::optional<BackendEvent> event = CheckInterruptsAndTimeout()) return *event;
      const Instant now = Now();
      if (now >= deadline) return DeadlineReached{};
      run_context().poller.Poll(std::min(deadline - now, kMaxPollTimeout));
    }
  }

  void CollectResults(run_log::RunLog& run_log) override {
    CollectProcessResults(run_log);
    activity_logs_.MoveResultsInto(run_log);
    run_log.unrepeatable = {kRealTimeNondeterminism};
    if (emulated_device_) emulated_device_->CollectResults(run_log);
    const Settings& settings = run_context().settings;
    run_log.real_device = settings.HasRealGpus();
    if (!settings.native_runtime->ExecutesKernels()) {
      run_log.warnings.emplace_back(
          "the device was not real: it ran no kernel's code, so the results do not describe a "
          "physical GPU");
    }
    for (const PhysicalGpu* gpu : assigned_gpus_) {
      if (gpu->busy_reason.empty()) continue;
      run_log.warnings.push_back(fmt::format("others may have been using the GPU at {}, as {}",
                                             FormatPciAddress(gpu->pci), gpu->busy_reason));
    }
  }

 private:
  // A GPU without a unique id gets a placeholder, which MakeContainer replaces by its selector.
  uint64_t GetUniqueId(int gpu) const {
    return assigned_gpus_[gpu]->unique_id != 0 ? assigned_gpus_[gpu]->unique_id : gpu + 1;
  }

  // All host GPUs are accessible, so every container needs ROCR_VISIBLE_DEVICES.
  std::unique_ptr<HostedContainer> MakeContainer(ContainerId id, ContainerSpec spec) override {
    std::string selectors;
    for (const int gpu : spec.gpus)
      selectors.append(selectors.empty() ? "" : ",").append(assigned_gpus_[gpu]->selector);
    std::string& visible_devices =
        spec.env.try_emplace(kVisibleDevicesVariable, selectors).first->second;
    for (int gpu = 0; gpu < std::ssize(assigned_gpus_); ++gpu) {
      const std::string name = fmt::format("GPU-{:016x}", GetUniqueId(gpu));
      if (const size_t offset = visible_devices.find(name); offset != std::string::npos) {
        visible_devices.replace(offset, name.size(), assigned_gpus_[gpu]->selector);
      }
    }
    if (emulated_device_) emulated_device_->AddToEnvironment(spec.env);
    return std::make_unique<NativeContainer>(run_context(), id, spec, activity_logs_);
  }
};

}  // namespace

std::unique_ptr<Backend> MakeNativeBackend(const scenario::Scenario& scenario,
                                           const Settings& settings,
                                           const std::string& scratch_directory,
                                           const EmulatedDeviceFactory& make_device) {
  return std::make_unique<NativeBackend>(scenario, settings, scratch_directory, make_device);
}

}  // namespace quotarig::backend
