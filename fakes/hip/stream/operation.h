// A validated, self-contained stream operation, which can also be stored in a graph node.
#pragma once

#include "fakes/hip/stream/streams.h"

namespace quotarig::fake_hip {

class Operation {
 public:
  virtual ~Operation() = default;

  virtual hip::NodeType type() const = 0;
  // Enqueues the operation on `stream`, even if `stream` is capturing.
  virtual Status Run(const StreamPtr& stream) const = 0;
  // Returns the device that must run the operation, or null if any device can.
  virtual const Device* device() const { return nullptr; }

 protected:
  Operation() = default;
  Operation(const Operation&) = default;
  Operation& operator=(const Operation&) = default;
};

using OperationPtr = std::shared_ptr<const Operation>;

template <hip::NodeType node_type>
struct TypedOperation : Operation {
  static constexpr hip::NodeType kType = node_type;
  hip::NodeType type() const final { return kType; }
};

struct EmptyOperation final : TypedOperation<hip::NodeType::kEmpty> {
  Status Run(const StreamPtr& /*stream*/) const override { return kSuccess; }
};

}  // namespace quotarig::fake_hip
