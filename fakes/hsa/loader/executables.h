// Loaded code objects. Only kernel names, segment sizes and variable contents are kept; no code
// executes.
#pragma once

#include <memory>

#include "abi/amdgpu_elf.h"
#include "abi/hsa_extensions.h"
#include "fakes/hsa/agent/topology.h"

namespace quotarig::fake_hsa {

// Its address is both the symbol handle and the `kernel_object` of dispatch packets.
struct alignas(64) LoadedKernel {
  abi::KernelDescriptor descriptor;
  std::string name;  // without ".kd"
  size_t argument_count;
  bool is_ordinary;  // neither a blit nor the probe
  hsa::Agent agent;
  // Low 32 bits: the device's kernel ID. High 32 bits: 1 + the fork generation that registered it.
  std::atomic<uint64_t> cached_kernel_id = 0;

  uint32_t GetKernelId() {
    if (cached_kernel_id >> 32 != uint64_t{fakes::GetForkGeneration()} + 1) RegisterKernel();
    return static_cast<uint32_t>(cached_kernel_id);
  }
  [[gnu::cold]] void RegisterKernel();

  // Copies the kernel arguments at `address` into a T. Bytes beyond kernarg_size are zero.
  template <typename T>
  T ReadArguments(const void* address) const {
    T arguments{};
    if (address == nullptr) return arguments;
    if (descriptor.kernarg_size >= sizeof arguments) {
      std::memcpy(&arguments, address, sizeof arguments);
    } else {
      std::memcpy(&arguments, address, descriptor.kernarg_size);
    }
    return arguments;
  }
};

// Returns null if `kernel_object` is unknown. The result is valid until its executable is
// destroyed.
LoadedKernel* FindKernel(uint64_t kernel_object);

extern const hsa::LoaderTable kLoaderTable;

}  // namespace quotarig::fake_hsa
