#include "harness/results/evaluation/missing_data.h"

#include <fmt/core.h>

#include <algorithm>

#include "harness/results/run_log/backend_capabilities.h"

namespace quotarig::results {
namespace {

struct RequiredData {
  bool run_log::MissingData::*missing_flag = nullptr;
  const char* description = "";
};

RequiredData GetRequiredData(scenario::Metric metric) {
  using enum scenario::Metric;
  switch (metric) {
    case kKernels:
    case kGpuTime:
    case kShare:
    case kDelivered:
      return {&run_log::MissingData::gpu_usage, "kernels"};
    case kMemoryPeak:
    case kMemoryUsed:
      return {&run_log::MissingData::memory, "memory"};
    case kCusUsed:
    case kSharedCus:
      return {&run_log::MissingData::cus, "CUs"};
    case kPhase:
    case kNode:
    case kReasons:
    case kDevices:
    case kMemoryMib:
    case kCus:
    case kCuList:
    case kPendingTime:
    case kRunDuration:
    case kExitCode:
    case kOutput:
    case kInterposerLoaded:
    case kOutOfMemory:
    case kRequests:
    case kThroughput:
    case kLatencyP50:
    case kLatencyP90:
    case kLatencyP99:
    case kLatencyMax:
    case kHealthy:
      break;
  }
  return {};
}

// Returns true if the container of `process` has an allocation on one of the GPUs of `subject`.
bool SharesGpuWithSubject(const RunIndex& run, const Subject& subject,
                          const run_log::Process& process) {
  const Subject container{.pod = scenario::PodAddress{*process.pod, process.container}};
  const std::vector<PodAllocation> own = run.GetAllocations(container);
  return std::ranges::any_of(run.GetAllocations(subject), [&](const PodAllocation& entry) {
    return std::ranges::any_of(own, [&](const PodAllocation& other) {
      return entry.allocation->gpu == other.allocation->gpu;
    });
  });
}

}  // namespace

std::optional<std::string> FindMissingData(const RunIndex& run, const MetricQuery& query) {
  const RequiredData required = GetRequiredData(query.metric);
  if (required.missing_flag == nullptr ||
      run_log::GetCapabilities(run.log().backend).observes_all_kernels)
    return std::nullopt;
  const std::optional<scenario::PodAddress>& pod = query.subject.pod;
  for (const run_log::Process& process : run.log().processes) {
    if (!process.pod || !(process.missing_data.*required.missing_flag)) continue;
    if (pod && query.metric != scenario::Metric::kSharedCus
            ? pod->Matches(*process.pod, process.container, process.index)
            : SharesGpuWithSubject(run, query.subject, process)) {
      return fmt::format("the {} backend cannot see the {} of {}", run.log().backend,
                         required.description, process.address);
    }
  }
  return std::nullopt;
}

}  // namespace quotarig::results
