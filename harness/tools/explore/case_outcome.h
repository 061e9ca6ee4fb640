#pragma once

#include <string>

#include "harness/results/evaluation/result.h"
#include "harness/tools/explore/invariants.h"
#include "harness/tools/explore/reference_profile.h"

namespace quotarig::explore {

// The result that a worker returns for one run.
struct CaseOutcome {
  Violation violation;               // the first that ends the search, otherwise the last
  std::string known_failure_reason;  // set if `violation` is a known failure
  bool ends_search = false;       // `violation` is unknown, or its known failure has the check "*"
  size_t failed_check_count = 0;  // as `run` would report it
  std::string injection_points;   // describes where events with an `instruction` triggered
  results::Result result;         // only for a reference run
  ReferenceProfile reference_profile;  // only for a reference run

  bool is_failure() const { return ends_search && known_failure_reason.empty(); }
};

}  // namespace quotarig::explore
