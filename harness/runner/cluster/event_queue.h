#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "base/time.h"

namespace quotarig::runner {

// Orders actions that are scheduled for the same instant. Faults run first. Pod deletions free
// resources before pods are placed. Pods that already have a placement or a node precede those that
// need scheduling. Kills run last, so that they apply to processes started at that instant.
enum class EventPriority : uint8_t {
  kFault,
  kDeletePod,
  kCreateBoundPod,
  kCreatePinnedPod,
  kPlacePods,
  kCreatePod,
  kStartProcess,
  kKill
};

// Scheduled actions, ordered by time and then priority. Equal keys keep insertion order.
using EventQueue = std::multimap<std::pair<Instant, EventPriority>, std::function<void()>>;

}  // namespace quotarig::runner
