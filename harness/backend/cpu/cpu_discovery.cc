#include "harness/backend/cpu/cpu_discovery.h"

#include <filesystem>

#include "abi/code_object.h"
#include "harness/workload/protocol/real_kernels.h"

namespace quotarig::backend {

DiscoveryResult DiscoverCpu(const Settings& settings) {
  const auto directory = std::filesystem::path(settings.installation.init).replace_filename("cpu");
  const std::filesystem::path library = directory / "libhsa-runtime64.so.1";
  if (!std::filesystem::exists(library)) {
    return {{{"HIP-CPU", false,
              "this quotarig was built without HIP-CPU: install https://github.com/ROCm/HIP-CPU, "
              "and build again with its prefix in CMAKE_PREFIX_PATH"}}};
  }
  if (settings.hip) return {{{"HIP", false, "it requires the built-in HIP: leave out --hip"}}};

  // The kernels are compiled into the library. This code object only declares their symbols and has
  // no target architecture.
  const std::string code =
      abi::WriteCodeObject("", {{workload::kWorkSymbol, sizeof(workload::WorkArguments)},
                                {workload::kProbeSymbol, sizeof(workload::ProbeArguments)}});
  return {
      {{"HIP-CPU", true, library}},
      NativeRuntime{
          .library_dir = directory,
          .gpus = {{.product = "HIP-CPU", .gfx = "cpu", .selector = "0", .cus = 1, .code = code}},
          .buffer_size = MiB(1),
          .min_workgroup_time = std::chrono::microseconds(500),
      }};
}

}  // namespace quotarig::backend
