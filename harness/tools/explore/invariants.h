// Invariants that must hold under any injected fault. See docs/guides/explore.md for the rationale.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "harness/results/evaluation/result.h"
#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::explore {

inline constexpr Duration kGracePeriod = std::chrono::seconds(5);

// Selects the checks that apply to one run in addition to the invariants.
struct CheckOptions {
  bool use_scenario_checks = false;
  bool has_kills = false;
  std::set<std::string>
      must_terminate;  // processes that must end within `hang_timeout` of starting
  Duration hang_timeout{};
  std::string probe_process;  // address of the process that allocates the whole limit, or empty
};

struct Violation {
  enum class Kind : uint8_t { kNone, kInvariant, kScenarioCheck, kSlowAbort };

  Kind kind = Kind::kNone;
  std::string name;       // check name, matched against known failures
  std::string signature;  // identifies the violation; invariant under shrinking
  std::string message;
  std::string expectation;  // [[expect]] body that `run` needs to detect the violation, or empty
};

// Returns the run's violations, invariants first. `result` is the evaluation of `scenario` and
// `run_log`.
std::vector<Violation> FindViolations(const scenario::Scenario& scenario,
                                      const run_log::RunLog& run_log, const results::Result& result,
                                      const CheckOptions& check_options);

// Returns false if the environment of `container` overrides its memory limit or visible devices, or
// replaces the interposer.
bool UsesAllocatedLimit(const scenario::Container& container);

}  // namespace quotarig::explore
