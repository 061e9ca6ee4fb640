// State shared by all groups of hooks. It is constant-initialized and trivially destructible, since
// other libraries' constructors and destructors call the hooks.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "interposer/hooks/hsa_functions.h"
#include "interposer/hooks/quota.h"
#include "interposer/hooks/symbol_table.h"
#include "interposer/hooks/topology.h"
#include "interposer/settings/settings.h"

namespace quotarig::hooks {

inline constexpr size_t kMaxHipInstances = 4;

// The address range of each loaded instance of HIP.
struct HipLibraries {
  std::array<AddressRange, kMaxHipInstances> address_ranges;

  bool Contains(const void* address) const {
    return std::ranges::any_of(address_ranges,
                               [&](const AddressRange& range) { return range.Contains(address); });
  }
};

inline constinit settings::Settings container_settings;  // set before any code of the program runs
inline constinit MemoryQuota quota;
inline constinit HsaFunctions original_hsa;   // set as HSA is loaded
inline constinit Topology topology;           // set by hsa_init
inline constinit HipLibraries hip_libraries;  // set as HIP is loaded

// What the HSA hooks need to know about the HIP call that this thread is executing.
struct HipCallContext {
  // The size that the program requested, if known. A block of another size is internal to HIP.
  std::optional<size_t> size;
  // For managed memory: the charge made in advance. It is transferred to the block if HIP allocates
  // one from HSA, so that the memory is charged once.
  std::optional<Charge> precharge;
  // The GPU whose available memory HIP queried.
  const Gpu* queried_gpu = nullptr;
};

// Null outside HIP's allocators. The default model of TLS would need the dynamic linker's symbols.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local HipCallContext* current_hip_call =
    nullptr;

}  // namespace quotarig::hooks
