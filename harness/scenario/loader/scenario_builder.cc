#include "harness/scenario/loader/scenario_builder.h"

#include <fmt/core.h>

#include "harness/scenario/model/glob.h"
#include "harness/scenario/model/limits.h"

namespace quotarig::scenario {
namespace {

void ReadCluster(const Table& table, ScenarioBuilder& builder) {
  builder.scenario.cluster = {.node_policy = table.GetKeywords("node_policy"),
                              .gpu_policy = table.GetKeywords("gpu_policy"),
                              .cu_policy = table.GetKeywords("cu_policy"),
                              .counts_cus = table.GetKeywords("gpucores_unit") == "cus"};
  if (table.Has("gpumem_quota")) {
    builder.scenario.cluster.quota_memory_mib = static_cast<int>(table.GetInteger("gpumem_quota"));
  }
  if (table.Has("gpucores_quota")) {
    builder.scenario.cluster.quota_cores = static_cast<int>(table.GetInteger("gpucores_quota"));
  }
  builder.scenario.cluster.sleep_overshoot = table.GetOptionalDuration("sleep_overshoot");
  builder.compute = static_cast<ComputeMode>(table.GetChoiceIndex("compute"));
  builder.smi = static_cast<SmiAccess>(table.GetChoiceIndex("smi"));
}

void ReadSequences(const std::vector<Table>& tables, ScenarioBuilder& builder) {
  // Register all names first, because a sequence may refer to a later one.
  for (const Table& table : tables) builder.sequences.Add(table.item().key, table.origin());
  for (const Table& table : tables) {
    builder.scenario.sequences.push_back({table.item().key, ReadSteps(table["steps"], builder)});
  }
}

std::vector<Table> CollectTables(std::span<const DocumentNode* const> parts, std::string_view key) {
  std::vector<Table> tables;
  for (const DocumentNode* part : parts) {
    for (const Table& table : Table(*part, TableId::kScenario).GetTables(key))
      tables.push_back(table);
  }
  return tables;
}

}  // namespace

int SymbolTable::Add(const std::string& name, const Origin& origin) {
  if (const auto found = indices_.find(name); found != indices_.end()) {
    ThrowInputError(origin, fmt::format("there is already a {} {}, at {}", kind_, Quote(name),
                                        ToString(entries_[found->second].origin.location())));
  }
  return Intern(name, origin);
}

int SymbolTable::Intern(const std::string& name, const Origin& origin) {
  if (const auto found = indices_.find(name); found != indices_.end()) return found->second;
  entries_.push_back({name, origin});
  return indices_[entries_.back().name] = static_cast<int>(entries_.size() - 1);
}

std::optional<int> SymbolTable::Lookup(std::string_view name) const {
  const auto found = indices_.find(name);
  return found != indices_.end() ? std::optional(found->second) : std::nullopt;
}

int SymbolTable::Resolve(const FieldValue& name) const {
  const auto found = indices_.find(name.AsString());
  if (found == indices_.end()) RejectUnknownName(name.AsString(), name.origin());
  return found->second;
}

std::vector<int> SymbolTable::MatchPattern(std::string_view pattern, const Origin& origin,
                                           ExpansionLimit& expansion_limit) const {
  if (const auto found = indices_.find(pattern); found != indices_.end()) return {found->second};
  expansion_limit.Charge(origin, static_cast<int64_t>(entries_.size()) / kComparisonsPerValue);
  std::vector<int> matches;
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (MatchesGlob(pattern, entries_[i].name)) matches.push_back(static_cast<int>(i));
  }
  if (matches.empty()) RejectUnknownName(pattern, origin);
  return matches;
}

