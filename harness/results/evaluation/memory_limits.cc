#include "harness/results/evaluation/memory_limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>

#include "harness/results/evaluation/limit_variables.h"
#include "harness/results/evaluation/metrics.h"
#include "harness/results/evaluation/units.h"

namespace quotarig::results {
namespace {

constexpr char kLimitCheckSuffix[] = " keeps to its limit";

// HIP crashes if an internal allocation fails, so an interposer may allow those beyond the limit.
constexpr Bytes kRuntimeReserve = MiB(64);

// A variable in `env` overrides `allocated`. Returns nullopt if its value is not a valid size.
std::optional<Bytes> GetLimitAtIndex(const scenario::StringMap& env, size_t index,
                                     Bytes allocated) {
  if (const auto own = env.find(fmt::format("{}_{}", kMemoryLimitVariable, index));
      own != env.end()) {
    return ParseMemoryLimit(own->second);
  }
  const auto common = env.find(kMemoryLimitVariable);
  if (common == env.end()) return allocated;
  // The device plugin sets both variables, and interposers differ in which they read.
  const std::optional<Bytes> limit = ParseMemoryLimit(common->second);
  return limit ? std::optional(std::max(*limit, allocated)) : std::nullopt;
}

std::optional<Bytes> GetMemoryLimit(const scenario::Container& container,
                                    const std::vector<PodAllocation>& allocations, size_t index) {
  // Setting the visible GPUs in `env` changes the GPU indices, so any of the limits may apply.
  const bool is_reordered = container.env.contains(kVisibleGpusVariable);
  Bytes max_limit;
  for (size_t i = 0; i < allocations.size(); ++i) {
    if (i != index && !is_reordered) continue;
    const auto limit =
        GetLimitAtIndex(container.env, i, MiB(allocations[i].allocation->memory_mib));
    if (!limit) return std::nullopt;
    max_limit = std::max(max_limit, *limit);
  }
  return max_limit;
}

// `memory_peak` charges a block to its owner for as long as any importer keeps it allocated. A
// simulated GPU also gives the peak without the blocks that only other containers still hold.
std::optional<Bytes> GetContainerMemoryPeak(const RunIndex& run, const Subject& container) {
  std::optional<Bytes> peak;
  for (const run_log::Process* process : run.GetProcesses(container)) {
    const auto trace = process->device_traces.find(*container.gpu);
    if (trace == process->device_traces.end()) continue;
    peak = std::max(peak.value_or(Bytes()), trace->second.container_memory_peak);
  }
  if (peak) return peak;
  const Measurement measurement = Measure(run, {scenario::Metric::kMemoryPeak, container});
  if (!measurement.value) return std::nullopt;
  return Bytes(static_cast<uint64_t>(std::get<double>(*measurement.value)));
}

std::string FormatSize(Bytes size) {
  return Format(static_cast<double>(size.count()), scenario::Unit::kBytes);
}

void AddLimitViolations(const RunIndex& run, scenario::PodAddress address,
                        std::vector<LimitViolation>& violations) {
  const auto processes = run.GetProcesses({.pod = address});
  const auto count_loaded = [&](bool is_loaded) {
    return std::ranges::count(processes, std::optional(is_loaded),
                              &run_log::Process::interposer_loaded);
  };
  if (processes.empty() || count_loaded(false) > 0) return;
  const scenario::Pod& pod = run.scenario().pods[address.pod];
  const scenario::Container& container = pod.containers[*address.container];
  const std::vector<PodAllocation> allocations = run.GetAllocations({.pod = address});
  for (size_t index = 0; index < allocations.size(); ++index) {
    const Subject subject{.pod = address, .gpu = allocations[index].allocation->gpu};
    const std::optional<Bytes> limit = GetMemoryLimit(container, allocations, index);
    const std::optional<Bytes> peak = GetContainerMemoryPeak(run, subject);
    if (!limit || !peak || *peak <= *limit || *peak - *limit <= kRuntimeReserve) continue;
    const std::string name = pod.GetContainerName(*address.container);
    Check check{
        .name = name + kLimitCheckSuffix,
        .status = Status::kFailed,
        .location = pod.location,
        .subject = name,
        .pod = pod.name,
        .message = fmt::format("{} held {} of {}, under a limit of {}", name, FormatSize(*peak),
                               run.GetSpec(*subject.gpu).id, FormatSize(*limit))};
    violations.push_back(
        {std::move(check), *subject.gpu, *limit + kRuntimeReserve, count_loaded(true) > 0});
  }
}

// Whether `check` expects an out-of-memory error or bounds memory usage.
bool ChecksEnforcement(const Check& check) {
  using enum scenario::Metric;
  return check.metric == kOutOfMemory || check.metric == kMemoryPeak ||
         check.metric == kMemoryUsed ||
         check.expected.find("hipErrorOutOfMemory") != std::string::npos;
}

}  // namespace

std::vector<LimitViolation> FindLimitViolations(const RunIndex& run) {
  std::vector<LimitViolation> violations;
  for (int pod = 0; pod < std::ssize(run.scenario().pods); ++pod) {
    for (int index = 0; index < std::ssize(run.scenario().pods[pod].containers); ++index) {
      AddLimitViolations(run, {pod, index}, violations);
    }
  }
  return violations;
}

void ExtendKnownFailuresToLimits(std::vector<Check>& checks) {
  for (Check& check : checks) {
    if (check.status != Status::kFailed ||
        !check.name.starts_with(check.subject + kLimitCheckSuffix))
      continue;
    const bool is_known = std::ranges::any_of(checks, [&](const Check& other) {
      return other.status == Status::kXfailed && other.pod == check.pod && ChecksEnforcement(other);
    });
    if (is_known) check.status = Status::kXfailed;
  }
}

void CheckMemoryLimits(const RunIndex& run, std::vector<Check>& checks) {
  for (LimitViolation& violation : FindLimitViolations(run)) {
    if (violation.is_interposed) checks.push_back(std::move(violation.check));
  }
}

}  // namespace quotarig::results
