#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/gpu_types.h"
#include "harness/scenario/model/location.h"
#include "harness/scenario/model/process.h"

namespace quotarig::sim {
struct DeviceProfile;
}

namespace quotarig::scenario {

// A GPU, or a partition of one, as the device plugin registers it.
struct Gpu {
  std::string id;
  std::string model;  // the name of `profile`; empty if that is a fallback for an unknown `type`
  std::string type;
  int index = 0;
  int slots = 0;
  int memory_mib = 0;
  int cus = 0;
  int numa = 0;
  bool healthy = true;
  int cus_per_wgp = 1;
  PciAddress pci;
  uint64_t xgmi_peers = 0;  // bit i is set if linked to Node::gpus[i]
  int hip_rank = 0;         // HIP sorts a node's GPUs by this, then by index in Node::gpus
  std::shared_ptr<const sim::DeviceProfile> profile;
  bool larger_engines_come_first = true;  // as in scheduler::Geometry; a real GPU may differ
};

struct Node {
  Location location;
  std::string name;
  std::vector<Gpu> gpus;
  double overcommit = 1;  // allocations may total this multiple of each GPU's capacity
  std::vector<Process> daemons;
  RocmVersion rocm;  // 0.0 if not given
};

// Identifies the GPU Scenario::nodes[node].gpus[gpu].
struct GpuId {
  int node = 0;
  int gpu = 0;
  auto operator<=>(const GpuId&) const = default;  // NOLINT(modernize-use-nullptr)
};

}  // namespace quotarig::scenario
