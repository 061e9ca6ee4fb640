#include "harness/backend/native/discovery.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>
#include <thread>

#include "harness/backend/api/pci_address.h"
#include "harness/backend/host/environment.h"
#include "harness/backend/native/gpu_query.h"
#include "harness/support/os/environment.h"
#include "harness/support/text/strings.h"

namespace quotarig::backend {
namespace {

namespace fs = std::filesystem;
using os::GetEnv;

std::vector<std::string> ListEntriesWithPrefix(const fs::path& directory, std::string_view prefix) {
  std::vector<std::string> paths;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(directory, error)) {
    if (entry.path().filename().native().starts_with(prefix)) paths.push_back(entry.path());
  }
  return paths;
}

// Returns ROCm's library directory and the environment variables that its processes inherit.
NativeRuntime LocateRocm(const Settings& settings) {
  NativeRuntime runtime{.discovery_source = "the loader's path"};
  for (const char* name : {"HSA_OVERRIDE_GFX_VERSION", "HSA_ENABLE_IPC_MODE_LEGACY", "HSA_XNACK"}) {
    if (const auto value = GetEnv(name)) runtime.environment[name] = *value;
  }
  if (settings.hip) {
    runtime.library_dir = fs::path(settings.hip->library).parent_path();
    runtime.discovery_source = "--hip";
    return runtime;
  }
  std::vector<std::string> roots = ListEntriesWithPrefix("/opt", "rocm-");
  std::ranges::sort(roots, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) > 0;
  });
  roots.insert(roots.begin(), "/opt/rocm");
  const std::string rocm_path = GetEnv("ROCM_PATH").value_or("");
  if (!rocm_path.empty()) roots.insert(roots.begin(), rocm_path);
  for (const std::string& root : roots) {
    for (const char* lib : {"lib", "lib64"}) {
      const fs::path directory = fs::absolute(root) / lib;
      if (ListEntriesWithPrefix(directory, kHipLibrary).empty()) continue;
      runtime.library_dir = directory;
      runtime.discovery_source = root == rocm_path ? "ROCM_PATH" : "searching /opt";
      runtime.environment["ROCM_PATH"] = directory.parent_path();
      return runtime;
    }
  }
  return runtime;
}

