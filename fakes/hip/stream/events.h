// Event operations for kernel launches and graphs.
#pragma once

#include "fakes/hip/stream/operation.h"

namespace quotarig::fake_hip {

class Event;

// Records or waits for an event, depending on `type`. Keeps the event alive.
template <hip::NodeType type>
struct EventOperation final : TypedOperation<type> {
  static StatusOr<EventOperation> Prepare(hip::Event handle);
  Status Run(const StreamPtr& stream) const override;

  std::shared_ptr<Event> event;
};

using EventRecordOperation = EventOperation<hip::NodeType::kEventRecord>;
using EventWaitOperation = EventOperation<hip::NodeType::kWaitEvent>;

}  // namespace quotarig::fake_hip
