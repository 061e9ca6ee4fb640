#include "interposer/scheduler/cluster.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/cu_list.h"
#include "base/random.h"
#include "interposer/scheduler/admission.h"
#include "interposer/scheduler/environment.h"

namespace quotarig::scheduler {
namespace {

using StringMap = std::map<std::string, std::string>;

// 100 CUs and 1000 MiB, so that a percentage is also a count.
Node MakeNode(int gpus, double overcommit = 1, int slots = 10) {
  Node node{.overcommit = overcommit};
  for (int i = 0; i < gpus; ++i) {
    node.devices.push_back({.id = "g" + std::to_string(i),
                            .type = "AMD Instinct",
                            .index = i,
                            .slots = slots,
                            .memory = MiB(1000),
                            .geometry = {.cus = 100},
                            .numa = i / 2});
  }
  return node;
}

ContainerRequest MakeAppContainer(int mib, int percent, int gpus = 1) {
  return {false, gpus, mib, percent};
}
ContainerRequest MakeInitContainer(int mib, int percent) { return {true, 1, mib, percent}; }

// "n0 [g1 0-9] [g0 0-9]" with a bracket for each container, or the reasons.
std::string PlaceAndFormat(Cluster& cluster, std::vector<ContainerRequest> containers,
                           StringMap annotations = {}, AllocationId* id = nullptr) {
  const auto outcome = cluster.PlacePod({std::move(containers), std::move(annotations)});
  std::string text;
  if (const auto* reasons = std::get_if<Reasons>(&outcome)) {
    for (const std::string& reason : reasons->GetSortedNames())
      text += (text.empty() ? "" : " ") + reason;
    return text;
  }
  const auto& placement = std::get<Placement>(outcome);
  if (id != nullptr) *id = placement.id;
  text = "n" + std::to_string(placement.node);
  for (const std::vector<Slice>& slices : placement.containers) {
    text += " [";
    for (const Slice& slice : slices) {
      if (text.back() != '[') text += "; ";
      text += "g" + std::to_string(slice.device) + " " + FormatCuList(slice.mask);
    }
    text += "]";
  }
  return text;
}

TEST(CuList, ParsesAnyOrderAndFormatsRanges) {
  for (const auto& [text, written] : StringMap{{"7", "7"},
                                               {"1,0", "0-1"},
                                               {" 10 - 12 , 8,0-3,2", "0-3,8,10-12"},
                                               {"63-64,1023", "63-64,1023"}}) {
    EXPECT_EQ(FormatCuList(ParseCuList(text).value_or(CuMask())), written);
  }
  EXPECT_EQ(FormatCuList(CuMask()), "");
}

TEST(CuList, RejectsMalformedLists) {
  for (const char* text :
       {"", " ", "1,", ",1", "3-1", "-1", "1-", "1-2-3", "1024", "0x3", "1 2", "4294967296"}) {
    EXPECT_FALSE(ParseCuList(text)) << text;
  }
}

TEST(Cluster, NodeTiesGoToTheFirstListed) {
  for (const char* policy : {"binpack", "spread"}) {
    Cluster cluster({MakeNode(0), MakeNode(1), MakeNode(1)}, {.node = policy});
    EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 1)}), "n1 [g0 0]");
  }
}

TEST(Cluster, PodWithoutGpusAllocatesNothing) {
  Cluster cluster({MakeNode(1)});
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(500, 50, 0)}), "n0 []");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1000, 100)}), "n0 [g0 0-99]");
  EXPECT_EQ(PlaceAndFormat(cluster, {{}}), "n0 []");
}

TEST(Cluster, IgnoresNonAmdDevices) {
  Node node = MakeNode(2);
  node.devices[1].type = "Instinct MI300X";
  Cluster cluster({node});
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 1, 2)}), "NodeInsufficientDevice");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 1)}), "n0 [g0 0]");
}

TEST(Cluster, AppContainersAccumulateAndFailAtomically) {
  Cluster cluster({MakeNode(2)});
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(600, 10), MakeAppContainer(600, 10),
                                     MakeAppContainer(600, 10)}),
            "CardInsufficientMemory");
  EXPECT_EQ(PlaceAndFormat(cluster, {{.init = true},
                                     MakeAppContainer(600, 10),
                                     MakeAppContainer(500, 10),
                                     MakeAppContainer(500, 10)}),
            "n0 [] [g1 0-9] [g0 0-9] [g0 10-19]");
}

