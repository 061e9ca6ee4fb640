// Attribute queries for agents and their caches.
#include <array>
#include <bit>

#include "fakes/channel/identity.h"
#include "fakes/hsa/agent/isas.h"
#include "fakes/hsa/core/environment.h"
#include "fakes/hsa/core/system.h"
#include "fakes/hsa/memory/images.h"

namespace quotarig::fake_hsa {
namespace {

using hsa::AgentInfo;

constexpr size_t kNameSize = 64;

// The CPU is synthetic, so that results are the same on every host.
constexpr std::string_view kCpuName = "AMD EPYC Processor";
constexpr uint32_t kCpuCores = 64;
constexpr uint32_t kCpuMegahertz = 2400;

constinit std::atomic<hsa::Coherency> coherencies[channel::kMaxGpus] = {};

// The driver's AMDGPU_FAMILY_* numbers.
uint32_t GetAsicFamily(const Agent& agent) {
  if (agent.gfx >= 0x1200) return 152;
  if (agent.gfx >= 0x1100) return 145;
  return agent.gfx >= 0x1000 ? 143 : 141;
}

std::array<uint32_t, 4> GetCacheSizes(const Agent& agent) {
  std::array<uint32_t, 4> sizes{};
  for (const Cache& cache : agent.caches) {
    sizes[cache.level - 1] = static_cast<uint32_t>(cache.size.count());
  }
  return sizes;
}

Status WriteCacheInfo(const Agent& agent, const Cache& cache, hsa::CacheInfo attribute,
                      void* value) {
  const std::string name =
      std::string(agent.is_gpu() ? agent.gpu.gfx : kCpuName) + " L" + std::to_string(cache.level);
  switch (attribute) {
    case hsa::CacheInfo::kNameLength:
      return WriteValue<uint32_t>(value, static_cast<uint32_t>(name.size()));
    case hsa::CacheInfo::kName:
      return WriteString(value, name, name.size() + 1);
    case hsa::CacheInfo::kLevel:
      return WriteValue<uint8_t>(value, cache.level);
    case hsa::CacheInfo::kSize:
      return WriteValue<uint32_t>(value, static_cast<uint32_t>(cache.size.count()));
  }
  return ReportUnknownAttribute("hsa_cache_get_info", static_cast<uint32_t>(attribute));
}

// Returns the uint32_t attributes that are 0 for a CPU agent, or nullopt for any other `attribute`.
std::optional<uint32_t> GetGpuUint32Attribute(const Agent& agent, AgentInfo attribute) {
  const channel::GpuDescription& gpu = agent.gpu;
  switch (attribute) {
    using enum AgentInfo;
    case kFeature:
      return hsa::kKernelDispatchFeature;
    case kWavefrontSize:
      return gpu.wave_size;
    case kWorkgroupMaxSize:
      return kMaxWorkgroup;
    case kGridMaxSize:
      return UINT32_MAX;
    case kFbarrierMaxSize:
      return kMaxBarriers;
    case kQueuesMax:
      return 128;
    case kQueueMinSize:
      return kMinQueueSize;
    case kQueueMaxSize:
      return kMaxQueueSize;
    case kChipId:
      return gpu.pci_device_id;
    case kCooperativeComputeUnitCount:
      return agent.cooperative_cu_count;
    case kMaxAddressWatchPoints:
      return 4;
    case kBdfid:
      return channel::GetLocationId(gpu);
    case kDomain:
      return gpu.pci.domain;
    case kDriverUid:
      return gpu.kfd_gpu_id;
    case kAsicFamilyId:
      return GetAsicFamily(agent);
    case kMemoryWidth:
      return gpu.memory_bus_bits;
    case kMemoryMaxFrequency:
      return gpu.memory_clock_mhz;
    case kMaxWavesPerCu:
      return gpu.waves_per_cu;
    case kNumSimdsPerCu:
      return gpu.simds_per_cu;
    case kNumShaderEngines:
      return gpu.shader_engine_count;
    case kNumShaderArraysPerSe:
      return gpu.arrays_per_engine;
    case kNumSdmaEng:
      return gpu.copy_engines;
    case kNumSdmaXgmiEng:
      return std::popcount(gpu.xgmi_peer_mask);
    case kNumXcc:
      return gpu.xcd_count;
    case kQueueType:  // multi-producer
    case kAsicRevision:
    case kUcodeVersion:
    case kSdmaUcodeVersion:
    case kIommuSupport:
      return 0;
    default:
      return std::nullopt;
  }
}

Status WriteGpuInfo(const Agent& agent, AgentInfo attribute, void* value) {
  const bool gpu = agent.is_gpu();
  if (const std::optional<uint32_t> number = GetGpuUint32Attribute(agent, attribute)) {
    return WriteValue<uint32_t>(value, gpu ? *number : 0);
  }
  switch (attribute) {
    using enum AgentInfo;
    case kWorkgroupMaxDim:
      return WriteValue<std::array<uint16_t, 3>>(
          value, gpu ? kMaxWorkgroupShape : std::array<uint16_t, 3>{});
    case kGridMaxDim:
      return WriteValue<std::array<uint32_t, 3>>(value,
                                                 gpu ? kMaxGridShape : std::array<uint32_t, 3>{});
    case kFastF16Operation:
      return WriteValue<bool>(value, gpu);
    case kIsa:
      return WriteValue<hsa::Isa>(value, gpu ? GetIsa(agent) : hsa::Isa{});
    case kMemoryAvail: {
      const std::optional<uint32_t> index = agent.device_index();
      if (!index) return Status::kInvalidArgument;
      const Bytes available =
          SendRequest({.kind = channel::RequestKind::kGetFreeMemory, .gpu = *index}).size;
      if (agent.has_fault()) return Status::kInvalidArgument;  // as when ROCr's ioctl fails
      return WriteValue<uint64_t>(value, available.count() / 1024 * 1024);
    }
    default:
      break;
  }
  if (WriteImageLimit(agent, attribute, value)) return Status::kSuccess;
  return ReportUnknownAttribute("hsa_agent_get_info", static_cast<uint32_t>(attribute));
}

}  // namespace

extern "C" {

Status hsa_iterate_agents(hsa::Visitor<hsa::Agent> visit, void* data) {
  QUOTARIG_ENTER();
  return VisitEach(GetAgents(), visit, data);
}

Status hsa_agent_get_info(hsa::Agent handle, AgentInfo attribute, void* value) {
  QUOTARIG_ENTER();
  const Agent* agent = FindAgent(handle.handle);
  if (agent == nullptr) return Status::kInvalidAgent;
  if (value == nullptr) return Status::kInvalidArgument;
  const bool gpu = agent->is_gpu();
  switch (attribute) {
    using enum AgentInfo;
    case kName:
      return WriteString(value, gpu ? agent->gpu.gfx : kCpuName, kNameSize);
    case kProductName:
      return WriteString(value, gpu ? agent->gpu.product : kCpuName, kNameSize);
    case kVendorName:
      return WriteString(value, gpu ? "AMD" : "CPU", kNameSize);
    case kUuid: {
      const std::string uuid = gpu ? FormatUuid(agent->gpu.unique_id) : "CPU-XX";
      return WriteString(value, uuid, uuid.size() + 1);
    }
    case kDevice:
      return WriteValue<hsa::DeviceType>(value, agent->type);
    case kProfile:
      return WriteValue<hsa::Profile>(value, gpu ? hsa::Profile::kBase : hsa::Profile::kFull);
    case kNode:
    case kDriverNodeId:
      return WriteValue<uint32_t>(value, agent->node);
    case kComputeUnitCount:
      return WriteValue<uint32_t>(value, gpu ? agent->gpu.cu_count : kCpuCores);
    case kMaxClockFrequency:
      return WriteValue<uint32_t>(value, gpu ? agent->gpu.clock_mhz : kCpuMegahertz);
    case kMachineModel:
      return WriteValue<uint32_t>(value, 1);  // large
    case kDefaultFloatRoundingMode:
    case kBaseProfileDefaultFloatRoundingModes:
      return WriteValue<hsa::RoundingMode>(value, hsa::RoundingMode::kNear);
    case kCacheSize:
      return WriteValue<std::array<uint32_t, 4>>(value, GetCacheSizes(*agent));
    case kCachelineSize:
      return WriteValue<uint32_t>(value, agent->gfx >= 0x90a ? 128 : 64);
    case kExtensions:
      return WriteValue<ExtensionBits>(value, gpu ? GetExtensionBits() : ExtensionBits{});
    case kVersionMajor:
    case kVersionMinor:
      return WriteValue<uint16_t>(value, 1);
    case kHdpFlush:
      return WriteValue<std::array<void*, 2>>(value, {});
    case kCooperativeQueues:
      return WriteValue<bool>(value, gpu);
    case kSvmDirectHostAccess:
      return WriteValue<bool>(value, !gpu || agent->gpu.is_apu != 0);
    case kTimestampFrequency:
      return WriteValue<uint64_t>(value, kTicksPerSecond);
    case kNearestCpu:
      return WriteValue<hsa::Agent>(value, GetNearestCpu(*agent).handle());
    case kMemoryProperties:  // AMD's APU flag (1) is a bit index
      return WriteValue<uint64_t>(value, agent->gpu.is_apu != 0 ? 1 << 1 : 0);
    case kAqlExtensions:
      return WriteValue<uint64_t>(value, 0);
    default:
      return WriteGpuInfo(*agent, attribute, value);
  }
}

Status hsa_agent_iterate_caches(hsa::Agent handle, hsa::Visitor<hsa::Cache> visit, void* data) {
  QUOTARIG_ENTER();
  const Agent* agent = FindAgent(handle.handle);
  return agent == nullptr ? Status::kInvalidAgent : VisitEach(agent->caches, visit, data);
}

Status hsa_cache_get_info(hsa::Cache handle, hsa::CacheInfo attribute, void* value) {
  QUOTARIG_ENTER();
  if (value == nullptr) return Status::kInvalidArgument;
  for (const Agent& agent : GetAgents()) {
    for (const Cache& cache : agent.caches) {
      if (ToAddress(&cache) == handle.handle) return WriteCacheInfo(agent, cache, attribute, value);
    }
  }
  return Status::kInvalidCache;
}

// All simulated memory is coherent, so `type` is only stored.
Status hsa_amd_coherency_set_type(hsa::Agent handle, hsa::Coherency type) {
  QUOTARIG_ENTER();
  const Agent* gpu = FindGpu(handle.handle);
  if (gpu == nullptr) return Status::kInvalidAgent;
  if (type > hsa::Coherency::kNoncoherent) return Status::kInvalidArgument;
  coherencies[gpu->gpu.node_index] = type;
  return Status::kSuccess;
}

Status hsa_amd_coherency_get_type(hsa::Agent handle, hsa::Coherency* type) {
  QUOTARIG_ENTER();
  const Agent* gpu = FindGpu(handle.handle);
  if (gpu == nullptr) return Status::kInvalidAgent;
  if (type == nullptr) return Status::kInvalidArgument;
  *type = coherencies[gpu->gpu.node_index];
  return Status::kSuccess;
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