std::string DiagnoseMissingGpu() {
  if (access("/dev/kfd", F_OK) != 0) {
    return "there is no /dev/kfd: load the amdgpu driver, or give the container a GPU";
  }
  if (access("/dev/kfd", R_OK | W_OK) != 0) {
    return "/dev/kfd cannot be opened: join the group that owns it, which is render or video";
  }
  for (const char* name :
       {kVisibleDevicesVariable, "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
    if (const auto list = GetEnv(name)) {
      return fmt::format("HIP finds no GPU with {}={}", name, *list);
    }
  }
  return "HIP finds no GPU: it needs one that this ROCm supports, and its /dev/dri/renderD*";
}

bool MatchesUuid(const gpu_query::HipGpu& gpu, std::string_view name) {
  return name.starts_with("GPU-") && fmt::format("GPU-{:016x}", gpu.unique_id).starts_with(name);
}

// Applies HIP_VISIBLE_DEVICES here instead of in the query process, so that an index into
// `hip.gpus` is also an index into ROCr's device list.
std::vector<uint32_t> SelectVisibleGpus(const gpu_query::HipResponse& hip) {
  std::optional<std::string> list = GetEnv("HIP_VISIBLE_DEVICES");
  if (!list) list = GetEnv("CUDA_VISIBLE_DEVICES");
  const StringViews names = list ? Split(*list, ',') : StringViews();
  std::vector<uint32_t> visible_indices;
  for (uint32_t i = 0; i < hip.count; ++i) {
    const auto matches_gpu = [&](std::string_view name) {
      return name == std::to_string(i) || MatchesUuid(hip.gpus[i], name);
    };
    if (!list || std::ranges::any_of(names, matches_gpu)) visible_indices.push_back(i);
  }
  return visible_indices;
}

PhysicalGpu MakePhysicalGpu(const gpu_query::HipResponse& hip, uint32_t index) {
  const gpu_query::HipGpu& hip_gpu = hip.gpus[index];
  const int cus_per_wgp = std::strlen(hip_gpu.gfx) > std::strlen("gfx942") ? 2 : 1;
  PhysicalGpu gpu{.product = hip_gpu.product,
                  .gfx = hip_gpu.gfx,
                  .pci = hip_gpu.pci,
                  .unique_id = hip_gpu.unique_id,
                  .cus = hip_gpu.multiprocessor_count * cus_per_wgp,
                  .cus_per_wgp = cus_per_wgp,
                  .memory = hip_gpu.memory,
                  .clock_mhz = hip_gpu.clock_mhz,
                  .memory_clock_mhz = hip_gpu.memory_clock_mhz,
                  .memory_bus_bits = hip_gpu.memory_bus_bits};
  // Radeons may have no unique id, and partitions may all report their package's id.
  const std::span all(hip.gpus, hip.count);
  if (std::ranges::count(all, gpu.unique_id, &gpu_query::HipGpu::unique_id) > 1) gpu.unique_id = 0;
  const std::string list = GetEnv(kVisibleDevicesVariable).value_or("");
  const StringViews selectors = list.empty() ? StringViews() : Split(list, ',');
  gpu.selector = index < selectors.size() ? std::string(selectors[index])
                 : gpu.unique_id != 0     ? fmt::format("GPU-{:016x}", gpu.unique_id)
                                          : std::to_string(index);
  return gpu;
}

// Returns why `gpu` counts as busy, or "" if it is idle. An idle MI300X uses about 300 MiB.
std::string DescribeUsage(const gpu_query::SmiGpu& gpu) {
  constexpr Bytes kMaxIdleMemory = GiB(1);
  constexpr int kMaxIdlePercent = 5;
  if (gpu.used_bytes < 0 && gpu.busy_percent < 0) return "SMI does not report its usage";
  const Bytes used(std::max<int64_t>(gpu.used_bytes, 0));
  if (used > kMaxIdleMemory) return fmt::format("{} MiB of it are in use", used.whole_mib());
  return gpu.busy_percent > kMaxIdlePercent ? fmt::format("it is {} % busy", gpu.busy_percent) : "";
}

// SMI may list GPUs that HIP cannot open, and may number partitions differently. ROCm 6's amd_smi
// repeats the previous GPU's address for a GPU that it cannot open, so only the first match counts.
void ApplySmiData(std::span<const gpu_query::SmiGpu> smi_gpus, PhysicalGpu& gpu) {
  gpu.busy_reason = "SMI does not list it";
  const gpu_query::SmiGpu* exact_match =
      std::to_address(std::ranges::find(smi_gpus, gpu.pci, &gpu_query::SmiGpu::pci));
  bool is_first = true;
  for (const gpu_query::SmiGpu& other : smi_gpus) {
    if (!other.pci.IsSamePackage(gpu.pci)) continue;
    // Only a package's first partition has these sysfs files.
    if (gpu.compute_partition.empty()) gpu.compute_partition = other.compute_partition;
    if (gpu.memory_partition.empty()) gpu.memory_partition = other.memory_partition;
    if (other.pci_device_id >= 0) gpu.pci_device_id = other.pci_device_id;
    if (other.power_cap_watts >= 0) gpu.power_cap_watts = other.power_cap_watts;
    const bool has_usage_data = other.used_bytes >= 0 || other.busy_percent >= 0;
    if (is_first || (&other == exact_match && has_usage_data))
      gpu.busy_reason = DescribeUsage(other);
    is_first = false;
  }
}

PrerequisiteCheck QuerySmi(const Settings& settings, NativeRuntime& runtime) {
  // SMI briefly keeps reporting the usage of a process that has just exited.
  constexpr int kMaxAttempts = 5;
  constexpr auto kRetryDelay = std::chrono::milliseconds(250);
  std::string causes;
  for (const char* name : {"amd_smi", "rocm_smi"}) {
    try {
      for (int attempt = 1;; ++attempt) {
        GpuQueryProcess query_process(settings.installation, BuildQueryEnvironment(runtime),
                                      {name});
        const auto responses =
            DeserializeArray<gpu_query::SmiResponse>(query_process.WaitForResponse(name), 1);
        const gpu_query::SmiResponse& smi = responses.front();
        if (smi.count == 0) throw std::runtime_error(std::string(name) + ": it lists no GPU");
        for (PhysicalGpu& gpu : runtime.gpus) ApplySmiData({smi.gpus, smi.count}, gpu);
        const auto is_idle = [](const PhysicalGpu& gpu) { return gpu.busy_reason.empty(); };
        if (attempt == kMaxAttempts || settings.allow_busy_gpus ||
            std::ranges::all_of(runtime.gpus, is_idle)) {
          return {"SMI", true, smi.library};
        }
        std::this_thread::sleep_for(kRetryDelay);
      }
    } catch (const std::runtime_error& error) {
      causes.append(causes.empty() ? "" : ", and ").append(error.what());
    }
  }
  return {"SMI", false, "neither SMI library works (" + causes + "): install amd-smi-lib"};
}

PrerequisiteCheck CheckGpuAvailability(const PhysicalGpu& gpu, bool allow_busy) {
  if (!gpu.busy_reason.empty() && !allow_busy) {
    return {
        FormatPciAddress(gpu.pci), false,
        fmt::format("others may be using the GPU at {}, as {}: --allow-busy-gpus takes it anyway",
                    FormatPciAddress(gpu.pci), gpu.busy_reason)};
  }
  std::string details =
      fmt::format("{}, {}, {} CUs, {} MiB", gpu.product, gpu.gfx, gpu.cus, gpu.memory.whole_mib());
  for (const std::string& attribute :
       {gpu.compute_partition, gpu.memory_partition, gpu.busy_reason}) {
    if (!attribute.empty()) details += ", " + attribute;
  }
  return {FormatPciAddress(gpu.pci), true, details};
}

// Fails if the harness itself runs under a GPU limit: pods would ignore its CU mask, and an
// interposer prefers the limits in PID 1's environment to those of its own process.
std::optional<PrerequisiteCheck> CheckInheritedLimits(const Settings& settings) {
  const auto make_failure = [](const std::string& evidence) {
    return PrerequisiteCheck{
        "limits", false,
        "quotarig itself runs under a GPU limit (" + evidence + "): run it on whole GPUs"};
  };
  for (const std::string name : {"HSA_CU_MASK", "ROC_GLOBAL_CU_MASK"}) {
    if (!GetEnv(name.c_str()).value_or("").empty()) return make_failure(name + " is set");
  }
  if (UsesNamespaces(settings.containment)) return std::nullopt;
  const std::string entries = os::ReadFile("/proc/1/environ").value_or("");
  for (const std::string_view entry : Split(entries, '\0')) {
    if (entry.starts_with(kMemoryLimitPrefix))
      return make_failure("PID 1 has " + std::string(entry));
  }
  return std::nullopt;
}

// Returns false if HIP is unusable or has no visible GPU.
bool QueryHip(const Settings& settings, NativeRuntime& runtime,
              std::vector<PrerequisiteCheck>& checks) {
  container::Environment environment = BuildQueryEnvironment(runtime);
  if (const auto list = GetEnv(kVisibleDevicesVariable))
    environment[kVisibleDevicesVariable] = *list;
  std::vector<gpu_query::HipResponse> responses;
  try {
    responses = DeserializeArray<gpu_query::HipResponse>(
        GpuQueryProcess(settings.installation, environment, {"hip"}).WaitForResponse(), 1);
  } catch (const std::runtime_error& error) {
    checks.push_back(
        {"HIP", false, fmt::format("{}: install ROCm 6 or 7, or set ROCM_PATH", error.what())});
    return false;
  }
  const gpu_query::HipResponse& hip = responses.front();
  runtime.hip_version = hip.version;
  checks.push_back(
      {"HIP", true,
       fmt::format("{}.{} in {}, found by {}", runtime.rocm_version().major,
                   runtime.rocm_version().minor, hip.library, runtime.discovery_source)});
  const bool has_compiler = hip.compiler_error[0] == '\0';
  checks.push_back({"hipRTC", has_compiler,
                    has_compiler
                        ? hip.compiler
                        : fmt::format("{}: install ROCm's HIP runtime", hip.compiler_error)});
  for (const uint32_t index : SelectVisibleGpus(hip))
    runtime.gpus.push_back(MakePhysicalGpu(hip, index));
  std::ranges::stable_sort(runtime.gpus, {}, &PhysicalGpu::pci);
  if (runtime.gpus.empty()) checks.push_back({"GPUs", false, DiagnoseMissingGpu()});
  return !runtime.gpus.empty();
}

}  // namespace

