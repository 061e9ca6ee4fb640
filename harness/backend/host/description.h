// Converts a scenario's nodes and GPUs to the descriptions that the fakes read.
#pragma once

#include "fakes/channel/protocol.h"
#include "harness/scenario/model/node.h"
#include "sim/device_profile.h"

namespace quotarig::backend {

uint64_t GetUniqueId(scenario::GpuId id);
channel::NodeDescription MakeDescription(const scenario::Node& node);
channel::GpuDescription MakeDescription(const scenario::Node& node, scenario::GpuId id);
channel::HostCosts GetHostCosts(const sim::DeviceProfile& profile);

}  // namespace quotarig::backend
