#include "harness/backend/native/prepare_runtime.h"

#include <set>

#include "harness/backend/api/settings.h"
#include "harness/backend/native/gpu_query.h"
#include "harness/backend/native/kernel_cache.h"

namespace quotarig::backend {
namespace {

std::string LoadOrCompileKernels(const NativeRuntime& runtime, const PhysicalGpu& gpu,
                                 const Settings& settings) {
  if (!gpu.code.empty()) return gpu.code;
  const KernelCache cache(runtime, gpu);
  if (std::optional<std::string> code = cache.LoadCode()) return std::move(*code);
  std::string code =
      GpuQueryProcess(settings.installation, BuildQueryEnvironment(runtime), {"compile", gpu.gfx})
          .WaitForResponse("cannot compile the kernels for " + gpu.gfx);
  cache.StoreCode(code);
  return code;
}

void InferGeometry(std::span<const uint16_t> cu_ids, int cus_per_wgp,
                   GpuCharacteristics& measured) {
  std::set<uint32_t> xcds;
  std::set<uint32_t> engines;
  for (size_t bit = 0; bit < cu_ids.size(); ++bit) {
    measured.first_cu_by_id[cu_ids[bit]] = static_cast<int>(bit) * cus_per_wgp;
    xcds.insert(cu_ids[bit] >> workload::kXcdShift);
    engines.insert(cu_ids[bit] >> workload::kEngineShift);
  }
  measured.xcds = static_cast<int>(xcds.size());
  measured.engines_per_xcd = static_cast<int>(engines.size() / xcds.size());
  // True if mask bit i always maps to the same shader engine as bit i % engines.size().
  measured.larger_engines_come_first = true;
  for (size_t bit = 0; bit < cu_ids.size(); ++bit) {
    if ((cu_ids[bit] ^ cu_ids[bit % engines.size()]) >> workload::kEngineShift != 0) {
      measured.larger_engines_come_first = false;
    }
  }
}

GpuCharacteristics ComputeCharacteristics(const gpu_query::GpuMeasurements& measurements,
                                          const PhysicalGpu& gpu) {
  const auto per_second = [&](double rounds_per_ns, unsigned units_per_round) {
    return rounds_per_ns * 1e9 * units_per_round * measurements.compute.shape.workgroups;
  };
  GpuCharacteristics measured{.executes_kernels = measurements.executes_kernels,
                              .multiply_adds_per_s = per_second(measurements.compute.compute_per_ns,
                                                                workload::kMultiplyAddsPerRound),
                              .memory_bytes_per_s = per_second(measurements.memory.memory_per_ns,
                                                               workload::kBytesPerRound)};
  if (measurements.has_cu_ids) {
    InferGeometry(std::span(measurements.cu_ids).first(gpu.cus / gpu.cus_per_wgp), gpu.cus_per_wgp,
                  measured);
  }
  return measured;
}

}  // namespace

void PrepareNativeRuntime(NativeRuntime runtime, Settings& settings) {
  std::map<std::string, std::string> code_by_gfx;
  std::vector<GpuQuery> queries;
  for (PhysicalGpu& gpu : runtime.gpus) {
    std::string& code = code_by_gfx[gpu.gfx];
    if (code.empty()) code = LoadOrCompileKernels(runtime, gpu, settings);
    gpu.code = code;
    queries.push_back({&gpu});
  }
  const std::vector<std::string> responses =
      RunGpuQueries(settings.installation, runtime, "examine", queries);
  for (size_t i = 0; i < responses.size(); ++i) {
    PhysicalGpu& gpu = runtime.gpus[i];
    gpu.measured = ComputeCharacteristics(
        DeserializeArray<gpu_query::GpuMeasurements>(responses[i], 1).front(), gpu);
  }
  settings.native_runtime = std::make_shared<const NativeRuntime>(std::move(runtime));
}

}  // namespace quotarig::backend
