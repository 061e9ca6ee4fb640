#include "harness/tools/limiter_bench/fingerprint.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "harness/support/serialization/binary.h"
#include "harness/tools/limiter_bench/variants.h"
#include "harness/workload/protocol/step_program.h"

namespace quotarig::serialization {

// NOLINTNEXTLINE(readability-identifier-naming)
static void save(OutputArchive& archive, const std::shared_ptr<const sim::DeviceProfile>& profile) {
  archive(reinterpret_cast<uintptr_t>(profile.get()));
}

}  // namespace quotarig::serialization

namespace quotarig::limiter_bench {
namespace {

void ClearFields(auto&... fields) { ((fields = {}), ...); }

// Clears the fields that only identify parts of the scenario in reports.
void ClearLabels(scenario::Scenario& single_pod_scenario) {
  ClearFields(single_pod_scenario.name, single_pod_scenario.file, single_pod_scenario.description,
              single_pod_scenario.tags, single_pod_scenario.params);
  for (scenario::Node& node : single_pod_scenario.nodes) ClearFields(node.location);
  for (scenario::Kernel& kernel : single_pod_scenario.kernels) ClearFields(kernel.location);
  for (scenario::Event& event : single_pod_scenario.events)
    ClearFields(event.location, event.target);
  for (scenario::Expectation& expectation : single_pod_scenario.expectations)
    ClearFields(expectation.location, expectation.subject);
  for (scenario::Pod& pod : single_pod_scenario.pods) {
    ClearFields(pod.location, pod.name);
    for (scenario::Container& container : pod.containers) {
      ClearFields(container.location, container.name);
      for (scenario::Process& process : container.processes)
        ClearFields(process.location, process.name);
    }
  }
}

// Moves the steps of each process into a program that is independent of the other pods' steps, and
// removes the kernels that no process can launch.
std::vector<workload::StepProgram> ExtractPrograms(scenario::Scenario& single_pod_scenario) {
  std::vector<workload::StepProgram> programs;
  std::vector<bool> is_launched(single_pod_scenario.kernels.size());
  const auto extract_program = [&](scenario::Process& process) {
    workload::StepProgram& program = programs.emplace_back(
        workload::BuildStepProgram(single_pod_scenario, std::exchange(process.steps, {})));
    ClearFields(program.step_ids);
    ForEachProgramStep(program, [](scenario::Step& step) { ClearFields(step.location); });
    for (const int kernel : program.kernels) is_launched[kernel] = true;
    if (!process.command.empty()) is_launched.assign(is_launched.size(), true);
  };
  for (scenario::Pod& pod : single_pod_scenario.pods) {
    for (scenario::Container& container : pod.containers)
      std::ranges::for_each(container.processes, extract_program);
  }
  std::vector<scenario::Kernel> kernels = std::exchange(single_pod_scenario.kernels, {});
  for (size_t index = 0; index < kernels.size(); ++index) {
    if (is_launched[index]) single_pod_scenario.kernels.push_back(std::move(kernels[index]));
  }
  ClearFields(single_pod_scenario.sequences, single_pod_scenario.barriers,
              single_pod_scenario.step_count);
  return programs;
}

}  // namespace

std::string ComputeFingerprint(const scenario::Scenario& single_pod_scenario) {
  scenario::Scenario key =
      MakeVariant(single_pod_scenario, scenario::ComputeMode::kNone, NoiseProfile::kNormal);
  for (scenario::Container& container : key.pods.back().containers)
    ClearFields(container.limits.cores);
  ClearLabels(key);
  const std::vector<workload::StepProgram> programs = ExtractPrograms(key);
  return serialization::Serialize(key, programs);
}

}  // namespace quotarig::limiter_bench
