// Searches one scenario for a run that violates an invariant, and shrinks the failing case.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/results/report/shard.h"
#include "harness/tools/explore/case_evaluator.h"

namespace quotarig::explore {

struct SearchOptions {
  uint64_t first_seed = 1;
  uint64_t seed_count = 1;
  bool exhaustive = false;  // try every instruction with `first_seed` instead of more seeds
  report::Shard shard;
  bool is_testing_built_in = true;  // if false, the built-in interposer is the reference
  std::vector<std::string> overrides;
  std::span<const scenario::KnownFailure> known_failures;
};

struct SearchReport {
  // The first seed's result, with the status of the whole search and a message that describes the
  // search. On a violation, the first check describes it, and a failure carries the failing seed.
  results::Result result;
  // TOML text of a scenario that fails with that seed. Empty if nothing failed, or if the original
  // file could not be reduced and reproduces the failure as it is.
  std::string shrunk_scenario;
  std::string shrink_error;  // set if an error ended shrinking early
};

// Runs each scenario with the first seed and no injected faults. These runs are independent and the
// most informative, so they precede all searches.
std::vector<CaseOutcome> RunFirstSeed(std::span<const scenario::Scenario> scenarios,
                                      const SearchOptions& options, WorkerPool& workers);

// `first` is the scenario's outcome from RunFirstSeed. `scenario_index` is its index among the
// selected scenarios, and rotates the assignment of cases to shards.
SearchReport Explore(const scenario::Scenario& scenario, size_t scenario_index,
                     const CaseOutcome& first, const SearchOptions& options, WorkerPool& workers);

}  // namespace quotarig::explore
