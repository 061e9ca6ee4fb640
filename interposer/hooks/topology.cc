#include "interposer/hooks/topology.h"

#include <algorithm>
#include <string_view>

namespace quotarig::hooks {
namespace {

using hsa::Status;

// Calls `visit` on each item of an HSA iterator while it returns true. False if either fails.
template <typename Item, typename Visit, typename Iterate, typename... Owner>
bool ForEach(Visit visit, Iterate* iterate, Owner... owner) {
  const hsa::Visitor<Item> trampoline = [](Item item, void* context) {
    return (*static_cast<Visit*>(context))(item) ? Status::kSuccess : Status::kError;
  };
  return iterate != nullptr && iterate(owner..., trampoline, &visit) == Status::kSuccess;
}

template <typename Visit>
bool ForEachAgent(const HsaFunctions& runtime, hsa::DeviceType device_type, Visit visit) {
  const auto filter = [&](hsa::Agent agent) {
    hsa::DeviceType type{};
    return runtime.hsa_agent_get_info(agent, hsa::AgentInfo::kDevice, &type) == Status::kSuccess &&
           (type != device_type || visit(agent));
  };
  return ForEach<hsa::Agent>(filter, runtime.hsa_iterate_agents);
}

// Returns `default_value` if this version of the runtime lacks `attribute`.
uint32_t GetAgentAttribute(const HsaFunctions& runtime, hsa::Agent agent, hsa::AgentInfo attribute,
                           uint32_t default_value = 0) {
  uint32_t value = 0;
  return runtime.hsa_agent_get_info(agent, attribute, &value) == Status::kSuccess ? value
                                                                                  : default_value;
}

Gpu QueryGpu(const HsaFunctions& runtime, hsa::Agent agent) {
  using enum hsa::AgentInfo;
  char name[65] = {};
  runtime.hsa_agent_get_info(agent, kName, name);
  return {.agent = agent,
          .pci_address = MakePciAddress(GetAgentAttribute(runtime, agent, kDomain),
                                        GetAgentAttribute(runtime, agent, kBdfid)),
          .cu_count = static_cast<int>(std::min<uint32_t>(
              GetAgentAttribute(runtime, agent, kComputeUnitCount), CuMask::kCapacity)),
          .xcd_count = static_cast<int>(GetAgentAttribute(runtime, agent, kNumXcc, 1)),
          // gfx10 and later, whose names have a two-digit generation.
          .has_cu_pairs = std::string_view(name).size() >= sizeof("gfx1030") - 1};
}

}  // namespace

bool Topology::Discover(const HsaFunctions& runtime) {
  using enum hsa::DeviceType;
  gpu_count_ = 0;
  pools_.Clear();
  regions_.Clear();
  return ForEachAgent(runtime, kGpu, [&](hsa::Agent gpu) { return AddGpu(runtime, gpu); }) &&
         ForEachAgent(runtime, kCpu,
                      [&](hsa::Agent host) { return RemoveHostRegions(runtime, host); });
}

bool Topology::AddGpu(const HsaFunctions& runtime, hsa::Agent agent) {
  if (gpu_count_ == gpus_.size()) return false;
  uuids_[gpu_count_] = {};
  runtime.hsa_agent_get_info(agent, hsa::AgentInfo::kUuid, uuids_[gpu_count_].data());
  const Gpu* gpu = &(gpus_[gpu_count_++] = QueryGpu(runtime, agent));

  const auto add_pool = [&](hsa::Pool pool) {
    hsa::Segment segment = hsa::Segment::kGlobal;
    runtime.hsa_amd_memory_pool_get_info(pool, hsa::PoolInfo::kSegment, &segment);
    return segment != hsa::Segment::kGlobal || pools_.Add(pool.handle, gpu);
  };
  const auto add_region = [&](hsa::Region region) {
    hsa::Segment segment = hsa::Segment::kGlobal;
    runtime.hsa_region_get_info(region, hsa::RegionInfo::kSegment, &segment);
    return segment != hsa::Segment::kGlobal || regions_.Add(region.handle, gpu);
  };
  return ForEach<hsa::Pool>(add_pool, runtime.hsa_amd_agent_iterate_memory_pools, agent) &&
         ForEach<hsa::Region>(add_region, runtime.hsa_agent_iterate_regions, agent);
}

// A GPU agent lists only its own pools, but every region that it can access.
bool Topology::RemoveHostRegions(const HsaFunctions& runtime, hsa::Agent host) {
  const auto remove = [&](hsa::Region region) {
    regions_.Remove(region.handle);
    return true;
  };
  return ForEach<hsa::Region>(remove, runtime.hsa_agent_iterate_regions, host);
}

const Gpu* Topology::FindGpu(hsa::Agent agent) const {
  for (const Gpu& gpu : std::span(gpus_.data(), gpu_count_)) {
    if (gpu.agent == agent) return &gpu;
  }
  return nullptr;
}

bool Topology::HandleToGpuMap::Add(uint64_t handle, const Gpu* gpu) {
  if (FindGpu(handle) != nullptr) return true;
  if (count_ == entries_.size()) return false;
  entries_[count_++] = {handle, gpu};
  return true;
}

void Topology::HandleToGpuMap::Remove(uint64_t handle) {
  for (Entry& entry : std::span(entries_.data(), count_)) {
    if (entry.handle != handle) continue;
    entry = entries_[--count_];
    return;
  }
}

}  // namespace quotarig::hooks
