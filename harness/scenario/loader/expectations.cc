#include <fmt/core.h>

#include <limits>

#include "base/cu_list.h"
#include "harness/scenario/loader/scenario_builder.h"

namespace quotarig::scenario {
namespace {

constexpr int64_t kExpectationCost = 5;  // in addition to the cost of its table
constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

// Rejects `key` if it is present and `is_applicable` is false.
void CheckKeyApplies(const Table& table, std::string_view key, bool is_applicable, Metric metric) {
  if (is_applicable || !table.Has(key)) return;
  table[key].Reject(fmt::format("does not apply to the metric {}", GetInfo(metric).name));
}

double ReadAmount(const FieldValue& value, Metric metric) {
  const bool has_unit = value.item().text.find_first_of("iIbB") != std::string::npos;
  if (metric == Metric::kMemoryMib && has_unit) return value.AsMebibytes();
  switch (GetInfo(metric).unit) {
    case Unit::kPercent:
      return value.AsPercent(kUnbounded);
    case Unit::kBytes: {
      const uint64_t bytes = value.AsSize().count();
      if (!has_unit && bytes > 0 && bytes < MiB(1).count()) {
        value.Reject(fmt::format(
            R"({0} has no unit and would mean bytes: write "{0}MiB" or "{0}B")", bytes));
      }
      return static_cast<double>(bytes);
    }
    case Unit::kSeconds:
      return value.AsSeconds();
    default:
      return value.AsNumber(0, kUnbounded);
  }
}

Bounds ReadBounds(const Table& table, Metric metric) {
  Bounds bounds;
  if (table.Has("min")) bounds.min = ReadAmount(table["min"], metric);
  if (table.Has("max")) bounds.max = ReadAmount(table["max"], metric);
  if (bounds.min && bounds.max && *bounds.min > *bounds.max) {
    table["min"].Reject("is above max, so the check could never pass");
  }
  return bounds;
}

// Returns a string or list element in the spelling that results use.
std::string ReadCanonicalString(const FieldValue& value, Metric metric,
                                const ScenarioBuilder& builder) {
  switch (metric) {
    case Metric::kPhase:
      return std::string(
          GetPhaseNames()[FieldValue(value.item(), "phase").AsChoiceIndex(GetPhaseNames())]);
    case Metric::kReasons:
      return std::string(
          GetReasonNames()[FieldValue(value.item(), "reason").AsChoiceIndex(GetReasonNames())]);
    case Metric::kDevices:
      return builder.gpus[builder.gpus.Resolve(value)];
    default:
      return value.AsString();
  }
}

std::string ReadCuLists(const FieldValue& value) {
  std::vector<std::string> lists;
  for (std::string_view list : Split(value.AsString(), ';')) {
    const std::optional<CuMask> mask = ParseCuList(list);
    if (!mask && !list.empty())
      value.RejectExpecting(R"(lists of CUs such as "0-75" or "0-3,8;0-9")");
    lists.push_back(mask ? FormatCuList(*mask) : "");
  }
  return Join({lists.begin(), lists.end()}, ";");
}

Value ReadEquals(const FieldValue& value, Metric metric, const ScenarioBuilder& builder) {
  if (metric == Metric::kNode) return builder.nodes[builder.nodes.Resolve(value)];
  if (metric == Metric::kCuList) return ReadCuLists(value);
  switch (GetInfo(metric).unit) {
    case Unit::kString:
      return ReadCanonicalString(value, metric, builder);
    case Unit::kBoolean:
      return value.AsBool();
    case Unit::kList: {
      std::vector<std::string> elements;
      for (const FieldValue& element : value.AsList())
        elements.push_back(ReadCanonicalString(element, metric, builder));
      return elements;
    }
    default:
      return ReadAmount(value, metric);
  }
}

void ReadCondition(const Table& table, const ScenarioBuilder& builder, Expectation& check) {
  const Unit unit = GetInfo(check.metric).unit;
  const bool is_string_or_list = unit == Unit::kString || unit == Unit::kList;
  for (const char* key : {"min", "max", "hardware"}) {
    CheckKeyApplies(table, key, !is_string_or_list && unit != Unit::kBoolean, check.metric);
  }
  CheckKeyApplies(table, "contains", is_string_or_list, check.metric);
  for (const char* key : {"min", "max", "contains"}) table.CheckMutuallyExclusive("equals", key);

  check.bounds = ReadBounds(table, check.metric);
  if (table.Has("equals")) check.equals = ReadEquals(table["equals"], check.metric, builder);
  if (table.Has("contains")) {
    if (table.GetString("contains").empty())
      table["contains"].Reject("is empty, so the check could never fail");
    check.contains = ReadCanonicalString(table["contains"], check.metric, builder);
  }
  if (!check.bounds.min && !check.bounds.max && !check.equals && !check.contains) {
    ThrowInputError(table.origin(), "[[expect]] needs min, max, equals or contains");
  }
  if (table.Has("hardware")) {
    const Bounds hardware_bounds = ReadBounds(table.GetTable("hardware"), check.metric);
    if (!hardware_bounds.min && !hardware_bounds.max) table["hardware"].Reject("needs min or max");
    check.hardware = hardware_bounds;
  }
}

void ReadTimes(const Table& table, const ScenarioBuilder& builder, Expectation& check) {
  const unsigned scope = GetInfo(check.metric).scope;
  CheckKeyApplies(table, "at", (scope & kScopeInstant) != 0, check.metric);
  for (const char* key : {"from", "to", "window"}) {
    CheckKeyApplies(table, key, (scope & kScopeInterval) != 0, check.metric);
  }
  const auto read_instant = [&](std::string_view key, auto* check_time) -> std::optional<Instant> {
    if (!table.Has(key)) return std::nullopt;
    check_time(table[key], kStartTime + table.GetDuration(key), builder);
    return kStartTime + table.GetDuration(key);
  };
  check.at = read_instant("at", CheckWithinDuration);
  check.from = read_instant("from", CheckBeforeEnd);
  check.to = read_instant("to", CheckWithinDuration);
  check.window = table.GetOptionalDuration("window");

  const Instant from = check.from.value_or(kStartTime);
  const Instant to =
      check.to.value_or(kStartTime + builder.scenario.duration.value_or(Duration::max()));
  if (to <= from) table["to"].Reject("must be later than from");
  if (check.window && *check.window > to - from) {
    table["window"].Reject(
        fmt::format("is longer than the measured interval of {}s", ToSeconds(to - from)));
  }
}

// Returns the pods, containers or processes to check, or a single nullopt if `pod` is absent.
std::vector<std::optional<AddressMatch>> ReadPodSubjects(const Table& table, Metric metric,
                                                         ScenarioBuilder& builder) {
  if (!table.Has("pod")) return {std::nullopt};
  const unsigned scope = GetInfo(metric).scope;
  std::vector<std::optional<AddressMatch>> parts;
  for (AddressMatch& part : ResolveAddress(table["pod"], (scope & kScopeProcess) != 0, builder)) {
    const auto [required_scope, kind] = part.address.process ? std::pair(kScopeProcess, "process")
                                        : part.address.container
                                            ? std::pair(kScopeContainer, "container")
                                            : std::pair(kScopePod, "pod");
    if ((scope & required_scope) == 0) {
      ThrowInputError(table["pod"].origin(),
                      fmt::format("{} is a {}, which has no metric {}", Quote(part.name), kind,
                                  GetInfo(metric).name));
    }
    parts.emplace_back(std::move(part));
  }
  return parts;
}

void AddForEachSubject(const Table& table, Expectation check, ScenarioBuilder& builder) {
  const auto match = [&](const SymbolTable& names, std::string_view key) {
    return names.MatchPattern(table.GetString(key), table[key].origin(), builder.expansion_limit);
  };
  const std::vector<std::optional<AddressMatch>> parts =
      ReadPodSubjects(table, check.metric, builder);
  const std::vector<int> indices = table.Has("gpu")    ? match(builder.gpus, "gpu")
                                   : table.Has("node") ? match(builder.nodes, "node")
                                                       : std::vector<int>(1);
  builder.expansion_limit.Charge(
      table.origin(),
      std::ssize(parts) * std::ssize(indices) * (ComputeCost(table.item()) + kExpectationCost));
  for (const std::optional<AddressMatch>& part : parts) {
    for (int index : indices) {
      StringViews subject;
      if (part) {
        check.pod = part->address;
        subject.emplace_back(part->name);
      }
      if (table.Has("gpu")) subject.emplace_back(check.gpu.emplace(builder.gpus[index]));
      if (table.Has("node")) subject.emplace_back(builder.nodes[check.node.emplace(index)]);
      check.subject = Join(subject, " on ");
      builder.expansion_limit.Charge(table.origin(), ComputeCost(check.subject));
      builder.scenario.expectations.push_back(check);
    }
  }
}

}  // namespace

void ReadExpectation(const Table& table, ScenarioBuilder& builder) {
  Expectation check{.location = table.origin().location(),
                    .metric = static_cast<Metric>(table.GetChoiceIndex("metric"))};
  const unsigned scope = GetInfo(check.metric).scope;
  if (!table.Has("pod") && !table.Has("gpu") && !table.Has("node")) {
    ThrowInputError(table.origin(), "[[expect]] needs a subject: pod, gpu or node");
  }
  table.CheckMutuallyExclusive("pod", "node");
  table.CheckMutuallyExclusive("gpu", "node");
  CheckKeyApplies(table, "pod", (scope & kScopePod) != 0, check.metric);
  CheckKeyApplies(table, "gpu", (scope & kScopeGpu) != 0, check.metric);
  CheckKeyApplies(table, "node", (scope & kScopeNode) != 0, check.metric);
  CheckKeyApplies(table, "sequence", (scope & kScopeSequence) != 0, check.metric);
  if (table.Has("sequence")) check.sequence = builder.sequences.Resolve(table["sequence"]);
  ReadTimes(table, builder, check);
  ReadCondition(table, builder, check);
  AddForEachSubject(table, std::move(check), builder);
}

}  // namespace quotarig::scenario
