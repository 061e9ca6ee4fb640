// The metrics that a scenario can check, and the model of an [[expect]] table.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/time.h"
#include "harness/scenario/model/location.h"

namespace quotarig::scenario {

enum class Metric : uint8_t {
  kPhase,
  kNode,
  kReasons,
  kDevices,
  kMemoryMib,
  kCus,
  kCuList,
  kKernels,
  kGpuTime,
  kShare,
  kMemoryPeak,
  kMemoryUsed,
  kPendingTime,
  kRunDuration,
  kExitCode,
  kOutput,
  kInterposerLoaded,
  kOutOfMemory,
  kRequests,
  kThroughput,
  kLatencyP50,
  kLatencyP90,
  kLatencyP99,
  kLatencyMax,
  kCusUsed,
  kSharedCus,
  kDelivered,
  kHealthy,
};

// In the order of run_log::Phase.
inline constexpr std::array<std::string_view, 5> kPhaseNames = {"Pending", "Running", "Succeeded",
                                                                "Failed", "Deleted"};

enum class Unit : uint8_t { kNumber, kPercent, kBytes, kSeconds, kString, kList, kBoolean };

// Bit flags for the subjects that a metric accepts and the keys that restrict it.
enum MetricScope : unsigned {
  kScopePod = 1 << 0,
  kScopeContainer = 1 << 1,  // pod = "pod/container"
  kScopeProcess = 1 << 2,    // pod = "pod[/container]/process"
  kScopeGpu = 1 << 3,        // `gpu` alone, or with `pod` for that pod's usage of the GPU
  kScopeNode = 1 << 4,
  kScopeInstant = 1 << 5,   // takes `at`
  kScopeInterval = 1 << 6,  // takes `from`, `to` and `window`
  kScopeSequence = 1 << 7,  // takes `sequence`
};

struct MetricInfo {
  std::string_view name;
  Unit unit;
  unsigned scope;
  std::string_view description;
};

inline constexpr unsigned kPodContainerProcessScopes = kScopePod | kScopeContainer | kScopeProcess;
inline constexpr unsigned kAllocationScopes =
    kScopePod | kScopeContainer | kScopeGpu | kScopeNode | kScopeInstant;
inline constexpr unsigned kUsageScopes = kPodContainerProcessScopes | kScopeGpu | kScopeNode;
inline constexpr unsigned kRequestScopes =
    kPodContainerProcessScopes | kScopeInterval | kScopeSequence;

// Indexed by Metric.
inline constexpr std::array<MetricInfo, 28> kMetrics = {{
    {"phase", Unit::kString, kScopePod | kScopeInstant,
     "Pending, Running, Succeeded, Failed or Deleted"},
    {"node", Unit::kString, kScopePod, "The node that the pod was placed on"},
    {"reasons", Unit::kList, kScopePod | kScopeInstant,
     "HAMi's scheduling failure reasons for a Pending pod"},
    {"devices", Unit::kList, kScopePod | kScopeContainer,
     "The ids of its GPUs, in allocation order"},
    {"memory_mib", Unit::kNumber, kAllocationScopes, "MiB allocated, summed over the GPUs"},
    {"cus", Unit::kNumber, kAllocationScopes, "CUs allocated, summed over the GPUs"},
    {"cu_list", Unit::kString, kScopePod | kScopeContainer | kScopeGpu,
     "The CUs allocated, such as 0-75; the lists of several GPUs are joined by semicolons"},
    {"kernels", Unit::kNumber, kUsageScopes | kScopeInterval, "Kernels completed"},
    {"gpu_time_s", Unit::kSeconds, kUsageScopes | kScopeInterval,
     "Total duration of the completed kernels, each as if alone on the whole GPU"},
    {"share", Unit::kPercent, kUsageScopes | kScopeInterval,
     "100 x gpu_time_s / the time from the pod's start to its end, or over the stated span"},
    {"memory_peak", Unit::kBytes, kUsageScopes | kScopeInterval,
     "The maximum device memory in use on any one GPU"},
    {"memory_used", Unit::kBytes, kUsageScopes | kScopeInstant,
     "The device memory in use, summed over the GPUs"},
    {"pending_s", Unit::kSeconds, kScopePod, "The time from the pod's creation to its start"},
    {"runtime_s", Unit::kSeconds, kPodContainerProcessScopes, "The time from start to end"},
    {"exit_code", Unit::kNumber, kPodContainerProcessScopes,
     "The first exit status that is not 0, else 0; 128 + N after signal N"},
    {"output", Unit::kString, kPodContainerProcessScopes, "Standard output and error"},
    {"interposer_loaded", Unit::kBoolean, kPodContainerProcessScopes,
     "Whether every process loaded the interposer"},
    {"out_of_memory", Unit::kNumber, kPodContainerProcessScopes,
     "How many times a step returned hipErrorOutOfMemory"},
    {"requests", Unit::kNumber, kRequestScopes, "Iterations of `play` completed"},
    {"throughput", Unit::kNumber, kRequestScopes, "Requests completed per second"},
    {"latency_p50_s", Unit::kSeconds, kRequestScopes, "Median time from arrival to completion"},
    {"latency_p90_s", Unit::kSeconds, kRequestScopes, "90th percentile of that time"},
    {"latency_p99_s", Unit::kSeconds, kRequestScopes, "99th percentile of that time"},
    {"latency_max_s", Unit::kSeconds, kRequestScopes, "Maximum of that time"},
    {"cus_used", Unit::kNumber, kUsageScopes,
     "CUs that the completed kernels were effectively allowed to run on, summed over the GPUs"},
    {"shared_cus", Unit::kNumber, kAllocationScopes,
     "Physical CUs that the effective masks of two pods have in common, summed over the GPUs"},
    {"delivered", Unit::kPercent, kScopePod | kScopeContainer | kScopeGpu | kScopeNode,
     "100 x gpu_time_s / the allocated GPU time, which is gpucores x the allocation's duration"},
    {"healthy", Unit::kBoolean, kScopeGpu | kScopeInstant,
     "Whether new pods can be scheduled on the GPU"},
}};
static_assert(kMetrics.size() == static_cast<size_t>(Metric::kHealthy) + 1 &&
                  kMetrics.back().name == "healthy",
              "kMetrics needs one row for each Metric");

constexpr const MetricInfo& GetInfo(Metric metric) { return kMetrics[static_cast<size_t>(metric)]; }

// A number is in the metric's unit: bytes, seconds or percent.
using Value = std::variant<double, bool, std::string, std::vector<std::string>>;

struct Bounds {
  std::optional<double> min;
  std::optional<double> max;
};

// Selects a pod, one of its containers, or one process of that container, by Scenario indices.
struct PodAddress {
  int pod = 0;
  std::optional<int> container;
  std::optional<int> process;  // only with `container`

  bool Matches(int pod_index, int container_index, int process_index) const {
    return pod == pod_index && container.value_or(container_index) == container_index &&
           process.value_or(process_index) == process_index;
  }
};

// One check on one subject. The loader expands a glob to one Expectation per match.
struct Expectation {
  Location location;
  std::string subject;  // for the check's name: "trainer", "server/worker", "n0-gpu1"
  std::optional<PodAddress> pod;
  std::optional<std::string> gpu;  // a device id
  std::optional<int> node;         // in Scenario::nodes
  Metric metric = Metric::kPhase;
  std::optional<int> sequence;  // in Scenario::sequences

  std::optional<Instant> at;
  std::optional<Instant> from;
  std::optional<Instant> to;
  std::optional<Duration> window;  // must hold in every window of this length within [from, to]

  Bounds bounds;
  std::optional<Value> equals;
  std::optional<std::string> contains;  // a substring of a string, or an element of a list
  std::optional<Bounds> hardware;       // replaces `bounds` and `equals` on that backend
};

}  // namespace quotarig::scenario
