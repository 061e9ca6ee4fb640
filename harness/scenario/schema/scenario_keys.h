// The specification of every table and key of a scenario file. The parser takes known keys, types,
// ranges and defaults from it, and the JSON Schema and the reference page are generated from it.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "harness/support/text/strings.h"

namespace quotarig::scenario {

inline constexpr int kFormatVersion = 1;

enum class TableId : uint8_t {
  kScenario,
  kCluster,
  kNode,
  kDaemon,
  kKernel,
  kSequence,
  kPod,
  kContainer,
  kLimits,
  kProcess,
  kEvent,
  kExpect,
  kHardware,
  // Steps. The first key of each identifies the kind of step.
  kCall,
  kLaunch,
  kLaunches,
  kSleep,
  kBarrier,
  kFork,
  kExec,
  kParallel,
  kCopy,
  kPlay,
  kReturns,
  // The known-failures file.
  kKnownFailures,
  kFailure,
};

enum class KeyType : uint8_t {
  kString,
  kName,
  kBoolean,
  kInteger,  // from `min` to `max`
  kNumber,   // from `min` to `max`
  kPercent,
  kSize,
  kMebibytes,
  kDuration,     // must be positive if `min` is
  kChoice,       // one of `choices`
  kChoiceList,   // several of `choices`, comma-separated
  kFraction,     // from 0 to 1, or one of two `choices`, which mean 0 and 1
  kStatusList,   // one of `choices`, or a list of them
  kMetricValue,  // depends on the metric
  kIntegerList,
  kStringList,
  kStringMap,
  kMatrix,
  kSteps,
  kBranches,
  kTable,        // one `table`
  kTables,       // a list of them
  kNamedTables,  // a table of them
};

struct KeySpec {
  std::string_view name;
  KeyType type;
  std::string_view help;
  bool required = false;
  std::string default_value;  // parsed as the value if the key is omitted; empty for none
  int64_t min = 0;
  int64_t max = std::numeric_limits<int64_t>::max();
  StringViews choices;
  TableId table = TableId::kScenario;
};

struct TableSpec {
  TableId id;
  std::string_view name;   // in the schema
  std::string_view title;  // in messages and the reference page
  std::string_view help;
  std::vector<KeySpec> keys;

  const KeySpec* Find(std::string_view key) const;
};

std::span<const TableSpec> GetTableSpecs();  // in the order of TableId
std::span<const TableSpec> GetStepSpecs();
const TableSpec& GetTableSpec(TableId id);

// Returns whether a key of `limits` is an unrelated Kubernetes resource, as opposed to an amd.com
// resource or a misspelling of one.
bool IsForeignResource(std::string_view key);
// A regular expression that matches a superset of those keys.
inline constexpr std::string_view kForeignResourcePattern =
    R"(^(cpu|memory|ephemeral-storage)$|^hugepages-|^(?!amd\.com/).*/)";

const StringViews& GetPhaseNames();
const StringViews& GetReasonNames();

}  // namespace quotarig::scenario
