// Static validation of steps. Each sequence is summarized once, so the cost does not depend on how
// often sequences call each other.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "harness/scenario/loader/scenario_builder.h"
#include "harness/scenario/model/limits.h"

namespace quotarig::scenario {
namespace {

// The static properties of a list of steps that one thread executes. Steps are identified by
// Step::id.
struct StepSummary {
  struct BarrierUse {
    int64_t party_count = 0;
    int step = 0;
  };

  std::set<std::string_view> defined_blocks;
  // Blocks that must already exist, each with a step that uses it.
  std::map<std::string_view, int> required_blocks;
  std::map<int, BarrierUse> barriers;
  int64_t max_thread_count = 1;  // concurrent threads
  int64_t depth = 0;             // nesting depth of fork, exec, parallel and play
  std::optional<int> exec_step;  // the final `exec` step, if any

  int64_t size() const {
    return std::ssize(defined_blocks) + std::ssize(required_blocks) + std::ssize(barriers);
  }

  void RequireBlock(std::string_view block, int step) {
    if (!defined_blocks.contains(block)) required_blocks.emplace(block, step);
  }

  // Appends the effects of `inner`, the steps nested in the next step.
  void AppendNested(const StepSummary& inner) {
    for (const auto& [block, step] : inner.required_blocks) RequireBlock(block, step);
    defined_blocks.insert(inner.defined_blocks.begin(), inner.defined_blocks.end());
    for (const auto& [barrier, barrier_use] : inner.barriers) {
      if (barriers[barrier].party_count < barrier_use.party_count) barriers[barrier] = barrier_use;
    }
    max_thread_count = std::max(max_thread_count, inner.max_thread_count);
    depth = std::max(depth, inner.depth + 1);
  }
};

class StepValidator {
 public:
  explicit StepValidator(ScenarioBuilder& builder)
      : builder_(builder),
        sequences_(builder.scenario.sequences.size()),
        barrier_uses_(builder.scenario.barriers.size()) {}

  void Validate() {
    for (int i = 0; i < std::ssize(sequences_); ++i) {
      SummarizeSequence(i, builder_.scenario.sequences[i].steps[0]);
    }
    std::map<int, std::pair<const Process*, int64_t>> replica_groups;  // replicas share step ids
    for (const Pod& pod : builder_.scenario.pods) {
      for (const Container& container : pod.containers) {
        for (const Process& process : container.processes) {
          if (process.steps.empty()) continue;
          ++replica_groups.try_emplace(process.steps[0].id, &process, 0).first->second.second;
        }
      }
    }
    for (const auto& [id, group] : replica_groups) AddProcesses(*group.first, group.second);
    for (const auto& [block, step] : imports_) {
      if (exports_.contains(block)) continue;
      ThrowInputError(
          GetOrigin(step),
          fmt::format("no step exports a block {} with hipIpcGetMemHandle{}", Quote(block),
                      FormatSuggestion(block, {exports_.begin(), exports_.end()})));
    }
    for (size_t i = 0; i < barrier_uses_.size(); ++i)
      SetPartyCount(barrier_uses_[i], builder_.scenario.barriers[i]);
  }

 private:
  const Origin& GetOrigin(int step) const { return builder_.step_origins[step]; }

  void AddProcesses(const Process& process, int64_t replica_count) {
    const StepSummary summary = SummarizeSteps(process.steps);
    if (!summary.required_blocks.empty()) {
      const auto& [block, step] = *summary.required_blocks.begin();
      std::string hint = summary.defined_blocks.contains(block)
                             ? "; it is allocated only by a later step"
                             : FormatSuggestion(block, {summary.defined_blocks.begin(),
                                                        summary.defined_blocks.end()});
      if (copy_steps_.contains(step) && !summary.defined_blocks.contains(block)) {
        hint += R"(; copy takes a block's name, not a size: allocate one with )"
                R"({ call = "hipMalloc", size = "1MiB", as = "data" }, then { copy = "data" })";
      }
      ThrowInputError(
          GetOrigin(step),
          fmt::format("no earlier step of the process at {} allocates a block {} with \"as\"{}",
                      ToString(process.location), Quote(block), hint));
    }
    for (const auto& [barrier, barrier_use] : summary.barriers) {
      barrier_uses_[barrier].party_count += barrier_use.party_count * replica_count;
      barrier_uses_[barrier].step = barrier_use.step;
    }
  }

  void SetPartyCount(const StepSummary::BarrierUse& barrier_use, BarrierSpec& barrier) const {
    if (barrier_use.party_count == 1) {
      StringViews others = ListNames(builder_.scenario.barriers);
      std::erase(others, barrier.name);
      ThrowInputError(GetOrigin(barrier_use.step),
                      fmt::format("no other process or thread waits at barrier {}{}",
                                  Quote(barrier.name), FormatSuggestion(barrier.name, others)));
    }
    barrier.party_count = static_cast<int>(barrier_use.party_count);
  }

