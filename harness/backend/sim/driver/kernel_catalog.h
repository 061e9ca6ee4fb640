#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "fakes/channel/protocol.h"
#include "harness/backend/host/usage_recorder.h"
#include "harness/scenario/model/scenario.h"
#include "sim/device_profile.h"
#include "sim/kernel.h"

namespace quotarig::driver {

// Gives each kernel launch its duration, from the scenario's [kernel] tables, since no kernel code
// is executed. For abi/work_kernels.h, the duration is computed from the requested work and the
// device profile.
class KernelCatalog {
 public:
  static constexpr Duration kDefaultTime = std::chrono::microseconds(100);

  // `kernels` and `usage` must outlive the catalog.
  KernelCatalog(std::span<const scenario::Kernel> kernels, backend::UsageRecorder& usage)
      : kernels_(kernels), usage_(usage) {}

  // Returns the kernel id of `symbol`, registering it if new. It uses the [kernel] table with that
  // name, or else the first whose `match` pattern matches, as a mangled or a demangled name.
  uint32_t InternSymbol(const std::string& symbol);

  bool IsRegistered(const channel::KernelLaunch& launch) const {
    return launch.kernel < entries_.size();
  }
  // Fills in the default-constructed `kernel`; returning it by value would cost a stall per launch.
  // REQUIRES: IsRegistered(launch).
  void DescribeLaunch(const channel::KernelLaunch& launch, const sim::DeviceProfile& profile,
                      sim::Kernel& kernel);

 private:
  enum class Timing : uint8_t { kByDefault, kByTable, kByArgument, kByWork, kAsProbe };

  struct Entry {
    std::string name;
    const scenario::Kernel* kernel = nullptr;  // set for kByTable and kByArgument
    Timing timing = Timing::kByDefault;
    bool launched = false;
  };

  Entry LookupSymbol(const std::string& symbol) const;

  std::span<const scenario::Kernel> kernels_;
  backend::UsageRecorder& usage_;
  std::map<std::string, uint32_t> kernel_ids_;
  std::vector<Entry> entries_;
};

}  // namespace quotarig::driver
