// Kernel launches.
#pragma once

#include "fakes/hip/module/modules.h"
#include "fakes/hip/stream/operation.h"

namespace quotarig::fake_hip {

struct Launch final : TypedOperation<hip::NodeType::kKernel> {
  Status Run(const StreamPtr& stream) const override;
  const Device* device() const override { return function->device; }

  // The result points into this object's copy of the arguments. REQUIRES: a GraphLock.
  hip::KernelNodeParams GetNodeParams() const;

  FunctionPtr function;
  void* kernel_handle = nullptr;  // the host stub or function handle that the program passed
  hsa::DispatchPacket packet{};
  std::vector<std::byte> arguments;
  mutable std::vector<void*> argument_pointers;
};

// `parameters->func` is a function handle or a host stub. A stub resolves on the current device.
StatusOr<Launch> PrepareLaunch(const hip::KernelNodeParams* parameters);

}  // namespace quotarig::fake_hip