TEST(Cluster, AppContainersReuseInitContainerResources) {
  Cluster cluster({MakeNode(1)});
  AllocationId id{};
  EXPECT_EQ(PlaceAndFormat(cluster,
                           {MakeInitContainer(900, 20), MakeInitContainer(100, 60),
                            MakeAppContainer(100, 10), MakeAppContainer(100, 20)},
                           {}, &id),
            "n0 [g0 0-19] [g0 0-59] [g0 0-9] [g0 10-29]");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(101, 1)}), "CardInsufficientMemory");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 41)}), "CardInsufficientCore");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(100, 10)}), "n0 [g0 60-69]");

  cluster.FinishInit(id);
  cluster.FinishInit(id);
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(701, 1)}), "CardInsufficientMemory");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(700, 60)}), "n0 [g0 30-59,70-99]");
  cluster.Release(id);
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(200, 30)}), "n0 [g0 0-29]");
}

TEST(Cluster, OvercommitUsesLeastSharedCus) {
  Cluster cluster({MakeNode(1, 2, 2)});
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1000, 70)}), "n0 [g0 0-69]");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(900, 50)}), "n0 [g0 0-19,70-99]");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(101, 1)}), "CardInsufficientMemory");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 81)}), "CardInsufficientCore");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 10), MakeAppContainer(1, 10)}),
            "n0 [g0 20-29] [g0 30-39]");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 1)}), "CardTimeSlicingExhausted");
}

TEST(Cluster, ScoringWeightsChangeGpuOrder) {
  Cluster cluster({MakeNode(2)});
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(500, 1), MakeAppContainer(1, 30)}),
            "n0 [g1 0] [g0 0-29]");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 1)}), "n0 [g0 30]");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 1)},
                           {{"hami.io/device-scoring-weights", "memory=1, core = 3,slot=0"}}),
            "n0 [g1 1]");
}

TEST(Cluster, NumaBindSortsByNumaFirst) {
  for (const auto& [policy, expected] : StringMap{
           {"binpack", "n0 [g1 0]"}, {"spread", "n0 [g3 1]"}, {"spread,mutex", "n0 [g1 0]"}}) {
    Cluster cluster({MakeNode(4)});
    EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 1, 2)}), "n0 [g3 0; g2 0]");
    EXPECT_EQ(PlaceAndFormat(
                  cluster, {MakeAppContainer(1, 1)},
                  {{"nvidia.com/numa-bind", "true"}, {"hami.io/gpu-scheduler-policy", policy}}),
              expected);
  }
}

TEST(Cluster, BindsToNumaNodesAndLinks) {
  struct Case {
    const char* annotation;
    const char* value;
    int gpus;
    const char* expected;
  };
  // GPUs are tried from 3 down. Only 0 and 2 list each other; 3 lists 2, but 2 does not list 3.
  Node node = MakeNode(4);
  node.devices[0].xgmi_peers = 0b0100;
  node.devices[2].xgmi_peers = 0b0001;
  node.devices[3].xgmi_peers = 0b0100;
  for (const auto& [annotation, value, gpus, expected] : {
           Case{"amd.com/numa-bind", "1", 2, "n0 [g3 0; g2 0]"},
           Case{"amd.com/numa-bind", "True", 3, "AllocatedCardsInsufficientRequest NumaNotFit"},
           Case{"amd.com/numa-bind", "yes", 3, "n0 [g3 0; g2 0; g1 0]"},
           Case{"amd.com/link-bind", "true", 2, "n0 [g0 0; g2 0]"},
           Case{"amd.com/link-bind", "true", 3, "AllocatedCardsInsufficientRequest GPULinkNotFit"},
           Case{"hami.io/gpu-scheduler-policy", "topology-aware", 2, "n0 [g2 0; g0 0]"},
           Case{"hami.io/gpu-scheduler-policy", "topology-aware", 3, "n0 [g3 0; g2 0; g0 0]"},
       }) {
    Cluster cluster({node});
    EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 1, gpus)}, {{annotation, value}}),
              expected)
        << annotation;
  }
  Cluster cluster({node}, {.gpu = "topology-aware"});
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 1, 2)}, {{"amd.com/numa-bind", "true"}}),
            "n0 [g3 0; g2 0]");
}

