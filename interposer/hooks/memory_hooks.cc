#include <cstdint>
#include <optional>
#include <utility>

#include "interposer/hooks/allocations.h"
#include "interposer/hooks/hooks.h"
#include "interposer/hooks/state.h"

namespace quotarig::hooks {
namespace {

using hsa::Status;
using support::Lock;

// HIP 6.3 allocates 1 MiB for each stream's kernel arguments; HSA_KERNARG_POOL_SIZE can raise that.
// It handles the failure of smaller allocations, such as a graph's, as on a full GPU.
constexpr Bytes kMinHipInternalBlockSize = MiB(1);
constexpr Bytes kMaxHipInternalBlockSize = MiB(4);

// Null unless the pool, region or agent belongs to a GPU with a limit.
template <typename Handle>
const DeviceLimit* FindDeviceLimit(Handle handle) {
  const Gpu* gpu = topology.FindGpu(handle);
  return gpu != nullptr && gpu->device_limit.is_limited ? &gpu->device_limit : nullptr;
}

bool MatchesRequestedSize(const HipCallContext& call_context, size_t size) {
  constexpr size_t kPageBytes = ledger::kAllocationGranularity.count();
  return !call_context.size || (size - 1) / kPageBytes == (*call_context.size - 1) / kPageBytes;
}

// HIP crashes if such an allocation fails, although the program has only created a stream.
bool IsHipInternalBlock(const void* caller, size_t size) {
  return Bytes(size) >= kMinHipInternalBlockSize && Bytes(size) <= kMaxHipInternalBlockSize &&
         hip_libraries.Contains(caller) &&
         (current_hip_call == nullptr || !MatchesRequestedSize(*current_hip_call, size));
}

// Returns the managed memory's precharge, if `size` matches and it is for the same GPU.
std::optional<Charge> ConsumePrecharge(const DeviceLimit* device_limit, size_t size) {
  HipCallContext* call_context = current_hip_call;
  if (call_context == nullptr || !call_context->precharge ||
      !MatchesRequestedSize(*call_context, size))
    return std::nullopt;
  const Charge charge = *std::exchange(call_context->precharge, std::nullopt);
  if (device_limit == nullptr || device_limit->account == charge.account) return charge;
  quota.Uncharge(charge);
  return std::nullopt;
}

// Charges first, so that concurrent callers cannot exceed the limit together, and uncharges if
// `allocate` fails.
template <typename Allocate>
Status AllocateBlock(const DeviceLimit* device_limit, size_t size, void** block, const void* caller,
                     Allocate allocate) {
  if (size == 0 || block == nullptr) return allocate();
  Charge charge{};
  if (const std::optional<Charge> precharge = ConsumePrecharge(device_limit, size)) {
    charge = *precharge;
  } else if (device_limit == nullptr) {
    return allocate();
  } else if (const Status charge_status = quota.TryCharge(*device_limit, Bytes(size), charge);
             charge_status != Status::kSuccess) {
    if (!IsHipInternalBlock(caller, size)) return charge_status;
    if (!device_limit->account) return allocate();  // no ledger, which is already reported
    if (!quota.TryChargeReserve(*device_limit, Bytes(size), charge)) return charge_status;
  }

  const Status status = allocate();
  if (status != Status::kSuccess) {
    quota.Uncharge(charge);
    return status;
  }
  const auto address = reinterpret_cast<uint64_t>(*block);
  // A reused address means that the previous block was freed without a hook, as by hsa_shut_down.
  if (const std::optional<Charge> stale = block_charges.Remove(address)) quota.Uncharge(*stale);
  // If the host has no memory left to record it, the block stays charged until the process ends.
  block_charges.Insert(address, charge);
  return status;
}

Status FreeBlock(void* block, Status (*release)(void*)) {
  // Removed first: after the free, another thread may be given the same address.
  const auto address = reinterpret_cast<uint64_t>(block);
  const std::optional<Charge> charge = block_charges.Remove(address);
  const Status status = release(block);
  if (!charge) return status;
  if (status == Status::kSuccess) {
    quota.Uncharge(*charge);
  } else {
    block_charges.Insert(address, *charge);
  }
  return status;
}

void ClampSizeAttribute(const DeviceLimit* device_limit, void* value) {
  if (device_limit == nullptr) return;
  size_t& size = *static_cast<size_t*>(value);
  size = device_limit->ClampTotal(Bytes(size)).count();
}

namespace hook {

Status hsa_agent_get_info(hsa::Agent agent, hsa::AgentInfo attribute, void* value) {
  const Status status = original_hsa.hsa_agent_get_info(agent, attribute, value);
  if (status != Status::kSuccess || attribute != hsa::AgentInfo::kMemoryAvail) return status;
  if (current_hip_call != nullptr) current_hip_call->queried_gpu = topology.FindGpu(agent);
  if (const DeviceLimit* device_limit = FindDeviceLimit(agent)) {
    uint64_t& available = *static_cast<uint64_t*>(value);
    available = quota.GetAvailableBytes(*device_limit, Bytes(available)).count();
  }
  return status;
}

Status hsa_region_get_info(hsa::Region region, hsa::RegionInfo attribute, void* value) {
  const Status status = original_hsa.hsa_region_get_info(region, attribute, value);
  if (status == Status::kSuccess &&
      (attribute == hsa::RegionInfo::kSize || attribute == hsa::RegionInfo::kAllocMaxSize)) {
    ClampSizeAttribute(FindDeviceLimit(region), value);
  }
  return status;
}

Status hsa_amd_memory_pool_get_info(hsa::Pool pool, hsa::PoolInfo attribute, void* value) {
  const Status status = original_hsa.hsa_amd_memory_pool_get_info(pool, attribute, value);
  if (status == Status::kSuccess &&
      (attribute == hsa::PoolInfo::kSize || attribute == hsa::PoolInfo::kAllocMaxSize)) {
    ClampSizeAttribute(FindDeviceLimit(pool), value);
  }
  return status;
}

Status hsa_memory_allocate(hsa::Region region, size_t size, void** block) {
  return AllocateBlock(FindDeviceLimit(region), size, block, __builtin_return_address(0),
                       [&] { return original_hsa.hsa_memory_allocate(region, size, block); });
}

Status hsa_amd_memory_pool_allocate(hsa::Pool pool, size_t size, uint32_t flags, void** block) {
  return AllocateBlock(FindDeviceLimit(pool), size, block, __builtin_return_address(0), [&] {
    return original_hsa.hsa_amd_memory_pool_allocate(pool, size, flags, block);
  });
}

Status hsa_memory_free(void* block) { return FreeBlock(block, original_hsa.hsa_memory_free); }

Status hsa_amd_memory_pool_free(void* block) {
  return FreeBlock(block, original_hsa.hsa_amd_memory_pool_free);
}

Status hsa_amd_vmem_handle_create(hsa::Pool pool, size_t size, uint32_t type, uint64_t flags,
                                  hsa::VmemHandle* handle) {
  const DeviceLimit* device_limit = FindDeviceLimit(pool);
  if (device_limit == nullptr || size == 0 || handle == nullptr) {
    return original_hsa.hsa_amd_vmem_handle_create(pool, size, type, flags, handle);
  }
  const Lock lock(*allocations_mutex);
  Charge charge{};
  Status status = quota.TryCharge(*device_limit, Bytes(size), charge);
  if (status != Status::kSuccess) return status;
  status = original_hsa.hsa_amd_vmem_handle_create(pool, size, type, flags, handle);
  if (status == Status::kSuccess) {
    virtual_memory.RecordCreate(*handle, {.charge = charge});
  } else {
    quota.Uncharge(charge);
  }
  return status;
}

Status hsa_amd_vmem_retain_alloc_handle(hsa::VmemHandle* handle, void* address) {
  const Lock lock(*allocations_mutex);
  const Status status = original_hsa.hsa_amd_vmem_retain_alloc_handle(handle, address);
  if (status == Status::kSuccess) virtual_memory.RecordRetain(*handle);
  return status;
}

Status hsa_amd_vmem_handle_release(hsa::VmemHandle handle) {
  const Lock lock(*allocations_mutex);
  const Status status = original_hsa.hsa_amd_vmem_handle_release(handle);
  if (status == Status::kSuccess) virtual_memory.RecordRelease(handle);
  return status;
}

Status hsa_amd_vmem_map(void* address, size_t size, size_t offset, hsa::VmemHandle handle,
                        uint64_t flags) {
  const Lock lock(*allocations_mutex);
  const Status status = original_hsa.hsa_amd_vmem_map(address, size, offset, handle, flags);
  if (status == Status::kSuccess) virtual_memory.RecordMap(address, size, handle);
  return status;
}

Status hsa_amd_vmem_unmap(void* address, size_t size) {
  const Lock lock(*allocations_mutex);
  const Status status = original_hsa.hsa_amd_vmem_unmap(address, size);
  if (status == Status::kSuccess) virtual_memory.RecordUnmap(address, size);
  return status;
}

}  // namespace hook
}  // namespace

bool HookMemory(const SymbolTable& library) {
  if (allocations_mutex == nullptr) {
    allocations_mutex = support::MapProcessLocal<support::Mutex>();
  }
  bool hooked = allocations_mutex != nullptr;
  QUOTARIG_MEMORY_HOOKS(QUOTARIG_REDIRECT_HSA)
  return hooked && HookSharing(library);
}

}  // namespace quotarig::hooks
