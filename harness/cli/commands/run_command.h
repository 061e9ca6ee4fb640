// The parts of `run` that `replay` also uses.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "harness/cli/options/run_flags.h"
#include "harness/cli/output/console.h"
#include "harness/results/evaluation/result.h"
#include "harness/scenario/document/bundle.h"
#include "harness/scenario/model/known_failure.h"

namespace quotarig::cli {

// `flags` must outlive the returned options.
Options MakeRunCommandOptions(RunFlags* flags);

struct Suite {
  std::vector<scenario::Scenario> scenarios;  // after selection, before sharding
  scenario::Bundles bundles;                  // needed only for --record
  std::vector<scenario::KnownFailure> known_failures;
  InputFiles inputs;
  // If set, called after the per-scenario lines are printed.
  std::function<void(std::span<const results::Result>, Console&)> on_results;
};

int RunSuite(Suite suite, const RunFlags& flags);

}  // namespace quotarig::cli
