#include "harness/workload/protocol/real_kernels.h"

#include <algorithm>
#include <bit>

namespace quotarig::workload {

std::string_view GetKernelSource() {
  return
#include "kernel_source.inc"
      ;
}

LaunchRequest ToLaunchRequest(const scenario::Launch& launch) {
  return {launch.kernel, launch.time, launch.workgroups};
}

LaunchRequest ToLaunchRequest(const scenario::LaunchList::Entry& line) {
  return {line.index, line.time,
          line.workgroups != 0 ? std::optional(line.workgroups) : std::nullopt};
}

// Gives each CU the same number of workgroups, enough that a partly filled last wave under a CU
// mask is negligible. Powers of two limit the number of distinct shapes.
uint32_t GridPolicy::ComputeWorkgroupCount(Duration time) const {
  constexpr int64_t kMaxWorkgroupsPerCu = 256;
  return cu_count * std::bit_floor(static_cast<uint32_t>(
                        std::clamp<int64_t>(time / min_workgroup_time, 1, kMaxWorkgroupsPerCu)));
}

LaunchShape ComputeLaunchShape(const LaunchRequest& request, float memory_bound,
                               const GridPolicy& policy) {
  constexpr uint32_t kMaxWorkgroups =
      UINT32_MAX / abi::kThreadsPerWorkgroup;  // grid size is 32 bits
  return {std::min(request.workgroups.value_or(policy.ComputeWorkgroupCount(request.time)),
                   kMaxWorkgroups),
          memory_bound};
}

abi::Rounds KernelCalibration::ComputeRounds(Duration time) const {
  const auto ns = static_cast<double>(std::max(time - overhead, Duration::zero()).count());
  return {static_cast<float>(ns * compute_per_ns), static_cast<float>(ns * memory_per_ns)};
}

}  // namespace quotarig::workload
