// Calls that go directly to HSA, bypassing HIP, as RCCL and other libraries do.
#include <unistd.h>

#include <mutex>
#include <vector>

#include "abi/hsa.h"
#include "base/check.h"
#include "harness/workload/program/call_log.h"
#include "harness/workload/program/hip_steps.h"
#include "harness/workload/program/library.h"

namespace quotarig::workload {
namespace {

using scenario::ReturnKey;
using scenario::RuntimeFunction;

void CheckHsa(const char* function, hsa::Status status, bool allocates = false) {
  if (status == hsa::Status::kSuccess) return;
  // Allocators return kInvalidAllocation for a size larger than the device's total memory.
  const bool is_out_of_memory = status == hsa::Status::kOutOfResources ||
                                (allocates && status == hsa::Status::kInvalidAllocation);
  throw HipFailure(function, is_out_of_memory ? hip::Status::kErrorOutOfMemory
                                              : hip::Status::kErrorInvalidValue);
}

const Library& GetHsaLibrary() {
  static const Library kLibrary("libhsa-runtime64", {1});
  return kLibrary;
}

#define QUOTARIG_HSA(function, ...) \
  InvokeLogged(#function, GetHsaLibrary().GetFunction<hsa::fn::function>(#function), __VA_ARGS__)
#define QUOTARIG_CALL_HSA(function, ...) CheckHsa(#function, QUOTARIG_HSA(function, __VA_ARGS__))
#define QUOTARIG_ALLOCATE_HSA(function, ...) \
  CheckHsa(#function, QUOTARIG_HSA(function, __VA_ARGS__), true)

// Calls hsa_init once per process, and again in a forked child.
void InitializeHsa() {
  static std::mutex mutex;
  static pid_t initialized_pid = 0;
  const std::lock_guard lock(mutex);
  if (initialized_pid == getpid()) return;
  CheckHsa("hsa_init",
           InvokeLogged("hsa_init", GetHsaLibrary().GetFunction<hsa::fn::hsa_init>("hsa_init")));
  initialized_pid = getpid();
}

template <typename Item>
hsa::Status AppendToVector(Item item, void* items) {
  static_cast<std::vector<Item>*>(items)->push_back(item);
  return hsa::Status::kSuccess;
}

hsa::Agent FindGpuAgent(int gpu) {
  std::vector<hsa::Agent> agents;
  QUOTARIG_CALL_HSA(hsa_iterate_agents, AppendToVector<hsa::Agent>, &agents);
  for (const hsa::Agent agent : agents) {
    hsa::DeviceType type{};
    QUOTARIG_CALL_HSA(hsa_agent_get_info, agent, hsa::AgentInfo::kDevice, &type);
    if (type == hsa::DeviceType::kGpu && gpu-- == 0) return agent;
  }
  throw HipFailure("hsa_iterate_agents", hip::Status::kErrorInvalidDevice);
}

// Returns the pool that hipMalloc uses.
hsa::Pool FindCoarseGrainedPool(int gpu) {
  std::vector<hsa::Pool> pools;
  QUOTARIG_CALL_HSA(hsa_amd_agent_iterate_memory_pools, FindGpuAgent(gpu),
                    AppendToVector<hsa::Pool>, &pools);
  for (const hsa::Pool pool : pools) {
    uint32_t flags = 0;
    QUOTARIG_CALL_HSA(hsa_amd_memory_pool_get_info, pool, hsa::PoolInfo::kGlobalFlags, &flags);
    if ((flags & hsa::kCoarseGrainedFlag) != 0) return pool;
  }
  throw std::runtime_error("the GPU has no pool of coarse-grained memory");
}

hsa::Region FindCoarseGrainedRegion(int gpu) { return {FindCoarseGrainedPool(gpu).handle}; }

}  // namespace

Block CallHsa(const CallContext& call_context) {
  InitializeHsa();
  const int gpu = call_context.thread.ResolveDevice(call_context.gpu);
  const bool has_block = GetInfo(call_context.call.function).operand == scenario::Operand::kBlock;
  Block block = has_block ? call_context.blocks.Get(call_context.call.block)
                          : Block{.size = call_context.call.size};
  uint64_t size = block.size.count();
  hsa::VmemHandle handle{reinterpret_cast<uintptr_t>(block.handle)};

  switch (call_context.call.function) {
    case RuntimeFunction::kHsaPoolAllocate:
      QUOTARIG_ALLOCATE_HSA(hsa_amd_memory_pool_allocate, FindCoarseGrainedPool(gpu), size, 0,
                            &block.pointer);
      break;
    case RuntimeFunction::kHsaPoolFree:
      QUOTARIG_CALL_HSA(hsa_amd_memory_pool_free, block.pointer);
      break;
    case RuntimeFunction::kHsaMemoryAllocate:
      QUOTARIG_ALLOCATE_HSA(hsa_memory_allocate, FindCoarseGrainedRegion(gpu), size,
                            &block.pointer);
      break;
    case RuntimeFunction::kHsaMemoryFree:
      QUOTARIG_CALL_HSA(hsa_memory_free, block.pointer);
      break;
    case RuntimeFunction::kHsaHandleCreate:
      QUOTARIG_ALLOCATE_HSA(hsa_amd_vmem_handle_create, FindCoarseGrainedPool(gpu), size,
                            hsa::kPinnedMemory, 0, &handle);
      block.pointer = block.handle = reinterpret_cast<void*>(handle.handle);
      break;
    case RuntimeFunction::kHsaHandleRelease:
      QUOTARIG_CALL_HSA(hsa_amd_vmem_handle_release, handle);
      break;
    case RuntimeFunction::kHsaPoolGetInfo:
      QUOTARIG_CALL_HSA(hsa_amd_memory_pool_get_info, FindCoarseGrainedPool(gpu),
                        hsa::PoolInfo::kSize, &size);
      call_context.log.RecordReturnValue(ReturnKey::kTotal, size);
      break;
    case RuntimeFunction::kHsaRegionGetInfo:
      QUOTARIG_CALL_HSA(hsa_region_get_info, FindCoarseGrainedRegion(gpu), hsa::RegionInfo::kSize,
                        &size);
      call_context.log.RecordReturnValue(ReturnKey::kTotal, size);
      break;
    default:
      QR_CHECK(call_context.call.function == RuntimeFunction::kHsaAgentGetInfo);
      QUOTARIG_CALL_HSA(hsa_agent_get_info, FindGpuAgent(gpu), hsa::AgentInfo::kMemoryAvail, &size);
      call_context.log.RecordReturnValue(ReturnKey::kFree, size);
  }
  return block;
}

#undef QUOTARIG_ALLOCATE_HSA
#undef QUOTARIG_CALL_HSA
#undef QUOTARIG_HSA

}  // namespace quotarig::workload
