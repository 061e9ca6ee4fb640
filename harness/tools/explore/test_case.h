#pragma once

#include "harness/scenario/document/document_node.h"
#include "harness/tools/explore/injected_faults.h"
#include "harness/tools/explore/invariants.h"

namespace quotarig::explore {

// One run of the search. `file` is a complete scenario that `quotarig run` accepts.
struct TestCase {
  scenario::DocumentNode file;
  CheckOptions check_options;
  uint64_t seed = 0;
};

// Returns `scenario` with `faults` added as events. Removes what the faults may legitimately
// invalidate: the expectations, the expected status of each allocation and, if any fault is a kill,
// the barriers. Adds a probe process to the container of the first fault, which starts after all
// other processes should have ended. `flattened` is the result of scenario::FlattenScenario.
// REQUIRES: `faults` is not empty.
TestCase InjectFaults(const scenario::Scenario& scenario, scenario::DocumentNode flattened,
                      const ReferenceProfile& reference_profile, const InjectedFaults& faults,
                      uint64_t seed);

// Removes the barrier steps called `name`, or all of them if `name` is unset. A step list that
// would become empty gets a zero-length sleep.
void RemoveBarriers(scenario::DocumentNode& item, const std::optional<std::string>& name);

}  // namespace quotarig::explore
