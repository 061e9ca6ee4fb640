// Fuzz targets for scenarios, the files that they reference, and allocator responses. No file is
// read from disk, whatever paths an input contains.

#include <algorithm>
#include <optional>
#include <set>
#include <string>

#include "base/check.h"
#include "harness/runner/allocator/protocol.h"
#include "harness/scenario/document/file_store.h"
#include "harness/scenario/loader/flatten.h"
#include "harness/scenario/loader/loader.h"
#include "harness/scenario/schema/profile_text.h"
#include "harness/workload/protocol/step_program.h"
#include "invariants.h"
#include "targets.h"

namespace quotarig::fuzz {
namespace {

// Returns the last matrix cell, or nullopt if `bundle` is rejected or has so many nodes, pods or
// processes that it would slow down fuzzing.
std::optional<scenario::Scenario> ReadLastCell(const scenario::Bundle& bundle) {
  constexpr size_t kMaxObjectCount = 40;
  try {
    scenario::Scenario last = std::move(scenario::ReadBundle(bundle).back());
    size_t process_count = 0;
    for (const scenario::Pod& pod : last.pods) {
      for (const scenario::Container& container : pod.containers)
        process_count += container.processes.size();
    }
    if (std::max({last.nodes.size(), last.pods.size(), process_count}) <= kMaxObjectCount)
      return last;
  } catch (const InputError& error) {
    CheckInputError(error);
  }
  return std::nullopt;
}

std::optional<scenario::Scenario> ReadAndRun(const scenario::Bundle& bundle) {
  std::optional<scenario::Scenario> parsed = ReadLastCell(bundle);
  if (parsed) CheckRunnable(*parsed, *allocator::MakeBuiltInAllocator(*parsed));
  return parsed;
}

// Checks that the step program of each container's first process round-trips through its encoding.
void CheckStepPrograms(const scenario::Scenario& scenario) {
  for (const scenario::Pod& pod : scenario.pods) {
    for (const scenario::Container& container : pod.containers) {
      if (container.processes.empty()) continue;
      const std::string encoded =
          EncodeProgram(workload::BuildStepProgram(scenario, container.processes[0].steps));
      QR_CHECK(EncodeProgram(workload::DecodeProgram(encoded).value()) == encoded);
    }
  }
}

// Checks that the flattened scenario that `explore` writes parses, and gives the same allocator
// request.
void CheckFlattened(const scenario::Bundle& bundle, const scenario::Scenario& scenario) {
  const scenario::FileStore files(bundle);
  const scenario::Scenario flat = scenario::ReadFlattenedScenario(
      ToToml(scenario::FlattenScenario(scenario, {}, files)), scenario, files);
  QR_CHECK(flat.pods.size() == scenario.pods.size());
  const int last = static_cast<int>(flat.pods.size()) - 1;
  QR_CHECK(allocator::FormatRequest(flat, {}, last, kStartTime) ==
           allocator::FormatRequest(scenario, {}, last, kStartTime));
}

// Responds to each placement request with the next of `lines`, cyclically.
class ScriptedAllocator final : public allocator::Allocator {
 public:
  ScriptedAllocator(const scenario::Scenario& scenario, std::string_view lines)
      : scenario_(scenario), lines_(Split(lines, '\n')) {}

  std::variant<allocator::Placement, allocator::Reasons> PlacePod(int pod, Instant now) override {
    allocator::FormatRequest(scenario_, state_, pod, now);
    auto response =
        allocator::ParseResponse(scenario_, pod, lines_[request_count_++ % lines_.size()]);
    if (const auto* placement = std::get_if<allocator::Placement>(&response)) {
      AdoptPod(pod, *placement);
      return *placement;
    }
    return &*rejection_reasons_.insert(std::get<std::vector<std::string>>(response)).first;
  }
  void AdoptPod(int pod, const allocator::Placement& placement) override {
    state_.pods[pod] = {placement};
  }
  void RemovePod(int pod) override { state_.pods.erase(pod); }
  void FinishInit(int pod) override { state_.pods.at(pod).init_finished = true; }
  void SetHealth(scenario::GpuId, bool) override {}

