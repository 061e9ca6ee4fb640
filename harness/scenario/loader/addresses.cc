// Resolves "pod[/container][/process]" patterns.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "harness/scenario/loader/scenario_builder.h"
#include "harness/scenario/model/glob.h"
#include "harness/scenario/model/limits.h"

namespace quotarig::scenario {
namespace {

using MatchList = std::vector<AddressMatch>;

// Returns the indices of the `parts` whose names match `pattern`. An exact match excludes all
// others.
template <typename Part>
std::vector<int> FindMatchingIndices(std::string_view pattern, const std::vector<Part>& parts) {
  std::vector<int> indices;
  for (int i = 0; i < std::ssize(parts); ++i) {
    if (parts[i].name == pattern) return {i};
    if (MatchesGlob(pattern, parts[i].name)) indices.push_back(i);
  }
  return indices;
}

MatchList MatchContainers(const Pod& pod, int index, std::string_view pattern) {
  MatchList matches;
  for (int container_index : FindMatchingIndices(pattern, pod.containers)) {
    matches.push_back({{index, container_index},
                       fmt::format("{}/{}", pod.name, pod.containers[container_index].name)});
  }
  return matches;
}

MatchList MatchProcesses(const Pod& pod, int index, const std::vector<int>& containers,
                         std::string_view pattern) {
  MatchList matches;
  for (int container_index : containers) {
    const Container& container = pod.containers[container_index];
    const std::string owner =
        pod.containers.size() == 1 ? pod.name : pod.name + "/" + container.name;
    for (int process_index : FindMatchingIndices(pattern, container.processes)) {
      matches.push_back({{index, container_index, process_index},
                         owner + "/" + container.processes[process_index].name});
    }
  }
  return matches;
}

MatchList MatchInPod(const Pod& pod, int index, const StringViews& parts, bool prefer_processes) {
  if (parts.size() == 1) return {{{index}, pod.name}};
  if (parts.size() == 3)
    return MatchProcesses(pod, index, FindMatchingIndices(parts[1], pod.containers), parts[2]);
  std::vector<int> all_containers(pod.containers.size());
  std::iota(all_containers.begin(), all_containers.end(), 0);
  MatchList first = MatchContainers(pod, index, parts[1]);
  MatchList second = MatchProcesses(pod, index, all_containers, parts[1]);
  // A pod's only container is equivalent to the pod, so the name more likely means a process.
  if (prefer_processes && all_containers.size() == 1) first.swap(second);
  return first.empty() ? second : first;
}

[[noreturn]] void RejectUnmatchedAddress(const FieldValue& pattern, const Pod& pod,
                                         size_t component_count) {
  std::vector<std::string> known;
  for (const Container& container : pod.containers) {
    const std::string owner = pod.name + "/" + container.name;
    const bool short_form = component_count == 2 && pod.containers.size() == 1;
    if (!short_form || container.name != "main") known.push_back(owner);
    for (const Process& process : container.processes) {
      known.push_back((short_form ? pod.name : owner) + "/" + process.name);
    }
  }
  ThrowInputError(pattern.origin(),
                  fmt::format("no container or process matches {}{}", Quote(pattern.AsString()),
                              FormatSuggestion(pattern.AsString(), {known.begin(), known.end()})));
}

int64_t CountContainersAndProcesses(const Pod& pod) {
  int64_t count = 0;
  for (const Container& container : pod.containers) count += 1 + std::ssize(container.processes);
  return count;
}

}  // namespace

std::vector<AddressMatch> ResolveAddress(const FieldValue& pattern, bool prefer_processes,
                                         ScenarioBuilder& builder) {
  const StringViews parts = Split(pattern.AsString(), '/');
  if (parts.size() > 3)
    pattern.RejectExpecting("an address such as pod, pod/process or pod/container/process");
  const std::vector<int> pods =
      builder.pods.MatchPattern(parts[0], pattern.origin(), builder.expansion_limit);
  MatchList matches;
  for (int index : pods) {
    const Pod& pod = builder.scenario.pods[index];
    if (parts.size() > 1)
      builder.expansion_limit.Charge(pattern.origin(),
                                     CountContainersAndProcesses(pod) / kComparisonsPerValue);
    for (AddressMatch& match : MatchInPod(pod, index, parts, prefer_processes)) {
      builder.expansion_limit.Charge(pattern.origin(), 1 + ComputeCost(match.name));
      matches.push_back(std::move(match));
    }
  }
  if (matches.empty())
    RejectUnmatchedAddress(pattern, builder.scenario.pods[pods[0]], parts.size());
  return matches;
}

}  // namespace quotarig::scenario
