// Keeps exported memory charged until its last importer has unmapped it. HIP's IPC handles, shared
// pools, shareable handles and external memory all use these functions of HSA.
#include <link.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "interposer/hooks/allocations.h"
#include "interposer/hooks/state.h"
#include "interposer/support/file.h"

namespace quotarig::hooks {
namespace {
namespace sharing {

using hsa::Status;
using support::Lock;

// ROCr may return one address for repeated imports of a handle.
struct Import {
  SharedBlockReference reference;
  uint32_t open_count;
};

constinit support::HandleTable<Import, 10> imports;  // by address

// Never 0.
uint64_t HashWords(std::span<const uint64_t> words) {
  uint64_t hash = words.size();
  for (const uint64_t word : words) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xbf58476d1ce4e5b9;
    hash ^= hash >> 29;
  }
  return hash | 1;
}

uint64_t ComputeKey(const hsa::IpcMemory& handle) {
  return HashWords(std::bit_cast<std::array<uint64_t, 4>>(handle));
}

// Each dma-buf has an inode of its own from Linux 5.3 on, whichever descriptor refers to it.
uint64_t ComputeKey(int descriptor) {
  struct stat status = {};
  support::StatFile(descriptor, status);
  return HashWords(std::array<uint64_t, 2>{status.st_dev, status.st_ino});
}

// Null unless `address` is the start of charged memory. REQUIRES: allocations_mutex.
Charge* FindChargeAt(const void* address) {
  const auto start = reinterpret_cast<uint64_t>(address);
  if (Charge* charge = block_charges.Find(start)) return charge;
  Import* import = imports.Find(start);
  if (import == nullptr) return virtual_memory.FindChargeAt(address);
  return import->reference.charge ? &*import->reference.charge : nullptr;
}

// The same for any address within it.
Charge* FindChargeContaining(const void* address) {
  if (Charge* charge = FindChargeAt(address)) return charge;
  hsa::PointerInfo info{.size = sizeof(info)};
  const bool is_known = original_hsa.hsa_amd_pointer_info(address, &info, nullptr, nullptr,
                                                          nullptr) == Status::kSuccess;
  return is_known ? FindChargeAt(info.agentBaseAddress) : nullptr;
}

// After an export that gave `descriptor`. Closes that if the export cannot be recorded.
Status RecordDescriptorExport(Charge* charge, int& descriptor) {
  if (charge == nullptr || quota.RecordExport(*charge, ComputeKey(descriptor))) {
    return Status::kSuccess;
  }
  close(std::exchange(descriptor, -1));
  return Status::kOutOfResources;
}

// Takes the reference first, so that the charge cannot end between the import and its record.
// `import` is not called under the mutex, since it may wait for the exporter.
template <typename ImportFunction, typename RecordFunction>
Status ImportWithReference(uint64_t key, ImportFunction import, RecordFunction record) {
  const std::optional<SharedBlockReference> reference = quota.AcquireReference(key);
  if (!reference) return Status::kOutOfResources;
  const Status status = import();
  const Lock lock(*allocations_mutex);
  status == Status::kSuccess ? record(*reference) : quota.ReleaseReference(*reference);
  return status;
}

void RecordMapping(const void* address, const SharedBlockReference& reference) {
  const auto start = reinterpret_cast<uint64_t>(address);
  // A different reference means that the previous mapping ended without a hook, as by
  // hsa_shut_down.
  uint32_t open_count = 1;
  if (const std::optional<Import> previous = imports.Remove(start)) {
    if (previous->reference == reference) open_count += previous->open_count;
    quota.ReleaseReference(previous->reference);
  }
  // If the host has no memory left to record it, the block stays charged until the process ends.
  imports.Insert(start, {reference, open_count});
}

Status UnmapImport(void* address, Status (*unmap)(void*)) {
  const Lock lock(*allocations_mutex);
  const Status status = unmap(address);
  const auto start = reinterpret_cast<uint64_t>(address);
  Import* import = status == Status::kSuccess ? imports.Find(start) : nullptr;
  if (import != nullptr && --import->open_count == 0) {
    quota.ReleaseReference(import->reference);
    imports.Remove(start);
  }
  return status;
}

namespace hook {

Status hsa_amd_ipc_memory_create(void* address, size_t size, hsa::IpcMemory* handle) {
  const Lock lock(*allocations_mutex);
  Charge* charge = handle != nullptr ? FindChargeAt(address) : nullptr;
  // ROCr 6 leaves some words unwritten, which would give one block a new key with each export.
  if (charge != nullptr) *handle = {};
  const Status status = original_hsa.hsa_amd_ipc_memory_create(address, size, handle);
  if (status != Status::kSuccess || charge == nullptr) return status;
  return quota.RecordExport(*charge, ComputeKey(*handle)) ? status : Status::kOutOfResources;
}

Status hsa_amd_ipc_memory_attach(const hsa::IpcMemory* handle, size_t size, uint32_t agent_count,
                                 const hsa::Agent* agents, void** address) {
  const auto attach = [&] {
    return original_hsa.hsa_amd_ipc_memory_attach(handle, size, agent_count, agents, address);
  };
  if (handle == nullptr) return attach();
  return ImportWithReference(
      ComputeKey(*handle), attach,
      [&](const SharedBlockReference& reference) { RecordMapping(*address, reference); });
}

Status hsa_amd_ipc_memory_detach(void* address) {
  return UnmapImport(address, original_hsa.hsa_amd_ipc_memory_detach);
}

Status hsa_amd_portable_export_dmabuf(const void* address, size_t size, int* descriptor,
                                      uint64_t* offset) {
  const Lock lock(*allocations_mutex);
  const Status status =
      original_hsa.hsa_amd_portable_export_dmabuf(address, size, descriptor, offset);
  if (status != Status::kSuccess) return status;
  return RecordDescriptorExport(FindChargeContaining(address), *descriptor);
}

Status hsa_amd_portable_export_dmabuf_v2(const void* address, size_t size, int* descriptor,
                                         uint64_t* offset, uint64_t flags) {
  const Lock lock(*allocations_mutex);
  const Status status =
      original_hsa.hsa_amd_portable_export_dmabuf_v2(address, size, descriptor, offset, flags);
  if (status != Status::kSuccess) return status;
  return RecordDescriptorExport(FindChargeContaining(address), *descriptor);
}

Status hsa_amd_interop_map_buffer(uint32_t agent_count, hsa::Agent* agents, int descriptor,
                                  uint32_t flags, size_t* size, void** address,
                                  size_t* metadata_size, const void** metadata) {
  return ImportWithReference(
      ComputeKey(descriptor),
      [&] {
        return original_hsa.hsa_amd_interop_map_buffer(agent_count, agents, descriptor, flags, size,
                                                       address, metadata_size, metadata);
      },
      [&](const SharedBlockReference& reference) { RecordMapping(*address, reference); });
}

Status hsa_amd_interop_unmap_buffer(void* address) {
  return UnmapImport(address, original_hsa.hsa_amd_interop_unmap_buffer);
}

Status hsa_amd_vmem_export_shareable_handle(int* descriptor, hsa::VmemHandle handle,
                                            uint64_t flags) {
  const Lock lock(*allocations_mutex);
  const Status status =
      original_hsa.hsa_amd_vmem_export_shareable_handle(descriptor, handle, flags);
  if (status != Status::kSuccess) return status;
  return RecordDescriptorExport(virtual_memory.FindCharge(handle), *descriptor);
}

Status hsa_amd_vmem_import_shareable_handle(int descriptor, hsa::VmemHandle* handle) {
  return ImportWithReference(
      ComputeKey(descriptor),
      [&] { return original_hsa.hsa_amd_vmem_import_shareable_handle(descriptor, handle); },
      [&](const SharedBlockReference& reference) {
        virtual_memory.RecordImport(*handle, reference);
      });
}

}  // namespace hook

// The loader's name for the file that this code is in. Null if it has none.
const char* FindOwnLibraryPath() {
  const char* path = nullptr;
  const auto visit = [](dl_phdr_info* library, size_t /*size*/, void* result) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(HashWords) - library->dlpi_addr;
    for (const Elf64_Phdr& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || offset - segment.p_vaddr >= segment.p_memsz) continue;
      *static_cast<const char**>(result) = library->dlpi_name;
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(visit, static_cast<void*>(&path));
  return path;
}

}  // namespace sharing
}  // namespace

bool HookSharing(const SymbolTable& library) {
  namespace hook = sharing::hook;
  quota.SetImportLockPath(sharing::FindOwnLibraryPath());
  bool hooked = true;
  QUOTARIG_SHARING_HOOKS(QUOTARIG_REDIRECT_HSA)
  return hooked;
}

}  // namespace quotarig::hooks
