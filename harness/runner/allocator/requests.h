// Converts scenario types to the types of interposer/scheduler.
#pragma once

#include "harness/scenario/model/scenario.h"
#include "interposer/scheduler/request.h"

namespace quotarig::allocator {

scheduler::Policies GetPolicies(const scenario::Cluster& cluster);
scheduler::PodRequest MakePodRequest(const scenario::Pod& pod);
// Returns the hardware's geometry, which may differ from what the device plugin registered.
scheduler::Geometry GetGeometry(const scenario::Gpu& gpu);

}  // namespace quotarig::allocator
