#pragma once

#include <concepts>
#include <span>
#include <type_traits>

#include "harness/scenario/model/scenario.h"

namespace quotarig::scenario {

// Calls `visit` for each step of `steps`, including those nested in `fork`, `exec` and `parallel`
// steps. Does not descend into the sequences that `play` steps refer to.
template <typename List>
requires std::same_as<std::remove_const_t<List>, Steps>
void ForEachStep(List& steps, const auto& visit) {
  for (auto& step : steps) {
    visit(step);
    if (auto* fork = std::get_if<Fork>(&step.action)) ForEachStep(fork->steps, visit);
    if (auto* exec = std::get_if<Exec>(&step.action)) ForEachStep(exec->steps, visit);
    if (auto* parallel = std::get_if<Parallel>(&step.action)) {
      for (auto& branch : parallel->branches) ForEachStep(branch, visit);
    }
  }
}

// Calls `visit` for each step of every sequence, daemon and container process in `scenario`.
void ForEachStep(const Scenario& scenario, const auto& visit) {
  const auto visit_processes = [&](std::span<const Process> processes) {
    for (const Process& process : processes) ForEachStep(process.steps, visit);
  };
  for (const Sequence& sequence : scenario.sequences) ForEachStep(sequence.steps, visit);
  for (const Node& node : scenario.nodes) visit_processes(node.daemons);
  for (const Pod& pod : scenario.pods) {
    for (const Container& container : pod.containers) visit_processes(container.processes);
  }
}

}  // namespace quotarig::scenario
