// Replays placements recorded from HAMi's own code: see README.md.
#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/cu_list.h"
#include "interposer/scheduler/cluster.h"

namespace quotarig::scheduler {
namespace {

using nlohmann::json;

std::vector<Node> ReadNodes(const json& recorded) {
  std::vector<Node> nodes;
  for (const json& node : recorded) {
    std::vector<Device>& devices = nodes.emplace_back().devices;
    for (const json& device : node.at("devices")) {
      devices.push_back({.id = device.at("id"),
                         .type = device.at("type"),
                         .index = device.at("index"),
                         .slots = device.at("count"),
                         .memory = MiB(device.at("devmem")),
                         .geometry = {.cus = device.at("devcore")},
                         .numa = device.at("numa"),
                         .healthy = device.at("health")});
    }
  }
  return nodes;
}

PodRequest ReadPod(const json& step) {
  ContainerRequest container{.gpus = step.at("gpu")};
  if (step.contains("gpumem")) container.memory_mib = step.at("gpumem").get<int>();
  if (step.contains("gpucores")) container.cores = step.at("gpucores").get<int>();
  PodRequest pod{.containers = {container}};
  if (step.contains("annotations")) step.at("annotations").get_to(pod.annotations);
  return pod;
}

json PlacementToJson(const Placement& placement, const json& node) {
  json devices = json::array();
  for (const Slice& slice : placement.containers.at(0)) {
    devices.push_back({{"id", node.at("devices").at(slice.device).at("id")},
                       {"mem", slice.memory.whole_mib()},
                       {"cus", slice.cus},
                       {"cu_list", FormatCuList(slice.mask)}});
  }
  return {{"node", node.at("name")}, {"devices", devices}};
}

void ReplayCase(const json& recorded) {
  Cluster cluster(ReadNodes(recorded.at("nodes")),
                  {.node = recorded.at("node_policy"), .gpu = recorded.at("gpu_policy")});
  std::map<std::string, AllocationId> placed;
  for (const json& step : recorded.at("steps")) {
    if (step.contains("remove")) {
      cluster.Release(placed.at(step.at("remove")));
      continue;
    }
    const auto outcome = cluster.PlacePod(ReadPod(step));
    json actual;
    if (const auto* placement = std::get_if<Placement>(&outcome)) {
      placed[step.at("add")] = placement->id;
      actual = PlacementToJson(*placement, recorded.at("nodes").at(placement->node));
    } else {
      actual["pending"] = std::get<Reasons>(outcome).GetSortedNames();
    }
    ASSERT_EQ(actual.dump(), step.at("expect").dump()) << recorded.at("name") << step.at("add");
  }
}

TEST(RecordedPlacements, AllMatchHami) {
  std::ifstream file(PLACEMENTS_FILE);
  int case_count = 0;
  for (std::string line; std::getline(file, line); ++case_count) ReplayCase(json::parse(line));
  EXPECT_EQ(case_count, 60);
}

}  // namespace
}  // namespace quotarig::scheduler
