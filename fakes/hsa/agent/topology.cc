#include "fakes/hsa/agent/topology.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "fakes/common/text.h"
#include "fakes/hsa/core/environment.h"

namespace quotarig::fake_hsa {
namespace {

// Fixed, so that results are the same on every host.
constexpr Bytes kHostMemory = GiB(2048);

constinit std::atomic<const std::vector<Agent>*> discovered_agents = nullptr;

std::optional<std::vector<uint32_t>> ListVisibleGpus(const channel::SharedState& state) {
  std::vector<uint64_t> ids(state.gpu_count);
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = state.gpus[i].unique_id;
  if (const auto text = fakes::GetEnvironmentVariable("ROCR_VISIBLE_DEVICES")) {
    return ParseVisibleDevices(*text, ids);
  }
  std::vector<uint32_t> all(ids.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

void ReadCuMasks(std::span<Agent> gpus) {
  const auto text = fakes::GetEnvironmentVariable("HSA_CU_MASK");
  const auto gpu_count = static_cast<uint32_t>(gpus.size());
  if (!text || gpu_count == 0) return;
  uint32_t max_cu_count = 0;
  for (const Agent& agent : gpus) max_cu_count = std::max(max_cu_count, agent.gpu.cu_count);
  const CuMaskSetting setting = ParseCuMaskSetting(*text, gpu_count, max_cu_count);
  if (!setting.ignored.empty()) {
    ReportWarning("HSA_CU_MASK is malformed, so ROCm ignores this part of it: " + setting.ignored);
  }
  const bool skipped = fakes::GetEnvironmentVariable("HSA_CU_MASK_SKIP_INIT") == "1";
  for (const auto& [gpu, mask] : setting.masks) {
    if (gpu == gpu_count) {
      ReportWarning("HSA_CU_MASK names GPU " + std::to_string(gpu) +
                    ", which is not visible to the process");
      continue;
    }
    if (skipped) ReportWarning("HSA_CU_MASK_SKIP_INIT is 1, so new queues ignore HSA_CU_MASK");
    gpus[gpu].allowed_cus = mask;
    gpus[gpu].masks_new_queues = !skipped;
  }
}

uint32_t GetCooperativeCuCount(const Agent& agent) {
  const uint32_t cus = agent.gpu.cu_count;
  if (fakes::GetEnvironmentVariable("HSA_COOP_CU_COUNT") != "1") return cus;
  if (agent.allowed_cus) {
    ReportWarning(
        "with HSA_COOP_CU_COUNT=1 and HSA_CU_MASK, ROCm tells HIP that the GPU has no CUs");
    return 0;
  }
  return agent.gfx == 0x90a && cus >= 8 ? cus / 8 * 8 - 8 : cus;
}

void AddGlobalPools(Agent& agent, Bytes size, std::initializer_list<uint32_t> pool_flags) {
  for (uint32_t flags : pool_flags) {
    if (flags == hsa::kExtendedScopeFlag && GetRocmVersion().major < 6) continue;
    agent.pools.push_back({&agent, hsa::Segment::kGlobal, flags, size});
  }
}

void InitializeCpuAgent(Agent& cpu, uint32_t numa) {
  cpu.node = cpu.numa_node = numa;
  cpu.caches = {{1, KiB(32)}};
  AddGlobalPools(
      cpu, kHostMemory,
      {hsa::kFineGrainedFlag, hsa::kFineGrainedFlag | hsa::kKernargFlag, hsa::kCoarseGrainedFlag});
}

void InitializeGpuAgent(Agent& agent, const channel::GpuDescription& gpu) {
  agent.type = hsa::DeviceType::kGpu;
  agent.gpu = gpu;
  agent.numa_node = gpu.numa_node;
  agent.gfx = static_cast<uint32_t>(std::strtoul(gpu.gfx + std::strlen("gfx"), nullptr, 16));
  agent.caches = {{1, gpu.l1_cache}, {2, gpu.l2_cache}};
  if (gpu.l3_cache != Bytes()) agent.caches.push_back({3, gpu.l3_cache});
  AddGlobalPools(agent, gpu.vram,
                 {hsa::kCoarseGrainedFlag, hsa::kExtendedScopeFlag, hsa::kFineGrainedFlag});
  agent.pools.push_back({&agent, hsa::Segment::kGroup, 0, KiB(agent.gfx == 0x950 ? 160 : 64)});
}

}  // namespace

std::optional<uint32_t> Agent::device_index() const {
  const channel::SharedState* state = is_gpu() ? channel::Attach() : nullptr;
  for (uint32_t index = 0; state != nullptr && index < state->gpu_count; ++index) {
    if (state->gpus[index].node_index == gpu.node_index) return index;
  }
  return std::nullopt;
}

GpuFault Agent::fault() const {
  if (!is_gpu()) return GpuFault::kNone;
  const std::optional<uint32_t> index = device_index();
  return index ? GetSharedState().faults[*index].load() : GpuFault::kLost;
}

bool DiscoverAgents(const channel::SharedState& state) {
  const std::optional<std::vector<uint32_t>> visible = ListVisibleGpus(state);
  if (!visible) {
    ReportWarning("ROCR_VISIBLE_DEVICES has an empty entry, so hsa_init fails");
    return false;
  }
  const uint32_t cpu_count = state.node.numa_node_count;
  auto& agents = *new std::vector<Agent>(cpu_count + visible->size());
  for (uint32_t numa = 0; numa < cpu_count; ++numa) InitializeCpuAgent(agents[numa], numa);
  const std::span gpus = std::span(agents).subspan(cpu_count);
  for (size_t i = 0; i < gpus.size(); ++i) {
    gpus[i].node = cpu_count + (*visible)[i];
    InitializeGpuAgent(gpus[i], state.gpus[(*visible)[i]]);
  }
  ReadCuMasks(gpus);
  for (Agent& gpu : gpus) gpu.cooperative_cu_count = GetCooperativeCuCount(gpu);
  discovered_agents = &agents;
  return true;
}

const std::vector<Agent>& GetAgents() {
  return discovered_agents == nullptr ? fakes::GetForkInherited<std::vector<Agent>>()
                                      : *discovered_agents;
}

const Agent* FindAgent(uint64_t handle) {
  for (const Agent& agent : GetAgents()) {
    if (ToAddress(&agent) == handle) return &agent;
  }
  return nullptr;
}

const Agent* FindGpu(uint64_t handle) {
  const Agent* agent = FindAgent(handle);
  return agent != nullptr && agent->is_gpu() ? agent : nullptr;
}

const Pool* FindPool(uint64_t handle) {
  for (const Agent& agent : GetAgents()) {
    for (const Pool& pool : agent.pools) {
      if (ToAddress(&pool) == handle) return &pool;
    }
  }
  return nullptr;
}

const Agent& GetNearestCpu(const Agent& agent) { return GetAgents()[agent.numa_node]; }

}  // namespace quotarig::fake_hsa
