#include "harness/tools/explore/reference_profile.h"

#include <algorithm>
#include <map>

namespace quotarig::explore {
namespace {

using scenario::RuntimeFunction;
using scenario::Step;

void IndexSteps(const scenario::Steps& steps, std::vector<const Step*>& by_id) {
  for (const Step& step : steps) {
    by_id[step.id] = &step;
    if (const auto* fork = std::get_if<scenario::Fork>(&step.action)) {
      IndexSteps(fork->steps, by_id);
    } else if (const auto* exec = std::get_if<scenario::Exec>(&step.action)) {
      IndexSteps(exec->steps, by_id);
    } else if (const auto* parallel = std::get_if<scenario::Parallel>(&step.action)) {
      for (const scenario::Steps& branch : parallel->branches) IndexSteps(branch, by_id);
    }
  }
}

bool AllocatesOrFrees(RuntimeFunction function) {
  return (GetInfo(function).operand != scenario::Operand::kNone &&
          function != RuntimeFunction::kSetDevice && function != RuntimeFunction::kMemset) ||
         function == RuntimeFunction::kDeviceReset || function == RuntimeFunction::kMemPoolTrimTo ||
         function == RuntimeFunction::kMemPoolDestroy ||
         function == RuntimeFunction::kDeviceGraphMemTrim;
}

std::vector<CallCount> CountCalls(const run_log::Process& process,
                                  const std::vector<const Step*>& steps) {
  std::map<RuntimeFunction, uint64_t> counts;
  for (const auto& [id, outcome] : process.steps) {
    const auto* call = std::get_if<scenario::Call>(&steps[id]->action);
    if (call != nullptr && AllocatesOrFrees(call->function))
      counts[call->function] += outcome.start_count;
  }
  std::vector<CallCount> call_counts;
  call_counts.reserve(counts.size());
  for (const auto& [function, count] : counts) call_counts.push_back({function, count});
  return call_counts;
}

int GetMinLimitMib(const run_log::Pod& pod, int container) {
  int min_mib = 0;
  for (const run_log::Allocation& device_allocation : pod.allocations) {
    if (device_allocation.container != container) continue;
    min_mib = min_mib == 0 ? device_allocation.memory_mib
                           : std::min(min_mib, device_allocation.memory_mib);
  }
  return min_mib;
}

}  // namespace

std::vector<const Step*> IndexStepsById(const scenario::Scenario& scenario) {
  std::vector<const Step*> by_id(scenario.step_count);
  for (const scenario::Sequence& sequence : scenario.sequences) IndexSteps(sequence.steps, by_id);
  for (const scenario::Pod& pod : scenario.pods) {
    for (const scenario::Container& container : pod.containers) {
      for (const scenario::Process& process : container.processes) IndexSteps(process.steps, by_id);
    }
  }
  return by_id;
}

ReferenceProfile BuildReferenceProfile(const scenario::Scenario& scenario,
                                       const run_log::RunLog& run_log) {
  const std::vector<const Step*> steps = IndexStepsById(scenario);
  ReferenceProfile reference_profile;
  for (const run_log::Process& process : run_log.processes) {
    if (!process.pod || !process.started) continue;
    const scenario::Container& container =
        scenario.pods[*process.pod].containers[process.container];
    reference_profile.push_back(
        {.address = process.address,
         .pod = *process.pod,
         .container = process.container,
         .started = *process.started,
         .ended = process.ended.value_or(run_log.end),
         .termination_reason = process.termination_reason,
         .has_steps = !container.processes[process.index].steps.empty(),
         .limit_mib = GetMinLimitMib(run_log.pods[*process.pod], process.container),
         .call_counts = CountCalls(process, steps)});
  }
  return reference_profile;
}

Duration GetRunDuration(const ReferenceProfile& reference_profile) {
  Instant last = kStartTime;
  for (const TargetProcess& target : reference_profile) last = std::max(last, target.ended);
  return last - kStartTime;
}

}  // namespace quotarig::explore
