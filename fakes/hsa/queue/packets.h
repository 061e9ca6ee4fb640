// Translates AQL packets into channel commands.
#pragma once

#include "fakes/hsa/queue/queues.h"

namespace quotarig::fake_hsa {

// A packet of any type: the header and the completion signal have the same offsets in all of them.
using Packet = hsa::DispatchPacket;

// Submits exactly one command to `queue`, or none on error, in which case the reason is reported.
// `index` is the number of commands submitted before. Does not access `packet` or its kernel
// arguments after returning.
Status SubmitPacket(const DeviceQueue& queue, uint64_t index, const Packet& packet);

}  // namespace quotarig::fake_hsa
