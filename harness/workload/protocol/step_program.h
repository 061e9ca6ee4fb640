// The part of a scenario that the workload program needs to run one process, and its binary
// encoding.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/time.h"
#include "harness/scenario/model/for_each_step.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::workload {

struct StepProgram {
  uint64_t seed = 0;
  uint64_t random_stream = 0;
  Duration monotonic_origin{};

  // Step::id is replaced by the step's slot index in the log. Call::returns is cleared, because the
  // harness checks returned values.
  scenario::Steps steps;
  std::vector<int> step_ids;  // the scenario's Step::id, by slot index

  std::vector<scenario::Sequence> sequences;  // indexed as in the scenario; empty if unused
  std::vector<int> barrier_party_counts;      // indexed like Scenario::barriers
  std::vector<int> kernels;                   // indices of launched kernels, ascending
};

// Copies `steps` and the parts of `scenario` that they reference. The caller sets `seed`,
// `random_stream` and `monotonic_origin`.
StepProgram BuildStepProgram(const scenario::Scenario& scenario, const scenario::Steps& steps);

// Calls `visit` for each step of `program` and of its sequences, including nested steps.
template <typename Program>
requires std::same_as<std::remove_const_t<Program>, StepProgram>
void ForEachProgramStep(Program& program, const auto& visit) {
  ForEachStep(program.steps, visit);
  for (auto& sequence : program.sequences) ForEachStep(sequence.steps, visit);
}

// Returns null if no step has `slot`.
const scenario::Step* FindStep(const StepProgram& program, int slot);

std::string EncodeProgram(const StepProgram& program);

// Returns nullopt unless `bytes` is exactly one program whose indices are all in range.
std::optional<StepProgram> DecodeProgram(std::string_view bytes);

}  // namespace quotarig::workload
