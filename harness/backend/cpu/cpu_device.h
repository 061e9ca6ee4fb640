// The harness's side of cpu::SharedDeviceState.
#pragma once

#include <map>
#include <string>

#include "harness/backend/native/emulated_device.h"
#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::backend {

// The cpu backend's single emulated GPU: a file in `scratch_directory` that all processes map,
// and to which they append their messages.
class CpuDevice final : public EmulatedDevice {
 public:
  // Throws UnsupportedScenario if a step calls SMI.
  CpuDevice(const scenario::Scenario& scenario, const std::string& scratch_directory);

  void AddToEnvironment(std::map<std::string, std::string>& environment) const override;
  void ThrowIfUnsupported() const override;
  void CollectResults(run_log::RunLog& run_log) const override;

 private:
  const std::string path_;
};

}  // namespace quotarig::backend
