#include <cstdio>
#include <cstring>

#include "harness/backend/native/gpu_query/queries.h"
#include "harness/workload/program/hip_api.h"

namespace quotarig::gpu_query {
namespace {

template <typename Properties>
void CopyProperties(const Properties& properties, HipGpu& gpu) {
  constexpr int kKilohertz = 1000;
  SetText(gpu.product, {properties.name, strnlen(properties.name, sizeof properties.name)});
  gpu.pci = {static_cast<uint32_t>(properties.pciDomainID),
             static_cast<uint32_t>(properties.pciBusID),
             static_cast<uint32_t>(properties.pciDeviceID)};
  gpu.clock_mhz = properties.clockRate / kKilohertz;
  gpu.memory_clock_mhz = properties.memoryClockRate / kKilohertz;
  gpu.memory_bus_bits = properties.memoryBusWidth;
}

// The PCI function distinguishes a package's partitions, and HIP reports it only in the bus id
// string.
uint32_t GetPciFunction(const workload::Library& library, int index) {
  char text[32] = {};
  library.GetFunction<hip::fn::hipDeviceGetPCIBusId>("hipDeviceGetPCIBusId")(text, sizeof text - 1,
                                                                             index);
  const char* dot = std::strchr(text, '.');
  return dot == nullptr ? 0 : static_cast<uint32_t>(std::strtoul(dot + 1, nullptr, 16));
}

}  // namespace

void ListHipGpus(HipResponse& response) {
  const workload::Library library("libamdhip64", {7, 6, 5});
  const workload::HipApi api = workload::LoadHipLibrary();
  SetText(response.library, GetLibraryPath(library, "hipInit"));
  library.GetFunction<hip::fn::hipRuntimeGetVersion>("hipRuntimeGetVersion")(&response.version);
  try {
    SetText(response.compiler, GetLibraryPath(LoadCompiler(), "hiprtcCompileProgram"));
  } catch (const std::runtime_error& error) {
    SetText(response.compiler_error, error.what());
  }

  int count = 0;
  if (api.hipGetDeviceCount.address(&count) != hip::Status::kSuccess) return;
  for (int index = 0; index < std::min<int>(count, kMaxGpus); ++index) {
    HipGpu& gpu = response.gpus[response.count++];
    if (api.hipGetDevicePropertiesR0600.address != nullptr) {
      CopyProperties(api.hipGetDevicePropertiesR0600.CallForResult(index), gpu);
    } else {
      CopyProperties(api.hipGetDeviceProperties.CallForResult(index), gpu);
    }
    const workload::DeviceDescription description = QueryDevice(api, index);
    SetText(gpu.gfx, description.gfx);
    gpu.multiprocessor_count = description.cus;
    gpu.memory = description.memory;
    gpu.pci.function = GetPciFunction(library, index);
    gpu.unique_id = QueryUniqueId(api, index);
  }
}

}  // namespace quotarig::gpu_query
