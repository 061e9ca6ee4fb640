// The model of a loaded scenario. Includes, replicas and the matrix are expanded, defaults are
// applied, and every reference is resolved to a valid index.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/cu_mask.h"
#include "base/time.h"
#include "harness/scenario/model/event.h"
#include "harness/scenario/model/expectation.h"
#include "harness/scenario/model/kernel.h"
#include "harness/scenario/model/location.h"
#include "harness/scenario/model/node.h"
#include "harness/scenario/model/process.h"
#include "harness/scenario/model/step.h"

namespace quotarig::scenario {

// How gpucores is enforced.
enum class ComputeMode : uint8_t { kMask, kTime, kNone };
inline constexpr const char* kComputeModeNames[] = {"mask", "time", "none"};

struct Sequence {
  std::string name;
  Steps steps;
};

struct BarrierSpec {
  std::string name;
  int party_count = 0;
};

// The amd.com/* limits; unset where omitted.
struct Limits {
  int gpus = 0;
  std::optional<int> memory_mib;
  std::optional<int> cores;  // percent, unless Cluster::counts_cus
  std::optional<int> memory_percent;
};

// The memory and CUs of one GPU that are assigned to a container.
struct DeviceAssignment {
  int gpu = 0;  // index into Node::gpus of the pod's node
  int memory_mib = 0;
  int cus = 0;
  CuMask cu_mask;  // empty if it gets no mask
};

struct Container {
  Location location;
  std::string name;
  bool init = false;  // init containers come first, and run one after another
  Limits limits;
  StringMap env;  // the pod's variables, overridden by the container's
  std::vector<Process> processes;
  bool privileged = false;
  std::vector<DeviceAssignment> assignments;  // set if Pod::is_bound
  // Listed and started among the init containers, but runs until the app containers have exited.
  // `init` is false, because its allocation lasts as long as theirs.
  bool sidecar = false;
};

// One entry of a ResourceQuota's `hard`.
struct QuotaLimit {
  enum class Resource : uint8_t {
    kPods,
    kGpus,
    kRequestedMemory,  // the containers' limits as written, which is how Kubernetes counts
    kRequestedMemoryPercent,
    kRequestedCores,
    kAllocatedMemory,  // summed over GPUs, which is how HAMi counts
    kAllocatedCores,
  };

  int id = 0;  // equal for all the pods that count against this entry
  Resource resource = Resource::kPods;
  int64_t limit = 0;
};

struct Pod {
  Location location;
  std::string name;
  Instant start{};
  std::optional<Instant> stop;
  ComputeMode compute = ComputeMode::kMask;
  StringMap annotations;
  std::optional<CuMask> cus;  // overrides the CU mask on each of its GPUs, without validation
  std::vector<Container> containers;
  SmiAccess smi = SmiAccess::kWorking;
  std::optional<int> node;    // its nodeName, as an index into Scenario::nodes
  bool is_bound = false;      // HAMi's annotations list its devices, so the allocator is skipped
  bool is_pinned = false;     // a DaemonSet or the scheduler chose `node`, so admission allows it
  bool is_scheduled = false;  // it already runs in a cluster, so no quota delays it
  std::vector<QuotaLimit> quota_limits;  // of its namespace

  // Returns the name used in addresses and messages: "pod/container" if the pod has several
  // containers, otherwise "pod".
  std::string GetContainerName(int container) const {
    return containers.size() > 1 ? name + "/" + containers[container].name : name;
  }
};

struct Cluster {
  std::string node_policy = "binpack";
  std::string gpu_policy = "spread";
  std::string cu_policy = "hami";
  bool counts_cus = false;  // gpucores is a number of CUs, enforced by ROC_GLOBAL_CU_MASK
  // A ResourceQuota on all pods together.
  std::optional<int> quota_memory_mib;
  std::optional<int> quota_cores;
  std::optional<Duration> sleep_overshoot;  // the mean, in virtual time
};

struct Scenario {
  std::string name;       // the file's stem; for a matrix cell, followed by "[a=1,b=2]"
  std::string file;       // as the user would type it
  std::string directory;  // absolute working directory of its commands
  std::string description;
  std::vector<std::string> tags;
  std::vector<std::pair<std::string, Value>> params;  // the values of its matrix cell

  std::optional<Duration> duration;
  Cluster cluster;
  std::vector<Node> nodes;
  std::vector<Kernel> kernels;
  std::vector<Sequence> sequences;  // never recursive, directly or indirectly
  std::vector<BarrierSpec> barriers;
  std::vector<Pod> pods;
  std::vector<Event> events;
  std::vector<Expectation> expectations;
  int step_count = 0;
};

}  // namespace quotarig::scenario
