#include "fakes/hip/device/devices.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "fakes/common/mutex.h"
#include "fakes/hip/core/api.h"

namespace quotarig::fake_hip {
namespace {

constinit thread_local int current_device = 0;

template <typename T>
T GetPoolInfo(hsa::Pool pool, hsa::PoolInfo attribute) {
  T value{};
  hsa_amd_memory_pool_get_info(pool, attribute, &value);
  return value;
}

hsa::Status AddPool(hsa::Pool pool, void* data) {
  Device& device = *static_cast<Device*>(data);
  const auto segment = GetPoolInfo<hsa::Segment>(pool, hsa::PoolInfo::kSegment);
  if (segment == hsa::Segment::kGroup) {
    device.shared_memory = GetPoolInfo<size_t>(pool, hsa::PoolInfo::kSize);
  } else if (segment == hsa::Segment::kGlobal) {
    const auto flags = GetPoolInfo<uint32_t>(pool, hsa::PoolInfo::kGlobalFlags);
    if (flags == hsa::kFineGrainedFlag) device.fine_pool = pool;
    if (flags == hsa::kCoarseGrainedFlag) {
      device.coarse_pool = pool;
      device.total_memory = GetPoolInfo<size_t>(pool, hsa::PoolInfo::kSize);
    }
  }
  return hsa::Status::kSuccess;
}

hsa::Status AddAgent(hsa::Agent agent, void* data) {
  Platform& platform = *static_cast<Platform*>(data);
  const bool gpu =
      GetAgentInfo<hsa::DeviceType>(agent, hsa::AgentInfo::kDevice) == hsa::DeviceType::kGpu;
  if (!gpu && platform.host.agent.handle != 0) return hsa::Status::kSuccess;  // a later NUMA node
  Device& device = gpu ? platform.devices.emplace_back() : platform.host;
  device.agent = agent;
  hsa_amd_agent_iterate_memory_pools(agent, AddPool, &device);
  return hsa::Status::kSuccess;
}

std::vector<Device> FilterVisibleDevices(const std::vector<Device>& all, std::string_view text) {
  if (text.empty()) return all;
  std::vector<std::string> uuids(all.size());
  for (size_t i = 0; i < all.size(); ++i)
    uuids[i] = GetAgentString(all[i].agent, hsa::AgentInfo::kUuid);
  std::vector<Device> visible;
  for (size_t index : ParseVisibleDevices(text, uuids)) visible.push_back(all[index]);
  return visible;
}

void ReadComputeProperties(Device& device) {
  device.gfx = GetAgentString(device.agent, hsa::AgentInfo::kName);
  const auto digits = static_cast<int>(std::strtol(&device.gfx[3], nullptr, 16));
  device.major = (digits >> 12) * 10 + (digits >> 8 & 0xf);
  device.minor = digits >> 4 & 0xf;
  device.stepping = digits & 0xf;
  device.has_wgps = GetAgentInfo<uint32_t>(device.agent, hsa::AgentInfo::kWavefrontSize) == 32;
  const auto count = [&](hsa::AgentInfo cus) {
    return GetAgentInfo<uint32_t>(device.agent, cus) / (device.has_wgps ? 2 : 1);
  };
  device.physical_multiprocessors = count(hsa::AgentInfo::kComputeUnitCount);
  device.multiprocessors = count(hsa::AgentInfo::kCooperativeComputeUnitCount);
}

void ReadGlobalMask(Device& device, std::string_view text) {
  if (text.empty()) return;
  device.global_mask = ParseGlobalMask(text, device.multiprocessors);
  const auto warn = [&](const std::string& problem) {
    quotarig_report_warning(("ROC_GLOBAL_CU_MASK " + problem + ": " + std::string(text)).c_str());
  };
  if (device.global_mask.empty()) {
    warn("is malformed or zero, so ROCm ignores it");
  } else if (CountBits(device.global_mask) == device.multiprocessors) {
    device.global_mask.clear();
    warn("selects every CU, so ROCm ignores it");
  } else if (!IsMaskFullyParsed(text, device.multiprocessors)) {
    warn("has characters that ROCm ignores");
  }
}

const Platform* DiscoverPlatform() {
  auto* platform = new Platform;
  const EnvironmentFlags flags = ReadEnvironmentFlags(environ);
  if (hsa_init() != hsa::Status::kSuccess) return platform;
  fakes::is_serialized = quotarig_threads_take_turns();
  if (IsRocmAtLeast(7)) {
    // ROCm 7 survives a GPU fault. Without a handler, HSA would abort the process.
    hsa_amd_register_system_event_handler(
        [](const hsa::SystemEvent*, void*) { return hsa::Status::kSuccess; }, nullptr);
  }
  hsa_iterate_agents(AddAgent, platform);
  platform->devices = FilterVisibleDevices(platform->devices, flags.visible_devices);
  int index = 0;
  for (Device& device : platform->devices) {
    device.index = index++;
    ReadComputeProperties(device);
    ReadGlobalMask(device, flags.global_cu_mask);
  }
  if (flags.max_hardware_queues) {
    platform->queues_per_priority = std::max(*flags.max_hardware_queues, 1U);
  }
  return platform;
}

// Not a function-local static: a child forked during its initialization would deadlock on the
// guard.
constinit std::atomic<const Platform*> platform_instance = nullptr;

[[gnu::noinline, gnu::cold]] void InitializePlatformOnce() {
  struct InitializationState {
    std::mutex mutex;
  };
  const std::lock_guard lock(fakes::GetPerProcess<InitializationState>().mutex);
  if (platform_instance == nullptr) platform_instance = DiscoverPlatform();
}

}  // namespace

const Platform& GetPlatform() {
  if (platform_instance == nullptr) InitializePlatformOnce();
  return *platform_instance;
}

const Device* FindDevice(int index) {
  const std::vector<Device>& devices = GetPlatform().devices;
  return static_cast<size_t>(index) < devices.size() ? &devices[index] : nullptr;
}

const Device* FindDevice(const hip::MemLocation& location) {
  return location.type == hip::kMemLocationDevice ? FindDevice(location.id) : nullptr;
}

const Device& GetCurrentDevice() { return GetPlatform().devices[current_device]; }

void SetCurrentDevice(const Device& device) { current_device = device.index; }

// On RDNA the mask already counts workgroup processors, but ROCm still halves the count.
int CountUsableMultiprocessors(const Device& device) {
  if (device.global_mask.empty()) return static_cast<int>(device.multiprocessors);
  return static_cast<int>(CountBits(device.global_mask) / (device.has_wgps ? 2 : 1));
}

int GetNodeVersion() {
  uint32_t major = 0;
  uint32_t minor = 0;
  quotarig_rocm_version(&major, &minor);
  if (major == 0) return GetSonameVersion();
  return static_cast<int>(major * 100 + minor) * 100'000;
}

std::string GetAgentString(hsa::Agent agent, hsa::AgentInfo attribute) {
  return GetAgentInfo<std::array<char, 65>>(agent, attribute).data();
}

}  // namespace quotarig::fake_hip