 private:
  const scenario::Scenario& scenario_;
  const StringViews lines_;
  size_t request_count_ = 0;
  allocator::ClusterState state_;
  std::set<std::vector<std::string>> rejection_reasons_;
};

constexpr char kTwoPods[] = R"(
  [[pod]]
  name = "masked"
  limits = { "amd.com/gpu" = 1, "amd.com/gpumem" = 4, "amd.com/gpucores" = 25 }
  process = [{ steps = [{ sleep = "1s" }] }]
  [[pod]]
  name = "pair"
  compute = "time"
  container = [{ name = "first", init = true, limits = { "amd.com/gpu" = 1 } },
               { name = "app", limits = { "amd.com/gpu" = 2 }, process = [{ command = ["a"] }] }])";

// The parity of `input.size()` selects cu_policy, so that fuzzing covers both policies.
std::string MakeTwoPodScenario(const std::string& node, std::string_view input = "") {
  const std::string policy = input.size() % 2 == 0 ? "hami" : "balanced";
  return "format = 1\ncluster.cu_policy = '" + policy + "'\n[[node]]\nname = 'n'\n" + node +
         kTwoPods;
}

}  // namespace

bool FuzzScenario(std::string_view input) {
  // The seed that uses every key references shared.toml and web.yaml.
  const scenario::Bundle bundle{
      .files = {{{"/s.toml"}, std::string(input)},
                {{"/shared.toml"}, "kernel.scan = { time = '1ms', bound = 'memory' }"},
                {{"/web.yaml"},
                 "{kind: Pod, metadata: {name: web}, spec: {containers: [{name: app}]}}"}}};
  const std::optional<scenario::Scenario> parsed = ReadAndRun(bundle);
  if (!parsed) return false;
  CheckStepPrograms(*parsed);
  CheckFlattened(bundle, *parsed);
  return true;
}

bool FuzzManifest(std::string_view input) {
  const char* text = "format = 1\nnode = [{ gpus = 2 }]\npod = [{ manifest = 'pod.yaml' }]";
  const scenario::Bundle bundle{.files = {{{"s.toml"}, text}, {{"pod.yaml"}, std::string(input)}}};
  return ReadAndRun(bundle).has_value();
}

bool FuzzProfile(std::string_view input) {
  const std::optional<scenario::Scenario> parsed = ReadAndRun(
      {.files = {{{"s.toml"}, MakeTwoPodScenario("model = 'card.toml'\ngpus = 2", input)},
                 {{"card.toml"}, std::string(input)}}});
  if (!parsed) return false;
  CheckGpus(parsed->nodes[0]);
  const std::string stored = scenario::FormatProfile(*parsed->nodes[0].gpus[0].profile);
  QR_CHECK(scenario::FormatProfile(*scenario::ParseProfile("card", stored)) == stored);
  return true;
}

bool FuzzNodeAnnotation(std::string_view input) {
  const std::optional<scenario::Scenario> parsed = ReadAndRun(
      {.files = {{{"s.toml"},
                  MakeTwoPodScenario("register = " + scenario::FormatTomlString(input), input)}}});
  if (!parsed || parsed->nodes[0].gpus.empty()) return false;
  CheckGpus(parsed->nodes[0]);
  std::set<PciAddress> addresses;
  for (const scenario::Gpu& gpu : parsed->nodes[0].gpus) QR_CHECK(addresses.insert(gpu.pci).second);
  return true;
}

bool FuzzAllocatorResponses(std::string_view input) {
  static const scenario::Scenario scenario =
      ReadLastCell({.files = {{{"s.toml"}, MakeTwoPodScenario("gpus = 2")}}}).value();
  ScriptedAllocator allocator(scenario, input);
  return CheckRunnable(scenario, allocator);
}

}  // namespace quotarig::fuzz