TEST(Cluster, RoundsUpToPairsAndTakesMemoryInPercent) {
  Node node = MakeNode(1);
  node.devices[0].geometry.cus_per_wgp = 2;
  Cluster cluster({node});
  EXPECT_EQ(PlaceAndFormat(cluster, {{.gpus = 1, .cores = 15, .memory_percent = 60}}),
            "n0 [g0 0-15]");
  EXPECT_EQ(PlaceAndFormat(cluster, {{.gpus = 1, .cores = 1, .memory_percent = 41}}),
            "CardInsufficientMemory");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 85)}), "CardInsufficientCore");
  EXPECT_EQ(PlaceAndFormat(cluster, {{false, 1, 400, 83, 100}}), "n0 [g0 16-99]");
  // With overlapping masks, only the allocated CU count shows the rounding.
  node.overcommit = 2;
  Cluster shared({node});
  for (int i = 0; i < 2; ++i)
    EXPECT_EQ(PlaceAndFormat(shared, {MakeAppContainer(1, 99)}), "n0 [g0 0-99]");
  EXPECT_EQ(PlaceAndFormat(shared, {MakeAppContainer(1, 1)}), "CardInsufficientCore");
}

TEST(Cluster, CuCountRequestNeedsSameMaskOnEachGpu) {
  Cluster cluster({MakeNode(2, 1)}, {.counts_cus = true});
  AllocationId id{};
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 101)}), "CardInsufficientCore");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 40)}, {}, &id), "n0 [g1 0-39]");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 40)}), "n0 [g0 0-39]");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 40)}), "n0 [g1 40-79]");
  cluster.Release(id);
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 21, 2)}), "CardInsufficientCore");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 20, 2)}), "n0 [g1 80-99; g0 80-99]");
}

TEST(Admission, ReportsErrorMessageAndComputesPeakUsage) {
  EXPECT_EQ(CheckAdmission({{MakeAppContainer(1, 101)}}, {}).value().message,
            "amd.com/gpucores must be from 1 to 100, not 101");
  EXPECT_FALSE(CheckAdmission({{MakeAppContainer(1, 101)}}, {.counts_cus = true}));
  EXPECT_FALSE(CheckAdmission({{{.privileged = true}}, {}, 0}, {}));
  const PodRequest pod{{MakeInitContainer(900, 10),
                        MakeInitContainer(100, 20),
                        MakeAppContainer(200, 30, 2),
                        {.gpus = 1}}};
  EXPECT_EQ(ComputeQuotaUsage(pod).memory_mib, 900);
  EXPECT_EQ(ComputeQuotaUsage(pod).cores, 160);
}

TEST(Cluster, RejectsInvalidRequests) {
  Cluster cluster({MakeNode(1)});
  for (const ContainerRequest& request : {MakeAppContainer(1, 0), MakeAppContainer(1, 101),
                                          MakeAppContainer(-1, 1), MakeAppContainer(1, 1, -1)}) {
    EXPECT_EQ(PlaceAndFormat(cluster, {request}), "InvalidLimits");
  }
  for (const char* weights :
       {"", "slot=1,core=1", "slot=0,core=0,memory=0", "slot=1,core=1,memory=-1",
        "slot=1,core=1,mem=1", "slot=1,slot=1,core=1,memory=1", "slot,core,memory"}) {
    EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1, 1)},
                             {{"hami.io/device-scoring-weights", weights}}),
              "InvalidScoringWeights")
        << weights;
  }
}

struct LivePod {
  PodRequest request;
  Placement placement;
  size_t phase = 0;  // the index of the running init container, or of the first app container

  bool IsContainerRunning(size_t container) const {
    return request.containers[phase].init ? container == phase
                                          : !request.containers[container].init;
  }
};

