// Stream-ordered work that runs on the host: callbacks, and waits for or writes of a memory value.
#pragma once

#include "fakes/hip/stream/operation.h"

namespace quotarig::fake_hip {

// A host function. Runs on HSA's async handler thread and blocks the stream until it returns.
struct HostCall final : TypedOperation<hip::NodeType::kHost> {
  Status Run(const StreamPtr& stream) const override;

  hip::HostNodeParams params{};
};

// Keeps `resource` alive until all work now enqueued on `stream` has completed.
Status RetainUntilComplete(const StreamPtr& stream, std::shared_ptr<const void> resource);

StatusOr<HostCall> PrepareHostCall(const hip::HostNodeParams* parameters);

}  // namespace quotarig::fake_hip
