// This process's GPU allocations, shared by the allocation hooks and the export and import hooks.
#pragma once

#include "interposer/hooks/state.h"
#include "interposer/hooks/virtual_memory.h"
#include "interposer/support/handle_table.h"
#include "interposer/support/process_local.h"

namespace quotarig::hooks {

inline constinit support::HandleTable<Charge> block_charges;  // from pools and regions, by address
inline constinit VirtualMemoryTracker virtual_memory(quota);

// Process-local. Guards `virtual_memory`, exports and imports. Held across the call into the
// runtime, so that accounting updates happen in the same order as the calls.
inline constinit support::Mutex* allocations_mutex = nullptr;

// Installs the hooks for exports and imports. Called by HookMemory.
[[nodiscard]] bool HookSharing(const SymbolTable& library);

}  // namespace quotarig::hooks
