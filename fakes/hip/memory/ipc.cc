#include "fakes/hip/memory/ipc.h"

#include <unistd.h>

#include <bit>

#include "fakes/hip/memory/memory.h"
#include "fakes/hip/stream/streams.h"

namespace quotarig::fake_hip {
namespace {

// Matches ROCm's layout, so that the fake and the real HIP can open each other's handles.
struct IpcHandleLayout {
  hsa::IpcMemory memory;
  size_t size;
  size_t offset;
  int owner_pid;
  int unused[3];
};

struct Attachment {
  explicit Attachment(void* start) : base(start) {}
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  ~Attachment() { hsa_amd_ipc_memory_detach(base); }

  void* base;
  std::atomic<int> open_count = 1;
};

Attachment* GetAttachment(const Block& block) {
  return block.origin == Origin::kImported ? static_cast<Attachment*>(block.backing.get())
                                           : nullptr;
}

}  // namespace

bool ExportBlock(const void* pointer, hip::IpcMemHandle& handle) {
  const std::optional<Block> block = FindBlock(pointer);
  if (!block) return false;
  IpcHandleLayout shared{{}, block->size, ToAddress(pointer) - ToAddress(block->base), getpid()};
  if (!IsOk(hsa_amd_ipc_memory_create(block->base, block->size, &shared.memory))) return false;
  handle = std::bit_cast<hip::IpcMemHandle>(shared);
  return true;
}

bool ImportBlock(const hip::IpcMemHandle& handle, const Device& device, void*& pointer) {
  const auto shared = std::bit_cast<IpcHandleLayout>(handle);
  void* base = nullptr;
  if (!IsOk(hsa_amd_ipc_memory_attach(&shared.memory, shared.size, 1, &device.agent, &base))) {
    return false;
  }
  auto attachment = std::make_shared<Attachment>(base);
  pointer = base;
  if (GetBlockTable().Add(
          {{base, shared.size}, MemoryKind::kDevice, Origin::kImported, &device, 0, attachment})) {
    return true;
  }
  // Already imported: HSA returned the same address. Destroying `attachment` drops the extra HSA
  // reference.
  const std::optional<Block> block = FindBlock(base);
  Attachment* const existing = block ? GetAttachment(*block) : nullptr;
  if (existing != nullptr) ++existing->open_count;
  return existing != nullptr;
}

extern "C" {

Status hipIpcGetMemHandle(hip::IpcMemHandle* handle, void* pointer) {
  return RunApi([&] { return CheckArgument(handle != nullptr && ExportBlock(pointer, *handle)); });
}

// Like ROCm, detects the process's own handles by PID, which can collide between containers.
Status hipIpcOpenMemHandle(void** pointer, hip::IpcMemHandle handle, unsigned flags) {
  return RunApi([&] {
    const auto shared = std::bit_cast<IpcHandleLayout>(handle);
    const bool lazy =
        flags == hip::kIpcMemLazyEnablePeerAccess || (flags == 0 && GetSonameMajor() < 6);
    if (pointer == nullptr || !lazy || shared.size == 0) return kErrorInvalidValue;
    if (shared.owner_pid == getpid()) return kErrorInvalidContext;
    return ImportBlock(handle, GetCurrentDevice(), *pointer) ? kSuccess
                                                             : kErrorInvalidDevicePointer;
  });
}

Status hipIpcCloseMemHandle(void* pointer) {
  return RunApi([&] {
    const std::optional<Block> block = FindBlock(pointer);
    Attachment* const attachment = block ? GetAttachment(*block) : nullptr;
    if (attachment == nullptr) return kErrorInvalidValue;
    HIP_TRY(Synchronize(*block->device));
    return --attachment->open_count == 0 ? ReleaseBlock(*block) : kSuccess;
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
