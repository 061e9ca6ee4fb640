#include "fakes/hsa/memory/sharing.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "fakes/hsa/memory/transfers.h"

namespace quotarig::fake_hsa {
namespace {

// Prevents a corrupt handle from attaching an unrelated segment.
uint64_t ComputeChecksum(const IpcHandle& ipc_handle) {
  uint64_t checksum = 0;
  for (const uint64_t word :
       {ipc_handle.export_id, ipc_handle.size, static_cast<uint64_t>(ipc_handle.segment),
        uint64_t{ipc_handle.pool_flags}}) {
    checksum = std::rotl((checksum + word + 1) * 0x9e3779b97f4a7c15, 29);
  }
  return checksum;
}

void* AttachSegment(int32_t segment) {
  void* pages = shmat(segment, nullptr, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

const Pool* FindDevicePool(uint32_t device_index, uint32_t flags) {
  for (const Agent& agent : GetAgents()) {
    if (agent.device_index() != device_index) continue;
    for (const Pool& pool : agent.pools) {
      if (pool.flags == flags) return &pool;
    }
  }
  return nullptr;
}

// Sets the IPC handle of the block's backing unless it is already set. REQUIRES: block.backing is
// not null.
Status ExportBlock(const Block& block) {
  struct ExportLock {
    std::mutex mutex;
  };
  const std::lock_guard lock(fakes::GetPerProcess<ExportLock>().mutex);
  if (block.backing->ipc_handle) return Status::kSuccess;
  const std::optional<int32_t> segment = SharePages(block.pages());
  return segment ? ExportBacking(*block.backing, *segment) : Status::kOutOfResources;
}

// The dma-buf covers the whole block; `offset` receives the offset of `pointer` within it.
Status ExportDmaBuf(const void* pointer, size_t size, int* descriptor, uint64_t* offset) {
  if (pointer == nullptr || size == 0 || descriptor == nullptr || offset == nullptr) {
    return Status::kInvalidArgument;
  }
  const std::optional<Block> block = FindBlock(pointer);
  if (!block || block->origin != Origin::kPool || !block->pages().Contains(pointer, size)) {
    return Status::kInvalidAllocation;
  }
  if (!block->pool->owner->is_gpu()) return Status::kInvalidAgent;
  const Status status = ExportBlock(*block);
  if (status != Status::kSuccess) return status;
  *offset = ToAddress(pointer) - ToAddress(block->base);
  return CreateDmaBuf(*block->backing->ipc_handle, *descriptor);
}

bool AreValidAgents(const hsa::Agent* agents, uint32_t count) {
  return std::all_of(agents, agents + count,
                     [](hsa::Agent agent) { return FindAgent(agent.handle) != nullptr; });
}

}  // namespace

std::optional<int32_t> SharePages(const fakes::Range& pages) {
  const int32_t segment = shmget(IPC_PRIVATE, pages.size, SHM_NORESERVE | 0600);
  void* shared = AttachSegment(segment);
  shmctl(segment, IPC_RMID, nullptr);
  if (shared != nullptr) {
    const auto transfer_lock = PauseTransfers();
    SparseMemory().Copy(shared, pages.base, pages.size, MappingOwner::kRuntime);
    if (mremap(shared, pages.size, pages.size, MREMAP_MAYMOVE | MREMAP_FIXED, pages.base) ==
        pages.base) {
      return segment;
    }
    munmap(shared, pages.size);
  }
  ReportWarning(
      "cannot move a block to System V shared memory: check kernel.shmmax, shmall and shmmni");
  return std::nullopt;
}

Status ExportBacking(Backing& backing, int32_t segment) {
  if (backing.ipc_handle) return Status::kSuccess;
  if (!backing.block_id) return ReportUnsupported("exporting host memory to another process");
  if (backing.generation != fakes::GetForkGeneration()) {
    return ReportUnsupported("exporting a parent's device memory after fork");
  }
  const channel::Response response =
      SendRequest({.kind = channel::RequestKind::kExportBlock, .value = *backing.block_id});
  if (response.status != channel::ResponseStatus::kOk) return Status::kError;
  IpcHandle ipc_handle{response.value, backing.size, segment, backing.pool->flags};
  ipc_handle.checksum = ComputeChecksum(ipc_handle);
  backing.ipc_handle = ipc_handle;
  return Status::kSuccess;
}

Allocation ImportBacking(const IpcHandle& ipc_handle) {
  if (ipc_handle.checksum != ComputeChecksum(ipc_handle)) return {Status::kInvalidArgument};
  ChargeHostCost(&channel::HostCosts::allocate);
  const channel::Response response =
      SendRequest({.kind = channel::RequestKind::kImportBlock, .value = ipc_handle.export_id});
  if (response.status != channel::ResponseStatus::kOk) return {Status::kInvalidArgument};
  const Pool* pool = FindDevicePool(response.gpu, ipc_handle.pool_flags);
  const bool matches = pool != nullptr && response.size == Bytes(RoundUpToGranule(ipc_handle.size));
  void* pages = matches ? AttachSegment(ipc_handle.segment) : nullptr;
  if (pages == nullptr) {
    SendRequest({.kind = channel::RequestKind::kFree, .value = response.value});
    return {Status::kInvalidArgument};
  }
  const auto backing = std::make_shared<Backing>(*pool, ipc_handle.size);
  backing->block_id = response.value;
  backing->ipc_handle = ipc_handle;
  return {Status::kSuccess, pages, backing};
}

Status CreateDmaBuf(const IpcHandle& ipc_handle, int& descriptor) {
  const int file = memfd_create("dmabuf", MFD_CLOEXEC);
  if (pwrite(file, &ipc_handle, sizeof ipc_handle, 0) != sizeof ipc_handle) {
    close(file);
    return Status::kOutOfResources;
  }
  descriptor = file;
  return Status::kSuccess;
}

Allocation ImportDmaBuf(int descriptor) {
  IpcHandle ipc_handle{};
  if (pread(descriptor, &ipc_handle, sizeof ipc_handle, 0) != sizeof ipc_handle)
    return {Status::kError};
  return ImportBacking(ipc_handle);
}

extern "C" {

Status hsa_amd_ipc_memory_create(void* pointer, size_t size, hsa::IpcMemory* handle) {
  QUOTARIG_ENTER();
  const std::optional<Block> block = FindBlock(pointer);
  if (handle == nullptr || !block || block->backing == nullptr || block->base != pointer ||
      size > block->pages().size || RoundUpToGranule(size) != block->pages().size) {
    return Status::kInvalidArgument;
  }
  const Status status = ExportBlock(*block);
  if (status == Status::kSuccess)
    *handle = std::bit_cast<hsa::IpcMemory>(*block->backing->ipc_handle);
  return status;
}

Status hsa_amd_ipc_memory_attach(const hsa::IpcMemory* handle, size_t size, uint32_t agent_count,
                                 const hsa::Agent* agents, void** pointer) {
  QUOTARIG_ENTER();
  if (handle == nullptr || pointer == nullptr || (agent_count > 0 && agents == nullptr)) {
    return Status::kInvalidArgument;
  }
  if (!AreValidAgents(agents, agent_count)) return Status::kInvalidAgent;
  const auto ipc_handle = std::bit_cast<IpcHandle>(*handle);
  if (size > RoundUpToGranule(ipc_handle.size)) return Status::kInvalidArgument;
  const auto [status, pages, backing] = ImportBacking(ipc_handle);
  if (status != Status::kSuccess) return status;
  AddBlock({{pages, backing->size}, Origin::kIpc, backing->pool, backing});
  *pointer = pages;
  return Status::kSuccess;
}

Status hsa_amd_ipc_memory_detach(void* pointer) {
  QUOTARIG_ENTER();
  return FreeBlock(pointer, Origin::kIpc) ? Status::kSuccess : Status::kInvalidArgument;
}

Status hsa_amd_portable_export_dmabuf(const void* pointer, size_t size, int* descriptor,
                                      uint64_t* offset) {
  QUOTARIG_ENTER();
  return ExportDmaBuf(pointer, size, descriptor, offset);
}

Status hsa_amd_portable_export_dmabuf_v2(const void* pointer, size_t size, int* descriptor,
                                         uint64_t* offset, uint64_t /*flags*/) {
  QUOTARIG_ENTER();
  return ExportDmaBuf(pointer, size, descriptor, offset);
}

Status hsa_amd_portable_close_dmabuf(int descriptor) {
  return close(descriptor) == 0 ? Status::kSuccess : Status::kResourceFree;
}

// No graphics driver is modelled, so the descriptor is one that HSA exported, without metadata.
Status hsa_amd_interop_map_buffer(uint32_t agent_count, hsa::Agent* agents, int descriptor,
                                  uint32_t /*flags*/, size_t* size, void** pointer,
                                  size_t* metadata_size, const void** metadata) {
  QUOTARIG_ENTER();
  if (agent_count == 0 || agents == nullptr || size == nullptr || pointer == nullptr) {
    return Status::kInvalidArgument;
  }
  if (!AreValidAgents(agents, agent_count)) return Status::kInvalidAgent;
  const auto [status, pages, backing] = ImportDmaBuf(descriptor);
  if (status != Status::kSuccess) return Status::kError;
  *size = RoundUpToGranule(backing->size);
  *pointer = pages;
  AddBlock({{pages, *size}, Origin::kInterop, backing->pool, backing});
  if (metadata_size != nullptr) *metadata_size = 0;
  if (metadata != nullptr) *metadata = nullptr;
  return Status::kSuccess;
}

Status hsa_amd_interop_unmap_buffer(void* pointer) {
  QUOTARIG_ENTER();
  return FreeBlock(pointer, Origin::kInterop) ? Status::kSuccess : Status::kInvalidArgument;
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