void SymbolTable::RejectUnknownName(std::string_view name, const Origin& origin) const {
  const std::string replica_prefix = std::string(name) + "-";
  const std::string hint =
      entries_.empty() ? "; none is defined"
      : indices_.contains(replica_prefix + "0")
          ? fmt::format("; for its replicas write {}", Quote(replica_prefix + "*"))
          : FormatSuggestion(name, ListNames(entries_));
  ThrowInputError(origin, fmt::format("no {} matches {}{}", kind_, Quote(name), hint));
}

Scenario BuildScenario(std::span<const DocumentNode* const> parts, FileStore& files,
                       ExpansionLimit& expansion_limit) {
  const Table root(*parts.back(), TableId::kScenario);
  ScenarioBuilder builder{files, expansion_limit};
  if (root.Has("description")) builder.scenario.description = root.GetString("description");
  builder.scenario.tags = root.GetStringList("tags");
  builder.scenario.duration = root.GetOptionalDuration("duration");
  ReadCluster(root.GetTable("cluster"), builder);
  std::vector<Table> nodes = CollectTables(parts, "node");
  const DocumentNode default_node{root.origin()};
  if (nodes.empty()) nodes.emplace_back(default_node, TableId::kNode);
  for (size_t i = 0; i < nodes.size(); ++i) ReadNode(nodes[i], i, builder);
  for (const Table& kernel : CollectTables(parts, "kernel")) ReadKernel(kernel, builder);
  ReadSequences(CollectTables(parts, "sequence"), builder);
  const std::vector<Table> pods = root.GetTables("pod");
  ReadPods(pods, builder);
  if (pods.empty()) {
    ThrowInputError(root.origin(),
                    "a scenario needs at least one [[pod]]; a file that is only for include "
                    "cannot run, and is skipped in a directory if it has no description");
  }
  if (builder.scenario.pods.empty()) {
    const Table& first = pods.front();
    if (first.Has("replicas")) first["replicas"].Reject("is 0, so the scenario has no pod");
    first["manifest"].Reject(
        "creates no pod, because it has replicas: 0, or only objects that are suspended, finished "
        "or without a pod template; change that, or set replicas in this [[pod]]");
  }
  ValidateSteps(builder);
  for (const Table& event : root.GetTables("event")) ReadEvent(event, builder);
  for (const Table& expect : root.GetTables("expect")) ReadExpectation(expect, builder);
  builder.scenario.step_count = static_cast<int>(builder.step_origins.size());
  return std::move(builder.scenario);
}

void CheckWithinDuration(const FieldValue& value, Instant time, const ScenarioBuilder& builder) {
  const std::optional<Duration>& duration = builder.scenario.duration;
  if (duration && time > kStartTime + *duration) {
    value.Reject(fmt::format("resolves to {}s, after the scenario's duration of {}s",
                             ToSeconds(time), ToSeconds(*duration)));
  }
}

void CheckBeforeEnd(const FieldValue& value, Instant time, const ScenarioBuilder& builder) {
  CheckWithinDuration(value, time, builder);
  if (builder.scenario.duration == time - kStartTime) {
    value.Reject(fmt::format(
        "resolves to {}s, but must be before the end of the scenario's duration", ToSeconds(time)));
  }
}

std::string MakeDefaultProcessName(size_t index, size_t count) {
  return count == 1 ? "main" : fmt::format("p{}", index);
}

std::string MakeReplicaName(const std::string& name, int64_t index) {
  return fmt::format("{}-{}", name, index);
}

std::vector<std::string> MakeReplicaNames(const Table& table, const std::string& name,
                                          int64_t extra_cost, ExpansionLimit& expansion_limit) {
  if (table.item().Find("replicas") == nullptr) return {name};
  const int64_t count = table.GetInteger("replicas");
  if (count > 1)
    expansion_limit.Charge(table["replicas"].origin(),
                           (count - 1) * (ComputeCost(table.item()) + extra_cost));
  std::vector<std::string> names;
  names.reserve(count);
  for (int64_t i = 0; i < count; ++i) names.push_back(MakeReplicaName(name, i));
  return names;
}

}  // namespace quotarig::scenario
