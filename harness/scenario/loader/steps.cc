#include <fmt/core.h>

#include <algorithm>

#include "abi/hip_status.h"
#include "base/check.h"
#include "harness/scenario/loader/scenario_builder.h"
#include "harness/scenario/model/limits.h"

namespace quotarig::scenario {
namespace {

Repeat ReadRepeat(const Table& table) {
  table.CheckMutuallyExclusive("count", "for");
  return {static_cast<uint64_t>(table.GetInteger("count")), table.GetOptionalDuration("for")};
}

std::vector<ExpectedReturn> ReadReturns(const Table& table, const CallInfo& call) {
  std::vector<ExpectedReturn> returns;
  for (size_t i = 0; i < kReturnKeys.size(); ++i) {
    const auto key = static_cast<ReturnKey>(i);
    const auto [name, is_size] = GetInfo(key);
    if (!table.Has(name)) continue;
    if ((call.returns & ToBit(key)) == 0)
      table[name].Reject(fmt::format("is not reported by {}", call.name));
    returns.push_back({key, is_size ? table.GetSize(name).count() : table.GetInteger(name)});
    const bool allows_tolerance = key == ReturnKey::kFree || key == ReturnKey::kUsed;
    if (allows_tolerance && table.Has("within"))
      returns.back().tolerance = table.GetSize("within").count();
  }
  if (table.Has("within") && !table.Has("free") && !table.Has("used")) {
    table["within"].Reject("has no effect without free or used");
  }
  return returns;
}

Call ReadCall(const Table& table) {
  Call call{static_cast<RuntimeFunction>(table.GetChoiceIndex("call"))};
  const CallInfo& info = GetInfo(call.function);
  const Operand accepted_operand =
      info.operand == Operand::kExportedBlock ? Operand::kBlock : info.operand;
  const auto require_key = [&](std::string_view key, Operand operand) {
    if (accepted_operand == operand && !table.Has(key)) {
      ThrowInputError(table.origin(), fmt::format("{} needs the key \"{}\"", info.name, key));
    }
  };
  const auto has_allowed_key = [&](std::string_view key, Operand operand) {
    if (table.Has(key) && accepted_operand != operand) {
      ThrowInputError(table[key].origin(), fmt::format("{} takes no \"{}\"", info.name, key));
    }
    return table.Has(key);
  };
  if (has_allowed_key("size", Operand::kSize)) call.size = table.GetSize("size");
  if (has_allowed_key("as", Operand::kSize)) call.block = table.GetString("as");
  if (has_allowed_key("of", Operand::kBlock)) call.block = table.GetString("of");
  require_key("size", Operand::kSize);
  require_key("of", Operand::kBlock);
  require_key("gpu", Operand::kGpu);
  call.returns = ReadReturns(table.GetTable("returns"), info);
  return call;
}

StreamOptions ReadStreamOptions(const Table& table) {
  table.CheckMutuallyExclusive("priority", "cus");
  StreamOptions options;
  if (table.Has("priority"))
    options.priority = static_cast<Priority>(table.GetChoiceIndex("priority"));
  if (!table.Has("cus")) return options;
  const CuMask mask = ReadCuList(table["cus"]);
  for (int cu = 0; cu < CuMask::kCapacity; ++cu) {
    if (!mask.Has(cu)) continue;
    options.cu_mask.resize(cu / 32 + 1);
    options.cu_mask.back() |= 1U << (cu % 32);
  }
  return options;
}

Launch ReadLaunch(const Table& table, const ScenarioBuilder& builder) {
  const int index = builder.kernels.Resolve(table["launch"]);
  const Kernel& kernel = builder.scenario.kernels[index];
  Launch launch{.kernel = index,
                .time = table.GetOptionalDuration("time").value_or(kernel.time),
                .workgroups = kernel.workgroups,
                .repeat = ReadRepeat(table),
                .depth = static_cast<uint32_t>(table.GetInteger("depth")),
                .stream_options = ReadStreamOptions(table),
                .graph = table.GetBool("graph")};
  if (table.Has("workgroups"))
    launch.workgroups = static_cast<uint32_t>(table.GetInteger("workgroups"));
  if (table.Has("stream")) launch.stream = table.GetString("stream");
  return launch;
}

Barrier ReadBarrier(const Table& table, ScenarioBuilder& builder) {
  const int index = builder.barriers.Intern(table.GetString("barrier"), table.origin());
  if (index == std::ssize(builder.scenario.barriers)) {
    builder.scenario.barriers.push_back({builder.barriers[index]});
  }
  return {index};
}

EnvironmentChange ReadEnvironmentChange(const Table& table) {
  return {table.GetStringList("unset"), table.GetStringMap("env")};
}

Parallel ReadParallel(const Table& table, ScenarioBuilder& builder) {
  Parallel parallel;
  for (const FieldValue& branch : table["parallel"].AsList()) {
    if (!branch.item().is_list())
      branch.Reject("takes a list of steps for each thread: [[...], [...]]");
    parallel.branches.push_back(ReadSteps(branch, builder));
  }
  if (parallel.branches.empty()) table["parallel"].Reject("needs at least one list of steps");
  return parallel;
}

Play ReadPlay(const Table& table, const ScenarioBuilder& builder) {
  Play play{.sequence = builder.sequences.Resolve(table["play"]),
            .repeat = ReadRepeat(table),
            .every = table.GetOptionalDuration("every"),
            .arrival = static_cast<Play::Arrival>(table.GetChoiceIndex("arrival"))};
  if (table.Has("arrival") && !play.every) table["arrival"].Reject("has no effect without every");
  return play;
}

decltype(Step::action) ReadAction(const Table& table, ScenarioBuilder& builder) {
  switch (table.id()) {
    case TableId::kCall:
      return ReadCall(table);
    case TableId::kLaunch:
      return ReadLaunch(table, builder);
    case TableId::kLaunches:
      return ReadLaunches(table, builder);
    case TableId::kSleep:
      return Sleep{table.GetDuration("sleep")};
    case TableId::kBarrier:
      return ReadBarrier(table, builder);
    case TableId::kFork:
      return Fork{ReadSteps(table["fork"], builder), ReadEnvironmentChange(table)};
    case TableId::kExec:
      return Exec{ReadSteps(table["exec"], builder), ReadEnvironmentChange(table)};
    case TableId::kParallel:
      return ReadParallel(table, builder);
    case TableId::kCopy:
      return Copy{table.GetString("copy"),
                  static_cast<Copy::Destination>(table.GetChoiceIndex("to"))};
    default:
      QR_CHECK(table.id() == TableId::kPlay);
      return ReadPlay(table, builder);
  }
}

Step ReadStep(const Table& table, ScenarioBuilder& builder) {
  const auto id = static_cast<int>(builder.step_origins.size());
  CheckLimit(table.origin(), id + 1, kMaxSteps, "steps");
  builder.step_origins.push_back(table.origin());
  Step step{id, table.origin().location(), ReadAction(table, builder)};
  if (GetTableSpec(table.id()).Find("expect") == nullptr) return step;

  if (table.Has("gpu")) step.gpu = static_cast<int>(table.GetInteger("gpu"));
  for (size_t index : table.GetStatusIndices("expect"))
    step.expect.push_back(static_cast<int>(hip::kStatusNames[index].status));
  const bool must_fail = !step.expect.empty() && std::ranges::count(step.expect, 0) == 0;
  if (must_fail && table.id() == TableId::kCall && table.Has("returns")) {
    table["returns"].Reject("cannot be checked on a call that is expected to fail");
  }
  return step;
}

}  // namespace

Steps ReadSteps(const FieldValue& list, ScenarioBuilder& builder) {
  Steps steps;
  for (const FieldValue& step : list.AsList())
    steps.push_back(ReadStep(Table::FromStep(step.item()), builder));
  if (steps.empty()) list.Reject("needs at least one step");
  return steps;
}

}  // namespace quotarig::scenario
