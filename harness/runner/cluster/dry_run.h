#pragma once

#include "harness/results/run_log/run_log.h"
#include "harness/runner/allocator/allocator.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::runner {

// Computes pod placements without starting any process. Process exit times are unknown without a
// run, so each pod holds its allocation until its `stop` time. The result contains only the pod
// records and, if the allocator fails, the abort reason.
run_log::RunLog PlanPlacements(const scenario::Scenario& scenario, allocator::Allocator& allocator);

}  // namespace quotarig::runner
