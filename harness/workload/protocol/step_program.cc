#include "harness/workload/protocol/step_program.h"

#include <algorithm>
#include <set>
#include <utility>
#include <variant>

#include "harness/support/serialization/binary.h"

namespace quotarig::workload {
namespace {

using scenario::Step;
using scenario::Steps;

bool IsValidIndex(int index, size_t size) {
  return index >= 0 && static_cast<size_t>(index) < size;
}

bool IsValidStep(const StepProgram& program, const scenario::LaunchList& launches) {
  using Kind = scenario::LaunchList::Entry::Kind;
  int graph_kernels_remaining = 0;
  for (const scenario::LaunchList::Entry& entry : launches.entries) {
    if (entry.kind == Kind::kKernel) {
      if (!std::ranges::binary_search(program.kernels, entry.index)) return false;
      graph_kernels_remaining = std::max(graph_kernels_remaining - 1, 0);
    } else if (graph_kernels_remaining > 0 || entry.kind > Kind::kSync || entry.index < 0) {
      return false;
    } else if (entry.kind == Kind::kGraph) {
      graph_kernels_remaining = entry.index;
    }
  }
  return graph_kernels_remaining == 0;
}

void AddKernels(const scenario::LaunchList& launches, std::set<int>& kernels) {
  for (const scenario::LaunchList::Entry& entry : launches.entries) {
    if (entry.kind == scenario::LaunchList::Entry::Kind::kKernel) kernels.insert(entry.index);
  }
}

bool IsValidStep(const StepProgram& program, const Step& step) {
  if (!IsValidIndex(step.id, program.step_ids.size())) return false;
  if (const auto* call = std::get_if<scenario::Call>(&step.action)) {
    return IsValidIndex(static_cast<int>(call->function), scenario::kCalls.size());
  }
  if (const auto* launch = std::get_if<scenario::Launch>(&step.action)) {
    return launch->depth > 0 &&
           std::binary_search(program.kernels.begin(), program.kernels.end(), launch->kernel);
  }
  if (const auto* list = std::get_if<scenario::LaunchList>(&step.action))
    return IsValidStep(program, *list);
  if (const auto* barrier = std::get_if<scenario::Barrier>(&step.action)) {
    return IsValidIndex(barrier->barrier, program.barrier_party_counts.size()) &&
           program.barrier_party_counts[barrier->barrier] > 0;
  }
  if (const auto* play = std::get_if<scenario::Play>(&step.action)) {
    return IsValidIndex(play->sequence, program.sequences.size());
  }
  return true;
}

}  // namespace

StepProgram BuildStepProgram(const scenario::Scenario& scenario, const Steps& steps) {
  StepProgram program;
  program.steps = steps;
  program.sequences.resize(scenario.sequences.size());
  for (const scenario::BarrierSpec& barrier : scenario.barriers) {
    program.barrier_party_counts.push_back(barrier.party_count);
  }

  std::set<int> kernels;
  std::set<int> reachable_sequences;
  std::vector<Steps*> unvisited = {&program.steps};
  const auto assign_slot = [&](Step& step) {
    program.step_ids.push_back(std::exchange(step.id, static_cast<int>(program.step_ids.size())));
    if (auto* call = std::get_if<scenario::Call>(&step.action)) call->returns.clear();
    if (auto* launch = std::get_if<scenario::Launch>(&step.action)) kernels.insert(launch->kernel);
    if (auto* list = std::get_if<scenario::LaunchList>(&step.action)) AddKernels(*list, kernels);
    const auto* play = std::get_if<scenario::Play>(&step.action);
    if (play != nullptr && reachable_sequences.insert(play->sequence).second) {
      program.sequences[play->sequence] = scenario.sequences[play->sequence];
      unvisited.push_back(&program.sequences[play->sequence].steps);
    }
  };
  while (!unvisited.empty()) {
    Steps& next = *unvisited.back();
    unvisited.pop_back();
    ForEachStep(next, assign_slot);
  }
  program.kernels.assign(kernels.begin(), kernels.end());
  return program;
}

const Step* FindStep(const StepProgram& program, int slot) {
  const Step* found = nullptr;
  ForEachProgramStep(program, [&](const Step& step) {
    if (step.id == slot) found = &step;
  });
  return found;
}

std::string EncodeProgram(const StepProgram& program) { return serialization::Serialize(program); }

std::optional<StepProgram> DecodeProgram(std::string_view bytes) {
  std::optional<StepProgram> program = serialization::Deserialize<StepProgram>(bytes);
  if (!program) return std::nullopt;
  bool is_valid = true;
  ForEachProgramStep(*program,
                     [&](const Step& step) { is_valid = is_valid && IsValidStep(*program, step); });
  if (!is_valid) return std::nullopt;
  return program;
}

}  // namespace quotarig::workload
