// Loads and filters the scenarios that a command runs.
#pragma once

#include <string>
#include <vector>

#include "harness/cli/options/command.h"
#include "harness/cli/options/input_files.h"
#include "harness/scenario/document/bundle.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::cli {

struct Selection {
  std::vector<std::string> paths;
  std::vector<std::string> filters;
  std::vector<std::string> names;
  std::vector<std::string> tags;
  std::vector<std::string> overrides;
};

void AddSelectionFlags(Options& options, Selection& selection, bool needs_path = true);

// Returns all scenarios under `selection.paths`, unfiltered. Adds their source files and programs
// to `inputs`. Throws InputError.
std::vector<scenario::Scenario> ReadAllScenarios(const Selection& selection, InputFiles& inputs,
                                                 scenario::Bundles* bundles = nullptr);

// Keeps the scenarios that match --filter, --only and --tag. Throws UsageError if none remains, or
// if a value of --only or --tag matches none of `scenarios`.
void FilterScenarios(std::vector<scenario::Scenario>& scenarios, const Selection& selection);

}  // namespace quotarig::cli