std::string DiscoveryResult::FormatUnmetPrerequisites() const {
  std::string text;
  for (const PrerequisiteCheck& check : checks) {
    if (!check.is_met) text.append(text.empty() ? "" : "; ").append(check.description);
  }
  return text;
}

DiscoveryResult DiscoverHardware(const Settings& settings) {
  DiscoveryResult discovery;
  std::vector<PrerequisiteCheck>& checks = discovery.checks;
  NativeRuntime runtime = LocateRocm(settings);
  if (std::optional<PrerequisiteCheck> limits = CheckInheritedLimits(settings))
    checks.push_back(*limits);
  if (!QueryHip(settings, runtime, checks)) {
    if (checks.back().subject != "GPUs" && access("/dev/kfd", R_OK | W_OK) != 0) {
      checks.push_back({"GPUs", false, DiagnoseMissingGpu()});
    }
    return discovery;
  }
  checks.push_back(QuerySmi(settings, runtime));
  const bool has_software = std::ranges::all_of(checks, &PrerequisiteCheck::is_met);
  for (const PhysicalGpu& gpu : runtime.gpus) {
    checks.push_back(CheckGpuAvailability(gpu, settings.allow_busy_gpus));
  }
  runtime.busy_gpu_count =
      static_cast<int>(std::erase_if(runtime.gpus, [&](const PhysicalGpu& gpu) {
        return !gpu.busy_reason.empty() && !settings.allow_busy_gpus;
      }));
  if (has_software && !runtime.gpus.empty()) discovery.runtime = std::move(runtime);
  return discovery;
}

}  // namespace quotarig::backend
