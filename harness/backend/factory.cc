#include "harness/backend/factory.h"

#include "harness/backend/api/scenario_support.h"
#include "harness/backend/cpu/cpu_device.h"
#include "harness/backend/cpu/cpu_discovery.h"
#include "harness/backend/native/discovery.h"
#include "harness/backend/native/gpu_assignment.h"
#include "harness/backend/native/native_backend.h"
#include "harness/backend/native/prepare_runtime.h"
#include "harness/backend/sim/real_time.h"
#include "harness/backend/sim/virtual_time.h"

namespace quotarig::backend {

DiscoveryResult DiscoverBackend(const Settings& settings) {
  return settings.kind == Kind::kCpu ? DiscoverCpu(settings) : DiscoverHardware(settings);
}

void PrepareBackend(Settings& settings) {
  if (!settings.real_time) PrepareVirtualTimeBackend();
  if (settings.capabilities().simulates_gpus) return;
  DiscoveryResult discovery = DiscoverBackend(settings);
  if (!discovery.runtime) {
    throw BackendUnavailable("the " + std::string(GetName(settings.kind)) +
                             " backend cannot run: " + discovery.FormatUnmetPrerequisites());
  }
  PrepareNativeRuntime(std::move(*discovery.runtime), settings);
}

std::optional<scenario::Scenario> AdaptScenarioToBackend(const scenario::Scenario& scenario,
                                                         const Settings& settings) {
  RejectUnsupportedFeatures(scenario, settings.capabilities());
  if (settings.capabilities().simulates_gpus) return std::nullopt;
  return AdaptScenario(scenario, settings);
}

std::unique_ptr<Backend> MakeBackend(const scenario::Scenario& scenario, const Settings& settings,
                                     const std::string& scratch_directory) {
  if (!settings.real_time) return MakeVirtualTimeBackend(scenario, settings, scratch_directory);
  RejectVirtualTimeEvents(scenario);
  if (settings.capabilities().simulates_gpus)
    return MakeRealTimeBackend(scenario, settings, scratch_directory);
  EmulatedDeviceFactory make_device;
  if (settings.kind == Kind::kCpu)
    make_device = [&] { return std::make_unique<CpuDevice>(scenario, scratch_directory); };
  return MakeNativeBackend(scenario, settings, scratch_directory, make_device);
}

}  // namespace quotarig::backend
