// Derives the scenarios to run from a cell: one per limiter variant, and one solo scenario per
// limited pod.
#pragma once

#include <optional>
#include <vector>

#include "harness/scenario/model/scenario.h"
#include "harness/tools/limiter_bench/measurement.h"

namespace quotarig::limiter_bench {

// Returns the sum of the limits of `containers` on `gpu`, in percent. Returns nullopt unless `pod`
// has a GPU time limit below 100.
std::optional<int> GetTimeLimit(const scenario::Scenario& cell, int pod,
                                const std::vector<int>& containers, const scenario::Gpu& gpu);

// Returns the pods that run a process under a GPU time limit.
std::vector<int> ListLimitedPods(const scenario::Scenario& cell);

// Throws InputError if a solo run of a limited pod would not be comparable.
void CheckMeasurable(const scenario::Scenario& cell);

// Returns the pod index of each pod process, indexed by run_log::ProcessId.
std::vector<int> MapProcessesToPods(const scenario::Scenario& scenario);

// Returns `cell` with `noise_profile` applied and its time limits enforced by `compute`. Only
// expectations on exit code and phase are kept, since they mark a pod's failure as expected.
scenario::Scenario MakeVariant(scenario::Scenario cell, scenario::ComputeMode compute,
                               NoiseProfile noise_profile);

// Returns the index of the first node with the same GPUs as `node`.
int FindFirstEquivalentNode(const scenario::Scenario& cell, int node);

// Returns a scenario that runs only `pod`, on `node`. It is the last pod of the result.
scenario::Scenario MakeSoloScenario(const scenario::Scenario& cell, int pod, int node);

}  // namespace quotarig::limiter_bench
