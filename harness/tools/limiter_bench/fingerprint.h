// The cache key by which cells share a solo reference run.
#pragma once

#include <string>

#include "harness/scenario/model/scenario.h"

namespace quotarig::limiter_bench {

// Two MakeSoloScenario results have equal fingerprints only if their pods behave identically,
// ignoring their time limits. Every field of the scenario model is part of the fingerprint unless
// the implementation clears it, so a new field can only prevent reuse. Device profiles are compared
// by address.
std::string ComputeFingerprint(const scenario::Scenario& single_pod_scenario);

}  // namespace quotarig::limiter_bench
