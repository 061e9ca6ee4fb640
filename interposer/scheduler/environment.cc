#include "interposer/scheduler/environment.h"

#include <array>
#include <cinttypes>
#include <cstdio>

#include "base/cu_list.h"

namespace quotarig::scheduler {
namespace {

std::string FormatRocrUuid(uint64_t unique_id) {
  std::array<char, sizeof("GPU-") + 16> name{};
  std::snprintf(name.data(), name.size(), "GPU-%016" PRIx64, unique_id);
  return name.data();
}

std::string FormatMemoryLimit(Bytes memory) { return std::to_string(memory.whole_mib()) + 'm'; }

// HIP reads one hexadecimal number, in which a bit is a whole workgroup processor.
std::string FormatGlobalMask(const AssignedGpu& gpu) {
  std::string digits;
  for (int bit = 0; bit * gpu.cus_per_wgp < CuMask::kCapacity; bit += 4) {
    int digit = 0;
    for (int i = 0; i < 4; ++i) {
      const int cu = (bit + i) * gpu.cus_per_wgp;
      if (cu < CuMask::kCapacity && gpu.mask.Has(cu)) digit |= 1 << i;
    }
    digits += "0123456789abcdef"[digit];
  }
  digits.erase(digits.find_last_not_of('0') + 1);
  return "0x" + std::string(digits.rbegin(), digits.rend());
}

void AppendListItem(std::string& list, char separator, const std::string& item) {
  if (!list.empty()) list += separator;
  list += item;
}

}  // namespace

std::map<std::string, std::string> BuildContainerEnvironment(std::span<const AssignedGpu> gpus,
                                                             const ComputeLimit& compute) {
  std::map<std::string, std::string> variables;
  if (gpus.empty()) return variables;

  // Older interposers read only this one.
  variables["HIP_DEVICE_MEMORY_LIMIT"] = FormatMemoryLimit(gpus.front().memory);
  if (compute.enforcement == Enforcement::kTime) {
    variables["HIP_DEVICE_CORE_LIMIT"] = std::to_string(compute.core_percent);
  }
  if (compute.enforcement == Enforcement::kGlobalMask && !compute.forced_mask &&
      !gpus.front().mask.empty()) {
    variables["ROC_GLOBAL_CU_MASK"] = FormatGlobalMask(gpus.front());
  }
  for (size_t i = 0; i < gpus.size(); ++i) {
    const AssignedGpu& gpu = gpus[i];
    const std::string gpu_index = std::to_string(i);
    AppendListItem(variables["ROCR_VISIBLE_DEVICES"], ',', FormatRocrUuid(gpu.unique_id));
    // Selects all of those. Ray refuses to start if only the other variable is set.
    AppendListItem(variables["HIP_VISIBLE_DEVICES"], ',', gpu_index);
    variables["HIP_DEVICE_MEMORY_LIMIT_" + gpu_index] = FormatMemoryLimit(gpu.memory);
    if (compute.enforcement == Enforcement::kTime) {
      variables[std::string(kSharedDirPrefix) + gpu_index] = gpu.shared_dir;
    }
    if (compute.forced_mask || (compute.enforcement == Enforcement::kMask && !gpu.mask.empty())) {
      AppendListItem(variables["HSA_CU_MASK"], ';',
                     gpu_index + ':' + FormatCuList(compute.forced_mask.value_or(gpu.mask)));
    }
  }
  return variables;
}

}  // namespace quotarig::scheduler
