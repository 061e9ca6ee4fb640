#include "harness/results/record/record_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "harness/results/evaluation/evaluate.h"
#include "harness/scenario/document/document_node.h"
#include "harness/scenario/loader/loader.h"
#include "harness/scenario/model/scenario_name.h"
#include "harness/support/text/strings.h"

namespace quotarig::record {

using scenario::Scenario;

std::string_view GetVersion() { return VERSION; }

RecordFile BuildRecordFile(const RunOptions& options, std::span<const Scenario> scenarios,
                           const scenario::Bundles& bundles,
                           std::span<const scenario::KnownFailure> known_failures) {
  RecordFile record_file{.version = std::string(GetVersion()), .options = options};
  std::map<std::string, size_t> indices;
  for (const Scenario& item : scenarios) {
    const auto [index, is_new] = indices.emplace(item.file, record_file.sources.size());
    if (is_new) record_file.sources.push_back(bundles.at(item.file));
    ScenarioEntry& entry = record_file.entries.emplace_back(ScenarioEntry{
        .source_index = index->second,
        .name_in_source = std::string(scenario::StripDirectoryPrefix(item.name, item.file))});
    for (const Command& command : ListCommands(item))
      entry.programs.push_back(ComputeFingerprint(command.path));
  }
  for (const scenario::KnownFailure& failure : known_failures) {
    const auto is_matched = [&](const Scenario& item) { return results::AppliesTo(failure, item); };
    if (std::ranges::any_of(scenarios, is_matched)) record_file.known_failures.push_back(failure);
  }
  return record_file;
}

std::vector<Scenario> LoadScenarios(const RecordFile& record_file) {
  std::map<uint64_t, std::map<std::string, Scenario>> cells;  // by source and name
  std::vector<Scenario> scenarios;
  for (const ScenarioEntry& entry : record_file.entries) {
    const scenario::Bundle& source = record_file.sources[entry.source_index];
    const auto [source_entry, is_new] = cells.try_emplace(entry.source_index);
    if (is_new) {
      for (Scenario& item : scenario::ReadBundle(source)) {
        const std::string name = item.name;
        source_entry->second.emplace(name, std::move(item));
      }
    }
    auto cell = source_entry->second.extract(entry.name_in_source);
    if (cell.empty()) {
      scenario::ThrowInputError(
          scenario::Origin::FromName(source.path()),
          fmt::format("the recorded scenario {} is not defined in this file, or is recorded twice",
                      Quote(entry.name_in_source)));
    }
    scenarios.emplace_back(std::move(cell.mapped())).name = entry.result.name;
  }
  return scenarios;
}

}  // namespace quotarig::record
