// The faults injected into a scenario's processes in one run, and their random generation.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/tools/explore/reference_profile.h"

namespace quotarig::explore {

// The `nth` call of `function` by the process at `target_index` in the reference profile.
struct CallSite {
  size_t target_index = 0;
  scenario::RuntimeFunction function{};
  uint64_t nth = 0;
  std::vector<run_log::InstructionEffect>
      effects;  // per instruction; filled in by tracing the call
};

// Becomes one [[event]] of the test case.
struct InjectedFault {
  scenario::EventKind kind = scenario::EventKind::kKill;  // or kPause or kDelay
  size_t target_index = 0;
  Instant at{};
  Duration duration{};  // duration of a pause, or maximum of a delay
  scenario::RuntimeFunction function{};
  uint64_t nth = 0;
  uint64_t instruction = 0;  // 0 if the fault is triggered by time
};
using InjectedFaults = std::vector<InjectedFault>;

// Returns every allocation or free call of the process at `target_index`.
std::vector<CallSite> ListAllCallSites(const ReferenceProfile& reference_profile,
                                       size_t target_index);
// Returns a bounded sample of first and second calls. A second call represents all later ones.
std::vector<CallSite> SampleCallSites(const ReferenceProfile& reference_profile);

// Returns the 1-based instruction numbers at which injecting `kind` may have a different result
// than one instruction earlier. Kills are equivalent until the process writes memory; pauses, until
// it reads or writes.
std::vector<uint64_t> ListDistinctInstructions(const CallSite& site, scenario::EventKind kind);

// Returns true for one seed in four, which runs the scenario without injected faults.
bool IsFaultFreeSeed(uint64_t seed);
// Returns one to three faults, determined by `seed`. REQUIRES: `reference_profile` is not empty.
InjectedFaults GenerateFaults(uint64_t seed, const ReferenceProfile& reference_profile,
                              std::span<const CallSite> sites);

}  // namespace quotarig::explore
