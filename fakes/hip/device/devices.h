// The devices that HIP discovers through HSA.
#pragma once

#include <string>
#include <vector>

#include "abi/hip_memory.h"
#include "fakes/common/hsa_api.h"
#include "fakes/hip/core/environment.h"

namespace quotarig::fake_hip {

inline constexpr size_t kMaxDevices = 64;

// Immutable after discovery, with a stable address that is also valid in a forked child.
struct Device {
  int index = 0;
  hsa::Agent agent{};
  hsa::Pool coarse_pool{};
  hsa::Pool fine_pool{};
  size_t total_memory = 0;
  size_t shared_memory = 0;  // LDS bytes per multiprocessor
  std::string gfx;
  bool has_wgps = false;  // RDNA: a multiprocessor is a workgroup processor of two CUs
  uint32_t physical_multiprocessors = 0;
  uint32_t multiprocessors = 0;  // from HSA's cooperative compute unit count
  MaskWords global_mask;

  // Parsed from `gfx`: the major version in decimal, then one hexadecimal digit each for the minor
  // version and the stepping.
  int major = 0, minor = 0, stepping = 0;
};

struct Platform {
  std::vector<Device> devices;
  Device host;  // only the agent, pools and total_memory are set
  size_t queues_per_priority = 4;
};

// Initializes HSA on first use. The platform has no devices if that fails.
const Platform& GetPlatform();

// Returns null if there is no such device.
const Device* FindDevice(int index);
const Device* FindDevice(const hip::MemLocation& location);

// Returns the calling thread's current device. REQUIRES: the platform has a device.
const Device& GetCurrentDevice();
void SetCurrentDevice(const Device& device);

// Returns hipDeviceProp_t::multiProcessorCount, which ROC_GLOBAL_CU_MASK reduces.
int CountUsableMultiprocessors(const Device& device);

template <typename T>
T GetAgentInfo(hsa::Agent agent, hsa::AgentInfo attribute) {
  T value{};
  hsa_agent_get_info(agent, attribute, &value);
  return value;
}

std::string GetAgentString(hsa::Agent agent, hsa::AgentInfo attribute);

}  // namespace quotarig::fake_hip
