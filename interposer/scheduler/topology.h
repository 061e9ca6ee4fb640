// Choosing several GPUs by how they are connected: numa-bind, link-bind and topology-aware.
#pragma once

#include <optional>
#include <vector>

#include "interposer/scheduler/preferences.h"
#include "interposer/scheduler/reasons.h"
#include "interposer/scheduler/request.h"

namespace quotarig::scheduler {

struct Candidate {
  int device_index = 0;  // in Node::devices
  const Device* device = nullptr;
  std::optional<Reason> rejection_reason;
};

// Sets `chosen` to the device indices of `count` candidates, or adds to `reasons` and returns
// false. `candidates` are in the order in which the GPU policy tries them.
bool ChooseConnected(std::vector<Candidate> candidates, int count, const Preferences& preferences,
                     std::vector<int>& chosen, Reasons& reasons);

}  // namespace quotarig::scheduler