PodRequest MakeRandomPod(Random& random) {
  const auto draw_up_to = [&](int max_value) {
    return 1 + static_cast<int>(random.NextBelow(max_value));
  };
  PodRequest pod;
  const int init_count = draw_up_to(3) - 1;
  for (int i = 0, count = init_count + draw_up_to(2); i < count; ++i) {
    pod.containers.push_back({i < init_count, draw_up_to(3) - 1, draw_up_to(600), draw_up_to(60)});
  }
  pod.annotations["hami.io/gpu-scheduler-policy"] = draw_up_to(2) == 1 ? "binpack" : "spread";
  return pod;
}

// Computes one GPU's usage from the placements alone.
void ExpectWithinCapacity(const std::vector<LivePod>& pods, int node, int gpu, int overcommit) {
  std::vector<Slice> running;
  for (const LivePod& pod : pods) {
    for (size_t i = 0; i < pod.request.containers.size(); ++i) {
      if (pod.placement.node != node || !pod.IsContainerRunning(i)) continue;
      std::ranges::copy_if(pod.placement.containers[i], std::back_inserter(running),
                           [&](const Slice& slice) { return slice.device == gpu; });
    }
  }
  Bytes memory;
  int cus = 0;
  CuMask allocated_cus;
  for (const Slice& slice : running) {
    ASSERT_EQ((slice.mask & CuMask::FirstN(100)).count(), slice.cus);
    memory += slice.memory;
    cus += slice.cus;
    allocated_cus = allocated_cus | slice.mask;
  }
  ASSERT_LE(std::ssize(running), 4 * overcommit);
  ASSERT_LE(memory.whole_mib(), 1000U * overcommit);
  ASSERT_LE(cus, 100 * overcommit);
  ASSERT_TRUE(overcommit > 1 || allocated_cus.count() == cus) << "two containers share a CU";
}

void ApplyRandomStep(Cluster& cluster, std::vector<LivePod>& pods, Random& random) {
  if (pods.empty() || random.NextBelow(2) == 0) {
    const PodRequest request = MakeRandomPod(random);
    const auto outcome = cluster.PlacePod(request);
    if (const auto* placed = std::get_if<Placement>(&outcome)) pods.push_back({request, *placed});
    return;
  }
  const auto pod = pods.begin() + static_cast<int>(random.NextBelow(pods.size()));
  if (!pod->request.containers[pod->phase].init || random.NextBelow(4) == 0) {
    cluster.Release(pod->placement.id);
    pods.erase(pod);
  } else if (!pod->request.containers[++pod->phase].init) {
    cluster.FinishInit(pod->placement.id);
  }
}

TEST(Cluster, NeverExceedsCapacityAndReleasesEverything) {
  for (uint64_t seed = 0; seed < 20 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    std::vector<Node> nodes = {MakeNode(2, 1, 4), MakeNode(2, 2, 4)};
    for (Node& node : nodes) node.devices[0].geometry = {100, 1, 2, 4};
    Cluster cluster(nodes, {.cu = seed % 2 == 0 ? CuPolicy::kLowestFree : CuPolicy::kBalanced});
    std::vector<LivePod> pods;
    for (int step = 0; step < 200 && !HasFailure(); ++step) {
      ApplyRandomStep(cluster, pods, random);
      for (int i = 0; i < 4; ++i) ExpectWithinCapacity(pods, i / 2, i % 2, 1 + i / 2);
    }
    for (const LivePod& pod : pods) cluster.Release(pod.placement.id);
    for (const std::string node : {"n0", "n1", "n1"}) {
      EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(1000, 100, 2)}),
                node + " [g1 0-99; g0 0-99]");
    }
  }
}

TEST(Cluster, ReportsRejectionReasonOfEachGpu) {
  Cluster cluster({MakeNode(2)});
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(900, 1)}), "n0 [g1 0]");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(200, 90)}), "n0 [g0 0-89]");
  EXPECT_EQ(PlaceAndFormat(cluster, {MakeAppContainer(200, 20)}),
            "CardInsufficientCore CardInsufficientMemory");
}

