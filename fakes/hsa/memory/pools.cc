// Attribute queries for memory pools and regions, which are the same objects.
#include "fakes/hsa/agent/topology.h"

namespace quotarig::fake_hsa {
namespace {

using hsa::PoolInfo;

Status WritePoolInfo(const Pool& pool, PoolInfo attribute, void* value) {
  if (value == nullptr) return Status::kInvalidArgument;
  const bool global = pool.segment == hsa::Segment::kGlobal;
  switch (attribute) {
    using enum PoolInfo;
    case kSegment:
      return WriteValue<hsa::Segment>(value, pool.segment);
    case kGlobalFlags:
      return WriteValue<uint32_t>(value, pool.flags);
    case kSize:
      return WriteValue<size_t>(value, pool.size.count());
    case kAllocMaxSize:
      return WriteValue<size_t>(value, global ? pool.size.count() : 0);
    case kRuntimeAllocAllowed:
      return WriteValue<bool>(value, global);
    case kRuntimeAllocGranule:
    case kRuntimeAllocRecGranule:
    case kRuntimeAllocAlignment:
      return WriteValue<size_t>(value, global ? kGranule : 0);
    case kAccessibleByAll:
      return WriteValue<bool>(value, !pool.owner->is_gpu());
    case kLocation:
      if (!global) return Status::kInvalidArgument;
      return WriteValue<uint32_t>(value, pool.owner->is_gpu() ? 1 : 0);
  }
  return ReportUnknownAttribute("hsa_amd_memory_pool_get_info", static_cast<uint32_t>(attribute));
}

hsa::PoolAccess GetPoolAccess(const Agent& agent, const Pool& pool) {
  if (pool.owner == &agent || !(agent.is_gpu() || pool.owner->is_gpu())) {
    return hsa::PoolAccess::kAllowedByDefault;
  }
  return pool.segment == hsa::Segment::kGlobal ? hsa::PoolAccess::kDisallowedByDefault
                                               : hsa::PoolAccess::kNeverAllowed;
}

// Returns MB/s.
uint32_t GetPcieBandwidth(const channel::GpuDescription& gpu) {
  return gpu.pcie_lanes * gpu.pcie_megatransfers / 8;
}

// ROCr reports every route as one hop, with KFD's link weight as its distance. REQUIRES: `from` and
// `to` are different agents.
hsa::LinkInfo GetLinkInfo(const Agent& from, const Agent& to) {
  constexpr uint32_t kSocketWeight = 32;
  hsa::LinkInfo info{.atomic_support_32bit = true, .atomic_support_64bit = true};
  const channel::GpuDescription& gpu = from.is_gpu() ? from.gpu : to.gpu;
  bool is_xgmi = gpu.is_apu != 0;
  if (from.is_gpu() && to.is_gpu()) {
    const channel::Link link = channel::GetLink(from.gpu, to.gpu);
    is_xgmi = link.is_xgmi;
    info.numa_distance = link.weight;
  } else if (from.is_gpu() || to.is_gpu()) {
    info.numa_distance =
        channel::kHostLinkWeight + (from.numa_node == to.numa_node ? 0 : kSocketWeight);
  } else {
    info.coherent_support = true;
    info.link_type = hsa::LinkType::kQpi;
    info.numa_distance = kSocketWeight;
    return info;
  }
  info.coherent_support = is_xgmi;
  info.link_type = is_xgmi ? hsa::LinkType::kXgmi : hsa::LinkType::kPcie;
  info.max_bandwidth = is_xgmi ? gpu.xgmi_megabytes_per_s : GetPcieBandwidth(gpu);
  info.min_bandwidth = is_xgmi ? info.max_bandwidth : 0;
  return info;
}

}  // namespace

extern "C" {

Status hsa_amd_agent_iterate_memory_pools(hsa::Agent handle, hsa::Visitor<hsa::Pool> visit,
                                          void* data) {
  QUOTARIG_ENTER();
  const Agent* agent = FindAgent(handle.handle);
  return agent == nullptr ? Status::kInvalidAgent : VisitEach(agent->pools, visit, data);
}

Status hsa_agent_iterate_regions(hsa::Agent handle, hsa::Visitor<hsa::Region> visit, void* data) {
  QUOTARIG_ENTER();
  const Agent* agent = FindAgent(handle.handle);
  if (agent == nullptr) return Status::kInvalidAgent;
  const Status status = VisitEach(agent->pools, visit, data);
  if (status != Status::kSuccess || !agent->is_gpu()) return status;
  // A GPU lists the host's regions too: that is where programs look for kernel-argument memory.
  return VisitEach(GetNearestCpu(*agent).pools, visit, data);
}

Status hsa_amd_memory_pool_get_info(hsa::Pool handle, PoolInfo attribute, void* value) {
  QUOTARIG_ENTER();
  const Pool* pool = FindPool(handle.handle);
  return pool == nullptr ? Status::kInvalidMemoryPool : WritePoolInfo(*pool, attribute, value);
}

Status hsa_region_get_info(hsa::Region handle, hsa::RegionInfo attribute, void* value) {
  QUOTARIG_ENTER();
  const Pool* pool = FindPool(handle.handle);
  if (pool == nullptr) return Status::kInvalidRegion;
  if (value == nullptr) return Status::kInvalidArgument;
  switch (attribute) {
    using enum hsa::RegionInfo;
    case kAllocMaxSize:
      return WritePoolInfo(*pool, PoolInfo::kAllocMaxSize, value);
    case kHostAccessible:
      return WritePoolInfo(*pool, PoolInfo::kAccessibleByAll, value);
    case kSegment:
    case kGlobalFlags:
    case kSize:
    case kRuntimeAllocAllowed:
    case kRuntimeAllocGranule:
    case kRuntimeAllocAlignment:
      return WritePoolInfo(*pool, static_cast<PoolInfo>(attribute),
                           value);  // same enumerator values
    case kBusWidth:
      return WriteValue<uint32_t>(value, pool->owner->gpu.memory_bus_bits);
    case kMaxClockFrequency:
      return WriteValue<uint32_t>(value, pool->owner->gpu.memory_clock_mhz);
  }
  return ReportUnknownAttribute(__func__, static_cast<uint32_t>(attribute));
}

Status hsa_amd_agent_memory_pool_get_info(hsa::Agent agent_handle, hsa::Pool pool_handle,
                                          hsa::AgentPoolInfo attribute, void* value) {
  QUOTARIG_ENTER();
  const Agent* agent = FindAgent(agent_handle.handle);
  const Pool* pool = FindPool(pool_handle.handle);
  if (agent == nullptr) return Status::kInvalidAgent;
  if (pool == nullptr) return Status::kInvalidMemoryPool;
  if (value == nullptr) return Status::kInvalidArgument;
  const hsa::PoolAccess access = GetPoolAccess(*agent, *pool);
  const bool linked = pool->owner != agent && access != hsa::PoolAccess::kNeverAllowed;
  switch (attribute) {
    using enum hsa::AgentPoolInfo;
    case kAccess:
      return WriteValue<hsa::PoolAccess>(value, access);
    case kNumLinkHops:
      return WriteValue<uint32_t>(value, linked ? 1 : 0);
    case kLinkInfo:
      return linked ? WriteValue<hsa::LinkInfo>(value, GetLinkInfo(*agent, *pool->owner))
                    : Status::kSuccess;
  }
  return ReportUnknownAttribute(__func__, static_cast<uint32_t>(attribute));
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
