#include "harness/cli/options/selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <string_view>

#include "harness/scenario/document/paths.h"
#include "harness/scenario/loader/loader.h"
#include "harness/scenario/model/glob.h"
#include "harness/support/text/strings.h"

namespace quotarig::cli {
namespace {

bool IsSelected(const scenario::Scenario& scenario, const Selection& selection) {
  const auto matches = [&](const std::string& filter) {
    const bool is_glob = filter.find_first_of("*?") != std::string::npos;
    return scenario::MatchesGlob(is_glob ? filter : "*" + filter + "*", scenario.name);
  };
  const auto has_tag = [&](const std::string& tag) {
    return std::ranges::count(scenario.tags, tag) > 0;
  };
  return (selection.filters.empty() || std::ranges::any_of(selection.filters, matches)) &&
         (selection.names.empty() || std::ranges::count(selection.names, scenario.name) > 0) &&
         (selection.tags.empty() || std::ranges::any_of(selection.tags, has_tag));
}

// Otherwise a misspelled value would go unnoticed whenever another value matches.
void CheckEachMatches(std::string_view flag, const std::vector<std::string>& values,
                      std::string_view noun, const std::set<std::string_view>& valid_values) {
  for (const std::string& value : values) {
    if (valid_values.contains(value)) continue;
    throw UsageError(
        fmt::format("{} {}: none of the scenarios has this {}{}", flag, value, noun,
                    FormatSuggestion(value, {valid_values.begin(), valid_values.end()})));
  }
}

}  // namespace

void AddSelectionFlags(Options& options, Selection& selection, bool needs_path) {
  options.AddList("PATH", selection.paths, "", "Scenario files, or directories of them")
      .is_required = needs_path;
  options.AddList("--filter", selection.filters, "TEXT",
                  "Only scenarios whose name contains this, or matches it if it has * or ?");
  options.AddList("--only", selection.names, "NAME", "Only the scenario with exactly this name");
  options.AddList("--tag", selection.tags, "TAG", "Only scenarios with this tag");
  options.AddList("--set", selection.overrides, "NAME=VALUE", "Fix one value of a [matrix]");
}

std::vector<scenario::Scenario> ReadAllScenarios(const Selection& selection, InputFiles& inputs,
                                                 scenario::Bundles* bundles) {
  scenario::Bundles loaded_bundles;
  std::vector<scenario::Scenario> scenarios =
      scenario::ReadScenarios(selection.paths, selection.overrides, loaded_bundles);
  // Fragments and known-failure files in a directory are not part of any bundle.
  for (const scenario::FoundFile& file : scenario::FindFiles(selection.paths))
    inputs.Add(file.path);
  for (const auto& [path, bundle] : loaded_bundles) inputs.AddBundle(bundle);
  inputs.AddPrograms(scenarios);
  if (bundles != nullptr) *bundles = std::move(loaded_bundles);
  return scenarios;
}

void FilterScenarios(std::vector<scenario::Scenario>& scenarios, const Selection& selection) {
  const size_t scenario_count = scenarios.size();
  if (scenario_count == 0) throw UsageError("no scenario file found in the given paths");
  std::set<std::string_view> names;
  std::set<std::string_view> tags;
  for (const scenario::Scenario& scenario : scenarios) {
    names.insert(scenario.name);
    tags.insert(scenario.tags.begin(), scenario.tags.end());
  }
  CheckEachMatches("--only", selection.names, "name", names);
  CheckEachMatches("--tag", selection.tags, "tag", tags);
  std::erase_if(scenarios, [&](const scenario::Scenario& scenario) {
    return !IsSelected(scenario, selection);
  });
  if (scenarios.empty()) {
    throw UsageError(fmt::format(
        "--filter, --only and --tag leave none of the {} scenarios; see --list", scenario_count));
  }
}

}  // namespace quotarig::cli
