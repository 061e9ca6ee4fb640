// The part of the HSA ABI that this project uses. It can be included beside AMD's headers, since it
// declares no function: hsa::fn::NAME is the type of the exported function NAME.
#pragma once

#include "abi/hsa_types.h"

namespace quotarig::hsa {

template <typename Item>
using Visitor = Status (*)(Item, void*);
using QueueErrorHandler = void (*)(Status, Queue*, void*);
using SymbolVisitor = Status (*)(Executable, Symbol, void*);
using AgentSymbolVisitor = Status (*)(Executable, Agent, Symbol, void*);
using Allocator = void* (*)(size_t);
using SignalHandler = bool (*)(int64_t, void*);  // returns whether to keep the handler
using SystemEventHandler = Status (*)(const SystemEvent*, void*);
using Callback = void (*)(void*);

// clang-format off
// An atomic operation has one function for each memory order, under its old and its new name.
#define QUOTARIG_HSA_ACQUIRING(X, name, ...) \
  X(name##_relaxed, __VA_ARGS__) X(name##_acquire, __VA_ARGS__) X(name##_scacquire, __VA_ARGS__)
#define QUOTARIG_HSA_RELEASING(X, name, ...) \
  X(name##_relaxed, __VA_ARGS__) X(name##_release, __VA_ARGS__) X(name##_screlease, __VA_ARGS__)
#define QUOTARIG_HSA_ANY_ORDER(X, name, ...) \
  QUOTARIG_HSA_ACQUIRING(X, name, __VA_ARGS__) \
  X(name##_release, __VA_ARGS__) X(name##_screlease, __VA_ARGS__) \
  X(name##_acq_rel, __VA_ARGS__) X(name##_scacq_screl, __VA_ARGS__)

// X(name, result, parameters...), for the functions that ROCm 5.2's headers declare.
#define QUOTARIG_HSA_FUNCTIONS(X) \
  X(hsa_init, Status, void) \
  X(hsa_shut_down, Status, void) \
  X(hsa_status_string, Status, Status, const char**) \
  X(hsa_system_get_info, Status, SystemInfo, void*) \
  X(hsa_extension_get_name, Status, Extension, const char**) \
  X(hsa_system_extension_supported, Status, Extension, uint16_t, uint16_t, bool*) \
  X(hsa_system_major_extension_supported, Status, Extension, uint16_t, uint16_t*, bool*) \
  X(hsa_system_get_extension_table, Status, Extension, uint16_t, uint16_t, void*) \
  X(hsa_system_get_major_extension_table, Status, Extension, uint16_t, size_t, void*) \
  X(hsa_agent_extension_supported, Status, Extension, Agent, uint16_t, uint16_t, bool*) \
  X(hsa_agent_major_extension_supported, Status, Extension, Agent, uint16_t, uint16_t*, bool*) \
  X(hsa_amd_register_system_event_handler, Status, SystemEventHandler, void*) \
  X(hsa_iterate_agents, Status, Visitor<Agent>, void*) \
  X(hsa_agent_get_info, Status, Agent, AgentInfo, void*) \
  X(hsa_agent_iterate_isas, Status, Agent, Visitor<Isa>, void*) \
  X(hsa_isa_get_info_alt, Status, Isa, IsaInfo, void*) \
  X(hsa_isa_from_name, Status, const char*, Isa*) \
  X(hsa_isa_iterate_wavefronts, Status, Isa, Visitor<Wavefront>, void*) \
  X(hsa_wavefront_get_info, Status, Wavefront, WavefrontInfo, void*) \
  X(hsa_agent_iterate_caches, Status, Agent, Visitor<Cache>, void*) \
  X(hsa_cache_get_info, Status, Cache, CacheInfo, void*) \
  X(hsa_amd_coherency_get_type, Status, Agent, Coherency*) \
  X(hsa_amd_coherency_set_type, Status, Agent, Coherency) \
  X(hsa_agent_iterate_regions, Status, Agent, Visitor<Region>, void*) \
  X(hsa_region_get_info, Status, Region, RegionInfo, void*) \
  X(hsa_memory_allocate, Status, Region, size_t, void**) \
  X(hsa_memory_free, Status, void*) \
  X(hsa_memory_copy, Status, void*, const void*, size_t) \
  X(hsa_memory_register, Status, void*, size_t) \
  X(hsa_memory_deregister, Status, void*, size_t) \
  X(hsa_memory_assign_agent, Status, void*, Agent, Permission) \
  X(hsa_amd_agent_iterate_memory_pools, Status, Agent, Visitor<Pool>, void*) \
  X(hsa_amd_memory_pool_get_info, Status, Pool, PoolInfo, void*) \
  X(hsa_amd_agent_memory_pool_get_info, Status, Agent, Pool, AgentPoolInfo, void*) \
  X(hsa_amd_memory_pool_allocate, Status, Pool, size_t, uint32_t, void**) \
  X(hsa_amd_memory_pool_free, Status, void*) \
  X(hsa_amd_agents_allow_access, Status, uint32_t, const Agent*, const uint32_t*, const void*) \
  X(hsa_amd_memory_lock, Status, void*, size_t, Agent*, int, void**) \
  X(hsa_amd_memory_lock_to_pool, Status, void*, size_t, Agent*, int, Pool, uint32_t, void**) \
  X(hsa_amd_memory_unlock, Status, void*) \
  X(hsa_amd_pointer_info, Status, const void*, PointerInfo*, Allocator, uint32_t*, Agent**) \
  X(hsa_amd_pointer_info_set_userdata, Status, const void*, void*) \
  X(hsa_amd_ipc_memory_create, Status, void*, size_t, IpcMemory*) \
  X(hsa_amd_ipc_memory_attach, Status, const IpcMemory*, size_t, uint32_t, const Agent*, void**) \
  X(hsa_amd_ipc_memory_detach, Status, void*) \
  X(hsa_amd_interop_map_buffer, Status, uint32_t, Agent*, int, uint32_t, size_t*, void**, size_t*, \
    const void**) \
  X(hsa_amd_interop_unmap_buffer, Status, void*) \
  X(hsa_amd_memory_fill, Status, void*, uint32_t, size_t) \
  X(hsa_amd_memory_async_copy, Status, void*, Agent, const void*, Agent, size_t, uint32_t, \
    const Signal*, Signal) \
  X(hsa_amd_memory_async_copy_rect, Status, const PitchedPointer*, const Dim3*, \
    const PitchedPointer*, const Dim3*, const Dim3*, Agent, CopyDirection, uint32_t, \
    const Signal*, Signal) \
  X(hsa_signal_create, Status, int64_t, uint32_t, const Agent*, Signal*) \
  X(hsa_amd_signal_create, Status, int64_t, uint32_t, const Agent*, uint64_t, Signal*) \
  X(hsa_signal_destroy, Status, Signal) \
  QUOTARIG_HSA_ACQUIRING(X, hsa_signal_load, int64_t, Signal) \
  QUOTARIG_HSA_RELEASING(X, hsa_signal_store, void, Signal, int64_t) \
  X(hsa_signal_silent_store_relaxed, void, Signal, int64_t) \
  X(hsa_signal_silent_store_screlease, void, Signal, int64_t) \
  QUOTARIG_HSA_ANY_ORDER(X, hsa_signal_add, void, Signal, int64_t) \
  QUOTARIG_HSA_ANY_ORDER(X, hsa_signal_subtract, void, Signal, int64_t) \
  QUOTARIG_HSA_ANY_ORDER(X, hsa_signal_and, void, Signal, int64_t) \
  QUOTARIG_HSA_ANY_ORDER(X, hsa_signal_or, void, Signal, int64_t) \
  QUOTARIG_HSA_ANY_ORDER(X, hsa_signal_xor, void, Signal, int64_t) \
  QUOTARIG_HSA_ANY_ORDER(X, hsa_signal_exchange, int64_t, Signal, int64_t) \
  QUOTARIG_HSA_ANY_ORDER(X, hsa_signal_cas, int64_t, Signal, int64_t, int64_t) \
  QUOTARIG_HSA_ACQUIRING(X, hsa_signal_wait, int64_t, Signal, Condition, int64_t, uint64_t, \
                         WaitState) \
  X(hsa_amd_signal_wait_any, uint32_t, uint32_t, Signal*, Condition*, int64_t*, uint64_t, \
    WaitState, int64_t*) \
  X(hsa_amd_signal_value_pointer, Status, Signal, volatile int64_t**) \
  X(hsa_amd_signal_async_handler, Status, Signal, Condition, int64_t, SignalHandler, void*) \
  X(hsa_amd_async_function, Status, Callback, void*) \
  X(hsa_queue_create, Status, Agent, uint32_t, QueueType, QueueErrorHandler, void*, uint32_t, \
    uint32_t, Queue**) \
  X(hsa_queue_destroy, Status, Queue*) \
  QUOTARIG_HSA_ACQUIRING(X, hsa_queue_load_read_index, uint64_t, const Queue*) \
  QUOTARIG_HSA_ACQUIRING(X, hsa_queue_load_write_index, uint64_t, const Queue*) \
  QUOTARIG_HSA_RELEASING(X, hsa_queue_store_write_index, void, const Queue*, uint64_t) \
  QUOTARIG_HSA_ANY_ORDER(X, hsa_queue_add_write_index, uint64_t, const Queue*, uint64_t) \
  QUOTARIG_HSA_ANY_ORDER(X, hsa_queue_cas_write_index, uint64_t, const Queue*, uint64_t, uint64_t) \
  X(hsa_amd_queue_cu_set_mask, Status, const Queue*, uint32_t, const uint32_t*) \
  X(hsa_amd_queue_cu_get_mask, Status, const Queue*, uint32_t, uint32_t*) \
  X(hsa_amd_queue_set_priority, Status, Queue*, QueuePriority) \
  X(hsa_amd_profiling_set_profiler_enabled, Status, Queue*, int) \
  X(hsa_amd_profiling_async_copy_enable, Status, bool) \
  X(hsa_amd_profiling_get_dispatch_time, Status, Agent, Signal, ProfilingTime*) \
  X(hsa_amd_profiling_get_async_copy_time, Status, Signal, ProfilingTime*) \
  X(hsa_amd_profiling_convert_tick_to_system_domain, Status, Agent, uint64_t, uint64_t*) \
  X(hsa_code_object_reader_create_from_memory, Status, const void*, size_t, CodeObjectReader*) \
  X(hsa_code_object_reader_create_from_file, Status, int, CodeObjectReader*) \
  X(hsa_code_object_reader_destroy, Status, CodeObjectReader) \
  X(hsa_executable_create_alt, Status, Profile, RoundingMode, const char*, Executable*) \
  X(hsa_executable_load_agent_code_object, Status, Executable, Agent, CodeObjectReader, \
    const char*, LoadedCodeObject*) \
  X(hsa_executable_agent_global_variable_define, Status, Executable, Agent, const char*, void*) \
  X(hsa_executable_validate, Status, Executable, uint32_t*) \
  X(hsa_executable_validate_alt, Status, Executable, const char*, uint32_t*) \
  X(hsa_executable_get_info, Status, Executable, ExecutableInfo, void*) \
  X(hsa_executable_freeze, Status, Executable, const char*) \
  X(hsa_executable_destroy, Status, Executable) \
  X(hsa_executable_get_symbol_by_name, Status, Executable, const char*, const Agent*, Symbol*) \
  X(hsa_executable_iterate_symbols, Status, Executable, SymbolVisitor, void*) \
  X(hsa_executable_iterate_agent_symbols, Status, Executable, Agent, AgentSymbolVisitor, void*) \
  X(hsa_executable_symbol_get_info, Status, Symbol, SymbolInfo, void*)

// The same for ROCm 6's. The parameters of:
//   hsa_amd_vmem_address_reserve   result, size, address hint, [alignment,] flags
//   hsa_amd_vmem_handle_create     pool, size, memory type, flags, result
//   hsa_amd_vmem_map               address, size, offset, handle, flags
#define QUOTARIG_HSA_LATER_FUNCTIONS(X) \
  X(hsa_amd_memory_async_copy_on_engine, Status, void*, Agent, const void*, Agent, size_t, \
    uint32_t, const Signal*, Signal, uint32_t, bool) \
  X(hsa_amd_memory_copy_engine_status, Status, Agent, Agent, uint32_t*) \
  X(hsa_amd_queue_get_info, Status, Queue*, QueueInfo, void*) \
  X(hsa_amd_portable_export_dmabuf, Status, const void*, size_t, int*, uint64_t*) \
  X(hsa_amd_portable_close_dmabuf, Status, int) \
  X(hsa_amd_vmem_address_reserve, Status, void**, size_t, uint64_t, uint64_t) \
  X(hsa_amd_vmem_address_reserve_align, Status, void**, size_t, uint64_t, uint64_t, uint64_t) \
  X(hsa_amd_vmem_address_free, Status, void*, size_t) \
  X(hsa_amd_vmem_handle_create, Status, Pool, size_t, uint32_t, uint64_t, VmemHandle*) \
  X(hsa_amd_vmem_handle_release, Status, VmemHandle) \
  X(hsa_amd_vmem_retain_alloc_handle, Status, VmemHandle*, void*) \
  X(hsa_amd_vmem_map, Status, void*, size_t, size_t, VmemHandle, uint64_t) \
  X(hsa_amd_vmem_unmap, Status, void*, size_t) \
  X(hsa_amd_vmem_set_access, Status, void*, size_t, const MemoryAccess*, size_t) \
  X(hsa_amd_vmem_get_access, Status, void*, Permission*, Agent) \
  X(hsa_amd_vmem_export_shareable_handle, Status, int*, VmemHandle, uint64_t) \
  X(hsa_amd_vmem_import_shareable_handle, Status, int, VmemHandle*) \
  X(hsa_amd_vmem_get_alloc_properties_from_handle, Status, VmemHandle, Pool*, uint32_t*)
// clang-format on

namespace fn {
#define QUOTARIG_TYPE(name, result, ...) using name = result(__VA_ARGS__);
QUOTARIG_HSA_FUNCTIONS(QUOTARIG_TYPE)
QUOTARIG_HSA_LATER_FUNCTIONS(QUOTARIG_TYPE)
#undef QUOTARIG_TYPE
// New in ROCm 7. Its last parameter is flags.
using hsa_amd_portable_export_dmabuf_v2 = Status(const void*, size_t, int*, uint64_t*, uint64_t);
}  // namespace fn

}  // namespace quotarig::hsa
