// Pointers to the HSA runtime's original, unhooked functions.
#pragma once

#include "abi/hsa.h"

namespace quotarig::hooks {

// clang-format off
// X(name) for each function that a group of hooks replaces.
#define QUOTARIG_AGENT_HOOKS(X) \
  X(hsa_init) \
  X(hsa_shut_down) \
  X(hsa_iterate_agents)

#define QUOTARIG_MEMORY_HOOKS(X) \
  X(hsa_agent_get_info) \
  X(hsa_region_get_info) \
  X(hsa_memory_allocate) \
  X(hsa_memory_free) \
  X(hsa_amd_memory_pool_get_info) \
  X(hsa_amd_memory_pool_allocate) \
  X(hsa_amd_memory_pool_free) \
  X(hsa_amd_vmem_handle_create) \
  X(hsa_amd_vmem_handle_release) \
  X(hsa_amd_vmem_retain_alloc_handle) \
  X(hsa_amd_vmem_map) \
  X(hsa_amd_vmem_unmap)

#define QUOTARIG_SHARING_HOOKS(X) \
  X(hsa_amd_ipc_memory_create) \
  X(hsa_amd_ipc_memory_attach) \
  X(hsa_amd_ipc_memory_detach) \
  X(hsa_amd_portable_export_dmabuf) \
  X(hsa_amd_portable_export_dmabuf_v2) \
  X(hsa_amd_interop_map_buffer) \
  X(hsa_amd_interop_unmap_buffer) \
  X(hsa_amd_vmem_export_shareable_handle) \
  X(hsa_amd_vmem_import_shareable_handle)

#define QUOTARIG_QUEUE_HOOKS(X) \
  X(hsa_queue_create) \
  X(hsa_queue_destroy) \
  X(hsa_amd_queue_cu_set_mask) \
  X(hsa_amd_queue_set_priority)

// All hooked functions, and those that are only called.
#define QUOTARIG_RUNTIME_FUNCTIONS(X) \
  QUOTARIG_AGENT_HOOKS(X) \
  QUOTARIG_MEMORY_HOOKS(X) \
  QUOTARIG_SHARING_HOOKS(X) \
  QUOTARIG_QUEUE_HOOKS(X) \
  X(hsa_amd_pointer_info) \
  X(hsa_agent_iterate_regions) \
  X(hsa_amd_agent_iterate_memory_pools)
// clang-format on

// Null where this version of the runtime lacks the function.
struct HsaFunctions {
#define QUOTARIG_POINTER(name) hsa::fn::name* name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  QUOTARIG_RUNTIME_FUNCTIONS(QUOTARIG_POINTER)
#undef QUOTARIG_POINTER
};

// For use with those lists: redirects NAME in `library` to hook::NAME; clears `hooked` on failure.
#define QUOTARIG_REDIRECT_HSA(name) hooked &= library.Redirect<hsa::fn::name>(#name, hook::name);

}  // namespace quotarig::hooks
