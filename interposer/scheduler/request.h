// The scheduler's input and output types.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/cu_mask.h"
#include "interposer/scheduler/geometry.h"

namespace quotarig::scheduler {

// A GPU as the device plugin registers it.
struct Device {
  std::string id;
  std::string type;  // the scheduler sees only types that contain "amd", in any case
  int index = 0;     // breaks ties under some policies; may differ from its index in Node::devices
  int slots = 0;     // how many containers may share it
  Bytes memory;      // whole MiB
  Geometry geometry;
  int numa = 0;
  bool healthy = true;
  uint64_t xgmi_peers = 0;  // a bit for each index in Node::devices
};

struct Node {
  std::vector<Device> devices;  // in registration order, which breaks ties
  double overcommit = 1;        // multiplies the allocatable slots, memory and CUs; >= 1
};

enum class CuPolicy : uint8_t {
  kLowestFree,  // HAMi's
  kBalanced,    // see BalancedMaskPolicy
};

struct Policies {
  // For pods that do not choose their own by annotation.
  std::string node = "binpack";
  std::string gpu = "spread";

  CuPolicy cu = CuPolicy::kLowestFree;
  // As in HAMi's first proposal: gpucores is a number of CUs, and a container has the same ones on
  // each of its GPUs.
  bool counts_cus = false;
};

struct ContainerRequest {
  // An init container runs beside only the non-init containers that precede it: native sidecars.
  bool init = false;
  int gpus = 0;                       // amd.com/gpu; without it the other limits are ignored
  std::optional<int> memory_mib;      // amd.com/gpumem; unset or 0 is the whole GPU
  std::optional<int> cores;           // amd.com/gpucores; unset is the whole GPU
  std::optional<int> memory_percent;  // amd.com/gpumem-percentage, if memory_mib is unset or 0
  bool privileged = false;

  auto operator<=>(const ContainerRequest&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct PodRequest {
  std::vector<ContainerRequest> containers;
  std::map<std::string, std::string> annotations;
  std::optional<int> node;  // nodeName, as an index
  bool is_pinned = false;   // `node` is a required node affinity, not a nodeName

  auto operator<=>(const PodRequest&) const = default;  // NOLINT(modernize-use-nullptr)
};

// One container's part of one GPU.
struct Slice {
  int device = 0;  // an index into Node::devices
  Bytes memory;    // whole MiB
  int cus = 0;
  CuMask mask;
};

// Parallel to PodRequest::containers. Each container's GPUs are in allocation order.
using Slices = std::vector<std::vector<Slice>>;

enum class AllocationId : uint64_t {};

struct Placement {
  AllocationId id{};
  int node = 0;
  Slices containers;
};

}  // namespace quotarig::scheduler
