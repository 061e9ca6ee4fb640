// The state of a scenario under construction, and the stages that build it.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "harness/scenario/model/scenario.h"
#include "harness/scenario/schema/table.h"

namespace quotarig::scenario {

// Maps the names of one kind of entity, such as "pod", to indices in insertion order.
class SymbolTable {
 public:
  explicit SymbolTable(std::string_view kind) : kind_(kind) {}
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;

  int Add(const std::string& name, const Origin& origin);  // throws InputError for a duplicate
  int Intern(const std::string& name, const Origin& origin);
  const std::string& operator[](int index) const { return entries_[index].name; }

  std::optional<int> Lookup(std::string_view name) const;

  // These throw InputError if nothing matches. A `pattern` that equals a name matches only that
  // name.
  int Resolve(const FieldValue& name) const;
  std::vector<int> MatchPattern(std::string_view pattern, const Origin& origin,
                                ExpansionLimit& expansion_limit) const;

 private:
  struct Entry {
    std::string name;
    Origin origin;
  };

  [[noreturn]] void RejectUnknownName(std::string_view name, const Origin& origin) const;

  std::string_view kind_;
  std::deque<Entry> entries_;  // a deque, because the keys of `indices_` point into it
  std::unordered_map<std::string_view, int> indices_;
};

struct ScenarioBuilder {
  FileStore& files;
  ExpansionLimit& expansion_limit;
  Scenario scenario;
  ComputeMode compute = ComputeMode::kMask;  // the cluster's default
  SmiAccess smi = SmiAccess::kWorking;       // the cluster's default
  SymbolTable nodes{"node"};
  SymbolTable gpus{"GPU"};
  SymbolTable kernels{"kernel"};
  SymbolTable sequences{"sequence"};
  SymbolTable barriers{"barrier"};
  SymbolTable pods{"pod"};
  SymbolTable failing_calls{"function"};
  std::vector<GpuId> gpu_ids;        // in the order of `gpus`
  std::vector<Origin> step_origins;  // by Step::id
  int64_t process_count = 0;
};

// Builds a Scenario, except for its name, file, directory and params. `parts` are the roots of the
// included files, followed by the root of the scenario file. Throws InputError.
Scenario BuildScenario(std::span<const DocumentNode* const> parts, FileStore& files,
                       ExpansionLimit& expansion_limit);

// The stages, in order. Each may refer only to what earlier stages have read.
void ReadNode(const Table& table, size_t table_index, ScenarioBuilder& builder);
void ReadKernel(const Table& table, ScenarioBuilder& builder);
void ReadPods(std::span<const Table> tables, ScenarioBuilder& builder);
// Checks blocks and sequences, and sets the party count of each barrier.
void ValidateSteps(ScenarioBuilder& builder);
void ReadEvent(const Table& table, ScenarioBuilder& builder);
void ReadExpectation(const Table& table, ScenarioBuilder& builder);

// Helpers shared by the stages.
Steps ReadSteps(const FieldValue& list, ScenarioBuilder& builder);
LaunchList ReadLaunches(const Table& table, ScenarioBuilder& builder);
std::vector<Process> ReadProcesses(const Table& owner, Instant start, ScenarioBuilder& builder);
Limits ReadLimits(const Table& table, const ScenarioBuilder& builder);
CuMask ReadCuList(const FieldValue& list);
void AddProcessCount(const Table& table, int64_t additional_count, ScenarioBuilder& builder);
std::vector<Gpu> ReadNodeAnnotation(const FieldValue& annotation, FileStore& files);
PciAddress MakeDefaultPciAddress(int package, int partition);
void CheckWithinDuration(const FieldValue& value, Instant time, const ScenarioBuilder& builder);
void CheckBeforeEnd(const FieldValue& value, Instant time, const ScenarioBuilder& builder);

// Returns the name of a process table that has none, given its `index` among its owner's `count`.
std::string MakeDefaultProcessName(size_t index, size_t count);
std::string MakeReplicaName(const std::string& name, int64_t index);

// Returns {name}, or NAME-0, NAME-1 and so on if `table` has `replicas`. Charges `expansion_limit`
// the table's cost plus `extra_cost` for each replica after the first.
std::vector<std::string> MakeReplicaNames(const Table& table, const std::string& name,
                                          int64_t extra_cost, ExpansionLimit& expansion_limit);

struct AddressMatch {
  PodAddress address;
  std::string name;
};
// Returns the matches of "pod[/container][/process]"; throws InputError if there are none. If the
// second of two components matches both a container and a process, the container wins, unless
// `prefer_processes` is set and the pod has one container.
std::vector<AddressMatch> ResolveAddress(const FieldValue& pattern, bool prefer_processes,
                                         ScenarioBuilder& builder);

}  // namespace quotarig::scenario