  const StepSummary& SummarizeSequence(int index, const Step& calling_step) {
    std::optional<StepSummary>& summary = sequences_[index];
    if (summary) return *summary;
    const std::string& name = builder_.sequences[index];
    if (const auto first = std::ranges::find(sequence_stack_, name);
        first != sequence_stack_.end()) {
      ThrowInputError(GetOrigin(calling_step.id),
                      fmt::format("sequence {} is recursive: {} -> {}", Quote(name),
                                  Join({first, sequence_stack_.end()}, " -> "), name));
    }
    sequence_stack_.emplace_back(name);
    CheckDepth(calling_step, std::ssize(sequence_stack_));
    StepSummary found = SummarizeSteps(builder_.scenario.sequences[index].steps);
    RejectExec(found, "in a sequence, except inside a fork");
    sequence_stack_.pop_back();
    return summary.emplace(std::move(found));
  }

  StepSummary SummarizeParallel(const Parallel& parallel) {
    StepSummary combined{.max_thread_count = 0};
    for (const Steps& steps : parallel.branches) {
      const StepSummary branch = SummarizeSteps(steps);
      RejectExec(branch, "in a thread of parallel, except inside a fork");
      combined.defined_blocks.insert(branch.defined_blocks.begin(), branch.defined_blocks.end());
      combined.required_blocks.insert(branch.required_blocks.begin(), branch.required_blocks.end());
      for (const auto& [barrier, barrier_use] : branch.barriers) {
        combined.barriers[barrier].party_count += barrier_use.party_count;
        combined.barriers[barrier].step = barrier_use.step;
      }
      combined.max_thread_count += branch.max_thread_count;
      combined.depth = std::max(combined.depth, branch.depth);
    }
    // One thread may use a block that another allocates.
    std::erase_if(combined.required_blocks, [&](const auto& requirement) {
      return combined.defined_blocks.contains(requirement.first);
    });
    return combined;
  }

  void RejectExec(const StepSummary& summary, std::string_view context) const {
    if (summary.exec_step)
      ThrowInputError(GetOrigin(*summary.exec_step),
                      fmt::format("exec is not allowed {}", context));
  }

  void AddCall(const Call& call, int step, StepSummary& summary) {
    const Operand operand = GetInfo(call.function).operand;
    if (operand == Operand::kBlock) {
      summary.RequireBlock(call.block, step);
    } else if (!call.block.empty()) {
      summary.defined_blocks.insert(call.block);
    }
    if (operand == Operand::kExportedBlock) imports_.emplace(call.block, step);
    if (call.function == RuntimeFunction::kIpcGetMemHandle) exports_.insert(call.block);
  }

  void AddExec(const Exec& exec, int step, StepSummary& summary) {
    const StepSummary program = SummarizeSteps(exec.steps);
    if (!program.required_blocks.empty()) {
      const auto& [block, using_step] = *program.required_blocks.begin();
      ThrowInputError(
          GetOrigin(using_step),
          fmt::format("no step since the exec allocates a block {} with \"as\"", Quote(block)));
    }
    summary.AppendNested(program);
    summary.exec_step = step;
  }

  void AddStep(const Step& step, StepSummary& summary) {
    RejectExec(summary, "before another step, which would never run");
    if (const auto* call = std::get_if<Call>(&step.action)) {
      AddCall(*call, step.id, summary);
    } else if (const auto* exec = std::get_if<Exec>(&step.action)) {
      AddExec(*exec, step.id, summary);
    } else if (const auto* copy = std::get_if<Copy>(&step.action)) {
      summary.RequireBlock(copy->block, step.id);
      copy_steps_.insert(step.id);
    } else if (const auto* barrier = std::get_if<Barrier>(&step.action)) {
      summary.barriers.try_emplace(barrier->barrier, StepSummary::BarrierUse{1, step.id});
    } else if (const auto* fork = std::get_if<Fork>(&step.action)) {
      StepSummary child = SummarizeSteps(fork->steps);
      child.defined_blocks.clear();
      summary.AppendNested(child);  // the parent waits, so parent and child are one barrier party
    } else if (const auto* parallel = std::get_if<Parallel>(&step.action)) {
      summary.AppendNested(SummarizeParallel(*parallel));
    } else if (const auto* play = std::get_if<Play>(&step.action)) {
      const StepSummary& iteration = SummarizeSequence(play->sequence, step);
      builder_.expansion_limit.Charge(GetOrigin(step.id), iteration.size());
      summary.AppendNested(iteration);
    }
  }

  StepSummary SummarizeSteps(const Steps& steps) {
    StepSummary summary;
    for (const Step& step : steps) {
      AddStep(step, summary);
      CheckDepth(step, summary.depth);
      CheckLimit(GetOrigin(step.id), summary.max_thread_count, kMaxThreads,
                 "threads in one process");
    }
    return summary;
  }

  void CheckDepth(const Step& step, int64_t depth) const {
    CheckLimit(GetOrigin(step.id), depth, kMaxNesting, "levels of play, fork and parallel");
  }

  ScenarioBuilder& builder_;
  std::vector<std::optional<StepSummary>> sequences_;
  std::vector<StepSummary::BarrierUse> barrier_uses_;  // by barrier
  std::set<int> copy_steps_;
  std::set<std::string_view> exports_;       // blocks exported by any process
  std::map<std::string_view, int> imports_;  // imported blocks, each with a step that opens it
  StringViews sequence_stack_;               // the sequences being summarized, outermost first
};

}  // namespace

void ValidateSteps(ScenarioBuilder& builder) { StepValidator(builder).Validate(); }

}  // namespace quotarig::scenario
