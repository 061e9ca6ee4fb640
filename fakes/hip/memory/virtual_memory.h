// HIP virtual memory management: address ranges and physical memory that are mapped explicitly.
#pragma once

#include "fakes/hip/memory/memory.h"

namespace quotarig::fake_hip {

inline constexpr size_t kMappingGranularity = 4096;

// Maps `handle` at the address range of `block` and registers `block`. Returns false on failure.
bool MapBlock(const Block& block, hsa::VmemHandle handle);

// Drops the program's references to the device's handles, as a reset does.
void ReleasePhysicalMemory(const Device& device);

}  // namespace quotarig::fake_hip
