#include "harness/tools/limiter_bench/variants.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "harness/scenario/loader/loader.h"
#include "harness/support/text/unicode.h"
#include "harness/workload/protocol/step_program.h"
#include "sim/device_profile.h"

namespace quotarig::limiter_bench {
namespace {

using scenario::Scenario;

constexpr Duration kLinuxTimerSlack = std::chrono::microseconds(50);

// Calls `visit` for each step that `pod` can reach.
template <typename Visitor>
void VisitSteps(const Scenario& cell, int pod, const Visitor& visit) {
  for (const scenario::Container& container : cell.pods[pod].containers) {
    for (const scenario::Process& process : container.processes) {
      const workload::StepProgram program = workload::BuildStepProgram(cell, process.steps);
      ForEachProgramStep(program, visit);
    }
  }
}

[[noreturn]] void RejectCell(const Scenario& cell, const scenario::Location& where,
                             const std::string& cause) {
  throw InputError(EscapeForDisplay(
      fmt::format("{}: bench cannot measure {}: {}", ToString(where), cell.name, cause)));
}

void CheckBarriers(const Scenario& cell) {
  const std::vector<int> limited = ListLimitedPods(cell);
  std::map<int, int> first_pod;  // by barrier
  for (int pod = 0; pod < std::ssize(cell.pods); ++pod) {
    VisitSteps(cell, pod, [&](const scenario::Step& step) {
      const auto* barrier = std::get_if<scenario::Barrier>(&step.action);
      if (barrier == nullptr) return;
      const int other = first_pod.emplace(barrier->barrier, pod).first->second;
      if (other == pod ||
          std::ranges::count(limited, pod) + std::ranges::count(limited, other) == 0)
        return;
      RejectCell(cell, step.location,
                 fmt::format("each limited pod must be able to run alone, but {} and {} share "
                             "the barrier \"{}\"",
                             cell.pods[other].name, cell.pods[pod].name,
                             cell.barriers[barrier->barrier].name));
    });
  }
}

void TripleNoise(Scenario& cell) {
  *cell.cluster.sleep_overshoot *= 3;
  std::map<const sim::DeviceProfile*, std::shared_ptr<sim::DeviceProfile>> tripled;
  for (scenario::Node& node : cell.nodes) {
    for (scenario::Gpu& gpu : node.gpus) {
      std::shared_ptr<sim::DeviceProfile>& profile = tripled[gpu.profile.get()];
      if (!profile) {
        profile = std::make_shared<sim::DeviceProfile>(*gpu.profile);
        profile->barrier_time *= 3;
        profile->timestamp_noise *= 3;
      }
      gpu.profile = profile;
    }
  }
}

// Random arrivals are seeded by process ID. The placeholder pod occupies the first `process_count`
// IDs, so that the measured pod keeps its IDs.
void AddPlaceholderPod(Scenario& solo, size_t process_count) {
  scenario::Pod& pod = solo.pods.emplace_back(scenario::Pod{.name = "(placeholder)"});
  scenario::Container& container = pod.containers.emplace_back(scenario::Container{.name = "main"});
  const scenario::Step no_op_step{.id = solo.step_count++, .action = scenario::Sleep{}};
  while (container.processes.size() < process_count) {
    container.processes.push_back(
        {.name = std::to_string(container.processes.size()), .steps = {no_op_step}});
  }
}

bool HasRandomArrivals(const Scenario& cell, int pod) {
  bool has_random_arrivals = false;
  VisitSteps(cell, pod, [&](const scenario::Step& step) {
    const auto* play = std::get_if<scenario::Play>(&step.action);
    has_random_arrivals = has_random_arrivals ||
                          (play != nullptr && play->arrival == scenario::Play::Arrival::kPoisson);
  });
  return has_random_arrivals;
}

}  // namespace

std::optional<int> GetTimeLimit(const Scenario& cell, int pod, const std::vector<int>& containers,
                                const scenario::Gpu& gpu) {
  if (cell.pods[pod].compute != scenario::ComputeMode::kTime) return std::nullopt;
  int sum = 0;
  for (const int index : containers) {
    const std::optional<int> cores = cell.pods[pod].containers[index].limits.cores;
    if (!cores) return std::nullopt;
    sum += cell.cluster.counts_cus ? std::max(*cores * 100 / std::max(gpu.cus, 1), 1) : *cores;
  }
  return sum > 0 && sum < 100 ? std::optional(sum) : std::nullopt;
}

std::vector<int> ListLimitedPods(const Scenario& cell) {
  const auto is_limited = [&](const scenario::Container& container) {
    const std::optional<int> cores = container.limits.cores;
    return !container.init && !container.processes.empty() && cores &&
           (cell.cluster.counts_cus || *cores < 100);
  };
  std::vector<int> limited;
  for (int index = 0; index < std::ssize(cell.pods); ++index) {
    const scenario::Pod& pod = cell.pods[index];
    if (pod.compute == scenario::ComputeMode::kTime &&
        std::ranges::any_of(pod.containers, is_limited)) {
      limited.push_back(index);
    }
  }
  return limited;
}

void CheckMeasurable(const Scenario& cell) {
  CheckBarriers(cell);
  for (const scenario::Event& event : cell.events) {
    if (event.gpus.empty()) continue;
    RejectCell(cell, event.location,
               fmt::format("event `{}` changes GPU state, so the single-pod reference run is not "
                           "comparable; remove the event",
                           event.key()));
  }
}

std::vector<int> MapProcessesToPods(const Scenario& scenario) {
  std::vector<int> pods;
  for (int pod = 0; pod < std::ssize(scenario.pods); ++pod) {
    for (const scenario::Container& container : scenario.pods[pod].containers) {
      pods.insert(pods.end(), container.processes.size(), pod);
    }
  }
  return pods;
}

Scenario MakeVariant(Scenario cell, scenario::ComputeMode compute, NoiseProfile noise_profile) {
  for (scenario::Pod& pod : cell.pods) {
    if (pod.compute == scenario::ComputeMode::kTime) pod.compute = compute;
  }
  std::erase_if(cell.expectations, [](const scenario::Expectation& expectation) {
    return expectation.metric != scenario::Metric::kExitCode &&
           expectation.metric != scenario::Metric::kPhase;
  });
  if (!cell.cluster.sleep_overshoot) cell.cluster.sleep_overshoot = kLinuxTimerSlack;
  if (noise_profile == NoiseProfile::kTripled) TripleNoise(cell);
  return cell;
}

int FindFirstEquivalentNode(const Scenario& cell, int node) {
  const auto is_same = [](const scenario::Gpu& a, const scenario::Gpu& b) {
    return a.profile == b.profile && a.healthy == b.healthy;
  };
  const auto is_equivalent = [&](const scenario::Node& other) {
    return std::ranges::equal(other.gpus, cell.nodes[node].gpus, is_same);
  };
  return static_cast<int>(std::ranges::find_if(cell.nodes, is_equivalent) - cell.nodes.begin());
}

Scenario MakeSoloScenario(const Scenario& cell, int pod, int node) {
  Scenario solo = cell;
  solo.pods.clear();
  const size_t preceding_process_count =
      std::ranges::count_if(MapProcessesToPods(cell), [&](int owner) { return owner < pod; });
  if (preceding_process_count > 0 && HasRandomArrivals(cell, pod))
    AddPlaceholderPod(solo, preceding_process_count);
  const int index = static_cast<int>(solo.pods.size());
  solo.pods.push_back(cell.pods[pod]);
  solo.nodes = {cell.nodes[cell.pods[pod].node.value_or(node)]};
  solo.nodes.front().daemons.clear();
  if (cell.pods[pod].node) solo.pods.back().node = 0;

  for (scenario::Event& event : solo.events) {
    std::erase_if(event.processes, [&](const scenario::PodAddress& to) { return to.pod != pod; });
    for (scenario::PodAddress& target : event.processes) target.pod = index;
  }
  std::erase_if(solo.events, [](const scenario::Event& event) { return event.processes.empty(); });
  std::erase_if(solo.expectations, [&](const scenario::Expectation& expectation) {
    return !expectation.pod || expectation.pod->pod != pod;
  });
  for (scenario::Expectation& expectation : solo.expectations) expectation.pod->pod = index;
  return solo;
}

}  // namespace quotarig::limiter_bench
