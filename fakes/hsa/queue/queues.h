// AQL queues. There is no packet processor thread: the thread that rings the doorbell processes the
// packets.
#pragma once

#include "fakes/hsa/agent/topology.h"

namespace quotarig::fake_hsa {

// A queue in the device model.
struct DeviceQueue {
  const Agent* gpu;
  uint32_t queue_id;
  const CuMask* mask = nullptr;  // valid during submission; empty if unmasked
};

// Creates an unmasked queue. Returns nullopt if `gpu` has a fault or no queue is available.
std::optional<DeviceQueue> CreateDeviceQueue(const Agent& gpu, channel::QueueKind kind);

// Submits the packets up to `index`, stopping at the first whose header is not yet written.
void RingDoorbell(hsa::Queue* handle, int64_t index);

void DestroyAllQueues();

}  // namespace quotarig::fake_hsa
