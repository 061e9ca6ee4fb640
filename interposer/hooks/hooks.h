// Installers for the groups of hooks. Each patches a `library` that is mapped but not yet
// relocated, and returns false on failure. A group calls into the library instance in which it was
// last installed. REQUIRES: `container_settings` and `quota` in state.h are initialized.
#pragma once

#include <cstddef>

#include "interposer/hooks/symbol_table.h"

namespace quotarig::hooks {

// For HSA, before the other groups: discovers the GPUs at hsa_init, and makes the runtime's getenv
// return the container's variables. ResolveLibcFunctions must be called before any hook runs.
[[nodiscard]] bool HookAgents(const SymbolTable& library);
void ResolveLibcFunctions(const SymbolTable& libc);
// Whether another loaded instance of the interposer has already called HookAgents on `library`.
bool HasAgentHooks(const SymbolTable& library);

// For HSA: enforces the memory limit in the functions that every HIP allocator calls. HIP derives
// its own statuses and memory reports from the results, as it would on a smaller GPU.
[[nodiscard]] bool HookMemory(const SymbolTable& library);

// For HSA: enforces CU masks and queue priority.
[[nodiscard]] bool HookQueues(const SymbolTable& library);

// For HSA, after the other groups: enforces the GPU time limit. Before a queue is created,
// ResolveThreadFunctions must have been called with the program's libc, or with its libpthread
// where that is a separate library.
[[nodiscard]] bool HookLaunches(const SymbolTable& library);
void ResolveThreadFunctions(const SymbolTable& library);

// For the program's libc and libpthread: overrides reads of the VRAM files in /sys.
// HookStdioStreams extends that to stdio, and REQUIRES that `libc` is relocated.
[[nodiscard]] bool HookFiles(const SymbolTable& library);
void HookStdioStreams(const SymbolTable& libc);

// For HIP: charges managed memory, and distinguishes the program's allocations from HIP's internal
// ones. Supports several loaded instances. REQUIRES: instance_index < kMaxHipInstances.
[[nodiscard]] bool HookHip(const SymbolTable& library, size_t instance_index);

// For rocm_smi and amd_smi: reports the container's limit, usage and processes. Supports several
// loaded instances, since Python wheels bundle their own and amd_smi contains a rocm_smi.
inline constexpr size_t kMaxSmiInstances = 4;
[[nodiscard]] bool HookRocmSmi(const SymbolTable& library, size_t instance_index);
[[nodiscard]] bool HookAmdSmi(const SymbolTable& library, size_t instance_index);

}  // namespace quotarig::hooks
