#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "abi/hip_status.h"
#include "harness/scenario/loader/scenario_builder.h"
#include "harness/scenario/model/limits.h"
#include "sim/device_profile.h"

namespace quotarig::scenario {
namespace {

constexpr Duration kDefaultResetDuration = std::chrono::seconds(1);
constexpr size_t kMaxFunctionNameLength = 63;

struct Library {
  std::string_view prefix;
  int default_status;
};
constexpr Library kLibraries[] = {{"hip", 999}, {"hsa_", 0x1000}, {"rsmi_", 6}, {"amdsmi_", 7}};

EventKind ReadEventKind(const Table& table) {
  const auto has_key = [&](std::string_view key) { return table.Has(key); };
  const auto& keys = kEventKeys;
  const auto* const first = std::ranges::find_if(keys, has_key);
  if (first == keys.end()) {
    ThrowInputError(
        table.origin(),
        "[[event]] needs one of kill, pause, delay, hang, fail, lose, reset, ecc and throttle");
  }
  for (const auto* other = first + 1; other != keys.end(); ++other)
    table.CheckMutuallyExclusive(*first, *other);
  return static_cast<EventKind>(first - keys.begin());
}

void CheckEventKeys(const Table& table, const Event& event) {
  const auto allow_only_with = [&](std::string_view key, bool is_allowed,
                                   std::string_view companion_keys) {
    if (!is_allowed && table.Has(key))
      table[key].Reject(fmt::format("is valid only with {}", companion_keys));
  };
  const auto is_kind = [&](auto... kinds) { return ((event.kind == kinds) || ...); };
  const auto require_key = [&](EventKind kind, std::string_view key, std::string_view explanation) {
    if (is_kind(kind) && !table.Has(key))
      table[event.key()].Reject(fmt::format("needs {}{}", key, explanation));
  };
  using enum EventKind;
  for (const char* key : {"call", "nth"}) {
    allow_only_with(key, is_kind(kFail, kKill, kPause), "fail, kill or pause");
  }
  allow_only_with("instruction", is_kind(kKill, kPause), "kill or pause");
  for (const char* key : {"nth", "instruction"})
    allow_only_with(key, is_kind(kFail) || table.Has("call"), "call");
  allow_only_with("status", is_kind(kFail), "fail");
  allow_only_with("by", is_kind(kDelay), "delay");
  allow_only_with("correctable", is_kind(kEcc), "ecc");
  allow_only_with("clock_mhz", is_kind(kThrottle), "throttle");
  allow_only_with("for", is_kind(kPause, kDelay, kReset, kThrottle),
                  "pause, delay, reset or throttle");
  require_key(kThrottle, "clock_mhz", "");
  require_key(kFail, "call", ", the name of the function that fails");
  require_key(kPause, "for", ", the duration of the pause");
  require_key(kDelay, "by", ", the maximum delay per call");
}

// Returns the earliest time at which a process at `address` can exist.
Instant GetEarliestStart(const PodAddress& address, const Scenario& scenario) {
  const Pod& pod = scenario.pods[address.pod];
  if (!address.container || !address.process) return pod.start;
  return pod.start + pod.containers[*address.container].processes[*address.process].start;
}

void ResolveProcessTargets(const Table& table, Event& event, ScenarioBuilder& builder) {
  Instant earliest = kInfiniteTime;
  for (const AddressMatch& target : ResolveAddress(table[event.key()], true, builder)) {
    event.processes.push_back(target.address);
    earliest = std::min(earliest, GetEarliestStart(target.address, builder.scenario));
  }
  if (event.is_immediate() && event.at < earliest) {
    table["at"].Reject(
        fmt::format("comes before {} starts, at {}s", Quote(event.target), ToSeconds(earliest)));
  }
}

void ResolveGpuTargets(const Table& table, Event& event, ScenarioBuilder& builder) {
  const FieldValue target = table[event.key()];
  std::set<GpuId> affected_gpus;
  for (const int match :
       builder.gpus.MatchPattern(event.target, target.origin(), builder.expansion_limit)) {
    const GpuId id = builder.gpu_ids[match];
    const std::vector<Gpu>& gpus = builder.scenario.nodes[id.node].gpus;
    const Gpu& gpu = gpus[id.gpu];
    if (event.kind == EventKind::kEcc && !gpu.profile->has_ecc) {
      target.Reject(fmt::format("names {}, which has no ECC", Quote(gpu.id)));
    }
    if (event.clock_mhz >= gpu.profile->clock_mhz) {
      table["clock_mhz"].RejectExpecting(
          fmt::format("below the {} MHz of {}", gpu.profile->clock_mhz, Quote(gpu.id)));
    }
    for (int other = 0; other < std::ssize(gpus); ++other) {
      if (gpus[other].pci.IsSamePackage(gpu.pci)) affected_gpus.insert({id.node, other});
    }
  }
  builder.expansion_limit.Charge(target.origin(), std::ssize(affected_gpus));
  event.gpus.assign(affected_gpus.begin(), affected_gpus.end());
}

void ReadFailingCall(const Table& table, Event& event) {
  event.call = table["call"].AsName();
  const auto* const library = std::ranges::find_if(kLibraries, [&](const Library& candidate) {
    return event.call.starts_with(candidate.prefix);
  });
  if (library == std::end(kLibraries) || event.call.size() > kMaxFunctionNameLength) {
    table["call"].RejectExpecting("a function whose name starts with hip, hsa_, rsmi_ or amdsmi_");
  }
  event.nth = table.GetInteger("nth");
  event.status = library->default_status;
  if (!table.Has("status")) return;
  const FieldValue status = table["status"];
  if (library->prefix == "hip" && ToLower(Trim(status.AsString())).starts_with("hip")) {
    event.status = static_cast<int>(
        hip::kStatusNames[status.AsChoiceIndex(ListNames(hip::kStatusNames))].status);
    if (event.status == 0) status.RejectExpecting("an error status");
  } else {
    event.status = static_cast<int>(status.AsInteger(1, INT32_MAX));
  }
}

void ReadInstruction(const Table& table, Event& event) {
  event.call = kCalls[table["call"].AsChoiceIndex(ListNames(kCalls))].name;
  event.nth = table.GetInteger("nth");
  event.instruction = table.GetInteger("instruction");
}

}  // namespace

void ReadEvent(const Table& table, ScenarioBuilder& builder) {
  Event event{.location = table.origin().location(),
              .at = kStartTime + table.GetDuration("at"),
              .kind = ReadEventKind(table)};
  event.target = table.GetString(event.key());
  CheckEventKeys(table, event);
  CheckWithinDuration(table["at"], event.at, builder);
  event.duration = table.GetOptionalDuration("for");
  event.correctable = table.GetBool("correctable");
  if (table.Has("clock_mhz")) event.clock_mhz = static_cast<int>(table.GetInteger("clock_mhz"));
  if (event.kind == EventKind::kReset && !event.duration) event.duration = kDefaultResetDuration;
  if (event.kind == EventKind::kFail) {
    ReadFailingCall(table, event);
    CheckLimit(table.origin(), builder.failing_calls.Intern(event.call, table.origin()) + 1,
               kMaxFailingCalls, "distinct functions in fail events");
  } else if (table.Has("call")) {
    ReadInstruction(table, event);
  }
  if (table.Has("by")) event.max_delay = table.GetDuration("by");
  if (event.kind < EventKind::kLose) {
    ResolveProcessTargets(table, event, builder);
  } else {
    ResolveGpuTargets(table, event, builder);
  }
  builder.scenario.events.push_back(std::move(event));
}

}  // namespace quotarig::scenario
