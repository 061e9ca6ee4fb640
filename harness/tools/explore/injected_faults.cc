#include "harness/tools/explore/injected_faults.h"

#include <algorithm>

#include "base/random.h"

namespace quotarig::explore {
namespace {

using namespace std::chrono_literals;
using scenario::EventKind;

constexpr uint64_t kFaultRandomStream = 0x6578706c;
constexpr Duration kPauseDurations[] = {10us, 100us, 1ms, 10ms, 100ms, 1s, 10s};
constexpr Duration kDelayDurations[] = {1us, 10us, 100us, 1ms};

const auto& PickRandom(const auto& items, Random& random) {
  return items[random.NextBelow(std::size(items))];
}

void ChooseInjectionTime(InjectedFault& fault, const ReferenceProfile& reference_profile,
                         Random& random) {
  fault.target_index = random.NextBelow(reference_profile.size());
  const TargetProcess& target = reference_profile[fault.target_index];
  const auto lifetime =
      std::chrono::floor<std::chrono::microseconds>(target.ended - target.started);
  fault.at = target.started + 1us * random.NextBelow(std::max<int64_t>(lifetime.count(), 1));
}

// Returns the instructions on either side of a lock operation, system call or call into the
// runtime, where most race windows begin.
std::vector<uint64_t> ListSyncBoundaries(const CallSite& site) {
  std::vector<uint64_t> instructions = {site.effects.size() + 1};
  for (size_t i = 1; i < site.effects.size(); ++i) {
    if (site.effects[i] != run_log::InstructionEffect::kSynchronizes) continue;
    instructions.push_back(i);
    instructions.push_back(i + 1);
  }
  return instructions;
}

void ChooseInjectionInstruction(InjectedFault& fault, const ReferenceProfile& reference_profile,
                                const CallSite& site, Random& random) {
  fault.target_index = site.target_index;
  fault.function = site.function;
  const uint64_t call_count = std::ranges::find(reference_profile[site.target_index].call_counts,
                                                site.function, &CallCount::function)
                                  ->count;
  fault.nth = site.nth == 1 ? 1 : 2 + random.NextBelow(call_count - 1);
  fault.instruction =
      PickRandom(random.NextBelow(2) == 0 ? ListSyncBoundaries(site)
                                          : ListDistinctInstructions(site, fault.kind),
                 random);
}

}  // namespace

std::vector<CallSite> ListAllCallSites(const ReferenceProfile& reference_profile,
                                       size_t target_index) {
  std::vector<CallSite> sites;
  for (const auto& [function, count] : reference_profile[target_index].call_counts) {
    for (uint64_t nth = 1; nth <= count; ++nth) sites.push_back({target_index, function, nth});
  }
  return sites;
}

std::vector<CallSite> SampleCallSites(const ReferenceProfile& reference_profile) {
  constexpr size_t kMaxSites = 12;
  std::vector<CallSite> sites;
  for (size_t target_index = 0; target_index < reference_profile.size(); ++target_index) {
    for (const auto& [function, count] : reference_profile[target_index].call_counts) {
      sites.push_back({target_index, function, 1});
      if (count > 1) sites.push_back({target_index, function, 2});
    }
  }
  for (Random random(kFaultRandomStream); sites.size() > kMaxSites; sites.pop_back()) {
    std::swap(sites[random.NextBelow(sites.size())], sites.back());
  }
  return sites;
}

std::vector<uint64_t> ListDistinctInstructions(const CallSite& site, EventKind kind) {
  const auto min_effect = kind == EventKind::kKill ? run_log::InstructionEffect::kWrites
                                                   : run_log::InstructionEffect::kReads;
  std::vector<uint64_t> instructions;
  for (size_t i = 0; i < site.effects.size(); ++i) {
    if (site.effects[i] >= min_effect) instructions.push_back(i + 1);
  }
  instructions.push_back(site.effects.size() + 1);  // on return from the call
  return instructions;
}

bool IsFaultFreeSeed(uint64_t seed) { return seed % 4 == 1; }

InjectedFaults GenerateFaults(uint64_t seed, const ReferenceProfile& reference_profile,
                              std::span<const CallSite> sites) {
  constexpr EventKind kKinds[] = {EventKind::kKill, EventKind::kKill, EventKind::kPause,
                                  EventKind::kPause, EventKind::kDelay};
  Random random(seed, kFaultRandomStream);
  InjectedFaults faults(1 + random.NextBelow(3));
  for (InjectedFault& fault : faults) {
    fault.kind = PickRandom(kKinds, random);
    if (fault.kind == EventKind::kDelay) {
      fault.target_index = random.NextBelow(reference_profile.size());
      fault.duration = PickRandom(kDelayDurations, random);
      continue;
    }
    if (fault.kind == EventKind::kPause) fault.duration = PickRandom(kPauseDurations, random);
    if (sites.empty() || random.NextBelow(4) == 0) {
      ChooseInjectionTime(fault, reference_profile, random);
    } else {
      ChooseInjectionInstruction(fault, reference_profile, PickRandom(sites, random), random);
    }
  }
  return faults;
}

}  // namespace quotarig::explore
