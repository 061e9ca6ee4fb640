#include "harness/backend/api/scenario_support.h"

#include <fmt/core.h>

#include <map>
#include <span>
#include <utility>

#include "harness/backend/api/errors.h"

namespace quotarig::backend {
namespace {

void RejectFaultInjection(const scenario::Scenario& scenario) {
  for (const scenario::Event& event : scenario.events) {
    if (event.kind == scenario::EventKind::kKill) continue;
    throw UnsupportedScenario(
        fmt::format("it injects a fault, with `{}` at {}", event.key(), ToString(event.location)));
  }
  for (const scenario::Pod& pod : scenario.pods) {
    if (pod.smi == SmiAccess::kWorking) continue;
    throw UnsupportedScenario(
        fmt::format("it injects a fault, with `smi` on the pod {}", pod.name));
  }
}

// With AMD's runtime, the child of a process that has opened KFD cannot use the GPU until it calls
// `exec`. The fake runtime allows it, so on hardware such a scenario would look like an interposer
// bug.
class ForkValidator {
 public:
  explicit ForkValidator(const scenario::Scenario& scenario) : scenario_(scenario) {}

  void ValidateProcesses(std::span<const scenario::Process> processes) {
    for (const scenario::Process& process : processes)
      VisitSteps(process.steps, DriverState::kClosed);
  }

 private:
  enum class DriverState { kClosed, kOpen, kInherited };

  static bool UsesDriver(const scenario::Step& step) {
    if (const auto* call = std::get_if<scenario::Call>(&step.action)) {
      const std::string_view name = GetInfo(call->function).name;
      return name.starts_with("hip") || name.starts_with("hsa");
    }
    return std::holds_alternative<scenario::Launch>(step.action) ||
           std::holds_alternative<scenario::LaunchList>(step.action) ||
           std::holds_alternative<scenario::Copy>(step.action);
  }

  // Memoized by (steps, initial_state), because nested sequences can expand exponentially.
  DriverState VisitSteps(const scenario::Steps& steps, DriverState initial_state) {
    const std::pair key(&steps, initial_state);
    if (const auto cached = final_states_.find(key); cached != final_states_.end())
      return cached->second;
    DriverState state = initial_state;
    for (const scenario::Step& step : steps) state = VisitStep(step, state);
    return final_states_[key] = state;
  }

  DriverState VisitStep(const scenario::Step& step, DriverState state) {
    if (UsesDriver(step)) {
      if (state != DriverState::kInherited) return DriverState::kOpen;
      throw UnsupportedScenario(fmt::format(
          "a forked child cannot use a GPU that its parent has opened, as the step at {} does",
          ToString(step.location)));
    }
    if (const auto* fork = std::get_if<scenario::Fork>(&step.action)) {
      VisitSteps(fork->steps, state == DriverState::kClosed ? state : DriverState::kInherited);
    } else if (const auto* exec = std::get_if<scenario::Exec>(&step.action)) {
      VisitSteps(exec->steps, DriverState::kClosed);
    } else if (const auto* parallel = std::get_if<scenario::Parallel>(&step.action)) {
      for (const scenario::Steps& branch : parallel->branches) state = VisitSteps(branch, state);
    } else if (const auto* play = std::get_if<scenario::Play>(&step.action)) {
      const scenario::Steps& sequence_steps = scenario_.sequences[play->sequence].steps;
      state = VisitSteps(sequence_steps, state);
      if (play->repeat.duration || play->repeat.count > 1) VisitSteps(sequence_steps, state);
    }
    return state;
  }

  const scenario::Scenario& scenario_;
  std::map<std::pair<const scenario::Steps*, DriverState>, DriverState> final_states_;
};

void RejectGpuUseAfterFork(const scenario::Scenario& scenario) {
  ForkValidator validator(scenario);
  for (const scenario::Node& node : scenario.nodes) validator.ValidateProcesses(node.daemons);
  for (const scenario::Pod& pod : scenario.pods) {
    for (const scenario::Container& container : pod.containers)
      validator.ValidateProcesses(container.processes);
  }
}

}  // namespace

void RejectUnsupportedFeatures(const scenario::Scenario& scenario,
                               const run_log::BackendCapabilities& capabilities) {
  if (!capabilities.injects_faults) RejectFaultInjection(scenario);
  if (!capabilities.simulates_gpus && scenario.nodes.size() != 1) {
    throw UnsupportedScenario(
        fmt::format("it needs {} nodes, and this backend has only one", scenario.nodes.size()));
  }
  if (capabilities.uses_amd_runtime) RejectGpuUseAfterFork(scenario);
}

void RejectVirtualTimeEvents(const scenario::Scenario& scenario) {
  for (const scenario::Event& event : scenario.events) {
    if (!event.needs_tracer()) continue;
    throw UnsupportedScenario("the event at " + ToString(event.location) + " needs virtual time");
  }
}

}  // namespace quotarig::backend
