// HIP's internal blit kernels. They are recognized by name and emulated, and do not count as the
// pod's kernels.
#pragma once

#include <variant>

#include "fakes/hsa/loader/executables.h"
#include "fakes/hsa/memory/transfers.h"

namespace quotarig::fake_hsa {

// Blocks a queue until a memory word satisfies a comparison with `value`, as hipStreamWaitValue32
// does.
struct MemoryWait {
  const void* address;
  size_t size;
  uint64_t value;
  uint64_t comparison;
  uint64_t mask;

  bool IsSatisfied() const;
};

// std::monostate represents a kernel that has no effect in the simulation.
using Blit = std::variant<std::monostate, TransferDescriptor, MemoryWait>;

bool IsBlit(const LoadedKernel& kernel);

// Decodes the `arguments` of a blit kernel. Reports an unmodelled kernel as unsupported and returns
// std::monostate.
Blit DecodeBlit(const LoadedKernel& kernel, const void* arguments);

}  // namespace quotarig::fake_hsa