TEST(Cluster, CachedRejectionsMatchUncachedPlacement) {
  const auto encode_result = [](const std::variant<Placement, Reasons>& result) {
    const auto* placed = std::get_if<Placement>(&result);
    return placed != nullptr ? -1 - placed->node : std::get<Reasons>(result).bits;
  };
  Random random(1);
  const std::vector<Node> nodes(5, MakeNode(2, 1, 3));
  Cluster cached_cluster(nodes, {.cu = CuPolicy::kBalanced});
  Cluster uncached_cluster(nodes, {.cu = CuPolicy::kBalanced});
  std::vector<PodRequest> requests(6);
  std::ranges::generate(requests, [&] { return MakeRandomPod(random); });
  std::vector<PendingPodState> pending_states(requests.begin(), requests.end());
  std::vector<AllocationId> live;
  for (int step = 0; step < 1000; ++step) {
    const uint64_t request_index = random.NextBelow(requests.size());
    const auto result = cached_cluster.PlacePod(pending_states[request_index]);
    PodRequest unfiltered_request = requests[request_index];
    unfiltered_request.annotations["amd.com/use-gputype"] = "AMD";  // disables NodeFreeCapacity
    ASSERT_EQ(encode_result(result), encode_result(uncached_cluster.PlacePod(unfiltered_request)))
        << step;
    const auto* placed = std::get_if<Placement>(&result);
    if (placed != nullptr) live.push_back(placed->id);
    if (!live.empty() && random.NextBelow(3) == 0) {
      std::swap(live[random.NextBelow(live.size())], live.back());
      for (Cluster* cluster : {&cached_cluster, &uncached_cluster}) cluster->Release(live.back());
      live.pop_back();
    }
    const auto node = static_cast<int>(random.NextBelow(50));
    for (Cluster* cluster : {&cached_cluster, &uncached_cluster}) {
      if (node < 5) cluster->SetHealth(node, 0, step % 2 == 0);
    }
  }
}

TEST(Environment, VariablesMatchEnforcementMode) {
  const std::vector<AssignedGpu> gpus = {{0xab, GiB(16), CuMask::FirstN(76), "/shared/a"},
                                         {0xfedcba9876543210, MiB(5), CuMask::FirstN(1), "/b"}};
  const auto with_memory_variables = [](StringMap others) {
    others.insert({{"ROCR_VISIBLE_DEVICES", "GPU-00000000000000ab,GPU-fedcba9876543210"},
                   {"HIP_VISIBLE_DEVICES", "0,1"},
                   {"HIP_DEVICE_MEMORY_LIMIT", "16384m"},
                   {"HIP_DEVICE_MEMORY_LIMIT_0", "16384m"},
                   {"HIP_DEVICE_MEMORY_LIMIT_1", "5m"}});
    return others;
  };
  EXPECT_EQ(BuildContainerEnvironment(gpus, {Enforcement::kMask, 25}),
            with_memory_variables({{"HSA_CU_MASK", "0:0-75;1:0"}}));
  EXPECT_EQ(BuildContainerEnvironment(gpus, {Enforcement::kTime, 25}),
            with_memory_variables({{"HIP_DEVICE_CORE_LIMIT", "25"},
                                   {"HIP_DEVICE_SHARED_DIR_0", "/shared/a"},
                                   {"HIP_DEVICE_SHARED_DIR_1", "/b"}}));
  EXPECT_EQ(BuildContainerEnvironment(gpus, {Enforcement::kNone, 25}), with_memory_variables({}));
  EXPECT_EQ(BuildContainerEnvironment(gpus, {Enforcement::kNone, 25, CuMask::FirstN(8)}),
            with_memory_variables({{"HSA_CU_MASK", "0:0-7;1:0-7"}}));
  EXPECT_EQ(BuildContainerEnvironment(gpus, {Enforcement::kGlobalMask}),
            with_memory_variables({{"ROC_GLOBAL_CU_MASK", "0xfffffffffffffffffff"}}));
  const AssignedGpu rdna{.mask = *ParseCuList("8-13"), .cus_per_wgp = 2};
  EXPECT_EQ(
      BuildContainerEnvironment({&rdna, 1}, {Enforcement::kGlobalMask}).at("ROC_GLOBAL_CU_MASK"),
      "0x70");
  EXPECT_EQ(BuildContainerEnvironment({}, {}), StringMap());
}

}  // namespace
}  // namespace quotarig::scheduler
