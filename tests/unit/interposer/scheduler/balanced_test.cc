// Checks the balanced policy's masks against the GPU model's throughput.
#include <gtest/gtest.h>

#include <algorithm>

#include "base/cu_list.h"
#include "base/random.h"
#include "interposer/scheduler/cluster.h"
#include "sim/cu_occupancy.h"

namespace quotarig::scheduler {
namespace {

constexpr Geometry kMi300x{304, 1, 8, 4};
// Also its CPX partition, MI300A, MI355X, MI250X, RX 7800 XT and RX 7900 XTX.
constexpr Geometry kGeometries[] = {kMi300x,        {38, 1, 1, 4}, {228, 1, 6, 4}, {256, 1, 8, 4},
                                    {110, 1, 1, 8}, {60, 2, 1, 3}, {96, 2, 1, 6}};

sim::DeviceProfile MakeProfile(const Geometry& geometry) {
  return {.cu_count = geometry.cus,
          .cus_per_wgp = geometry.cus_per_wgp,
          .xcd_count = geometry.xcds,
          .engines_per_xcd = geometry.engines_per_xcd};
}

class TestCluster {
 public:
  struct Pod {
    AllocationId id;
    int percent;
    int node;
    CuMask mask;
    double effective_cus;
  };

  TestCluster(const Geometry& geometry, CuPolicy policy, int nodes = 1)
      : profile_(MakeProfile(geometry)),
        cluster_(std::vector(nodes, Node{{{"g", "AMD", 0, 10, GiB(1), geometry}}}),
                 {.cu = policy}) {}

  bool AddPod(int percent) {
    const auto result = cluster_.PlacePod({{{false, 1, 1, percent}}});
    const auto* placed = std::get_if<Placement>(&result);
    if (placed == nullptr) return false;
    const CuMask mask = placed->containers[0][0].mask;
    pods_.push_back({placed->id, percent, placed->node, mask,
                     sim::CuOccupancy(profile_, mask).effective_cus()});
    return true;
  }

  void RemovePod(size_t pod) {
    cluster_.Release(pods_[pod].id);
    pods_.erase(pods_.begin() + static_cast<ptrdiff_t>(pod));
  }

  // Seven arrivals are tried for three departures, so the GPU is nearly full.
  void ApplyRandomStep(Random& random) {
    if (!pods_.empty() && random.NextBelow(10) < 3)
      return RemovePod(random.NextBelow(pods_.size()));
    AddPod(1 + static_cast<int>(random.NextBelow(60)));
  }

  const std::vector<Pod>& pods() const { return pods_; }
  const sim::DeviceProfile& profile() const { return profile_; }

 private:
  sim::DeviceProfile profile_;
  Cluster cluster_;
  std::vector<Pod> pods_;
};

TEST(Balanced, EqualPodsFillTheGpu) {
  for (const Geometry& geometry : kGeometries) {
    for (const int count : {1, 2, 3, 4, 5, 10}) {
      TestCluster cluster(geometry, CuPolicy::kBalanced);
      double effective_cus = 0;
      for (int i = 0; i < count; ++i) {
        ASSERT_TRUE(cluster.AddPod(100 / count)) << geometry.cus << " CUs, " << count << " pods";
        effective_cus += cluster.pods().back().effective_cus;
      }
      EXPECT_GE(effective_cus, 0.85 * geometry.cus) << geometry.cus << " CUs, " << count << " pods";
    }
  }
}

TEST(Balanced, SinglePodGetsAtLeastHamiThroughput) {
  for (const Geometry& geometry : kGeometries) {
    // HAMi rounds pairs up, at the cost of capacity.
    if (geometry.cus_per_wgp > 1) continue;
    for (int percent = 3; percent <= 100; ++percent) {
      TestCluster balanced(geometry, CuPolicy::kBalanced);
      TestCluster hami(geometry, CuPolicy::kLowestFree);
      ASSERT_TRUE(balanced.AddPod(percent) && hami.AddPod(percent));
      EXPECT_GE(balanced.pods()[0].effective_cus + 1e-6,
                std::min(hami.pods()[0].effective_cus, geometry.cus * percent / 100.0))
          << percent << " % of " << geometry.cus;
    }
  }
}

void ExpectValidMasks(const TestCluster& cluster) {
  CuMask allocated_cus;
  for (const TestCluster::Pod& pod : cluster.pods()) {
    ASSERT_TRUE(sim::ComputeOccupiedCus(cluster.profile(), pod.mask) == pod.mask)
        << FormatCuList(pod.mask);
    ASSERT_TRUE(!pod.mask.empty() && (allocated_cus & pod.mask).empty());
    for (int cu = 0; cluster.profile().cus_per_wgp == 2 && cu < cluster.profile().cu_count;
         cu += 2) {
      ASSERT_EQ(pod.mask.Has(cu), pod.mask.Has(cu + 1));
    }
    allocated_cus = allocated_cus | pod.mask;
  }
}

TEST(Balanced, MasksStayValidAndOutperformHamiUnderChurn) {
  for (const Geometry& geometry : kGeometries) {
    std::vector<double> throughput_ratios;
    for (const CuPolicy policy : {CuPolicy::kLowestFree, CuPolicy::kBalanced}) {
      Random random(1);
      TestCluster cluster(geometry, policy);
      double requested_cus = 0;
      double delivered_cus = 0;
      for (int step = 0; step < 500 && !HasFatalFailure(); ++step) {
        cluster.ApplyRandomStep(random);
        if (policy == CuPolicy::kBalanced) ExpectValidMasks(cluster);
        for (const TestCluster::Pod& pod : cluster.pods()) {
          requested_cus += geometry.cus * pod.percent / 100.0;
          delivered_cus += std::min(pod.effective_cus, geometry.cus * pod.percent / 100.0);
        }
      }
      throughput_ratios.push_back(delivered_cus / requested_cus);
    }
    RecordProperty(
        std::to_string(geometry.cus) + "_cus",
        std::to_string(throughput_ratios[0]) + " " + std::to_string(throughput_ratios[1]));
    EXPECT_GT(throughput_ratios[1], std::max(0.85, throughput_ratios[0])) << geometry.cus << " CUs";
  }
}

TEST(Balanced, PrefersNodeWithFullThroughput) {
  for (const int nodes : {1, 2}) {
    TestCluster cluster({12, 1, 1, 2}, CuPolicy::kBalanced, nodes);
    // This leaves five CUs free in one engine and one in the other.
    for (const int percent : {9, 42, 42}) ASSERT_TRUE(cluster.AddPod(percent));
    cluster.RemovePod(1);
    ASSERT_TRUE(cluster.AddPod(50));
    EXPECT_EQ(cluster.pods().back().node, nodes - 1);
    EXPECT_EQ(cluster.pods().back().effective_cus, nodes == 1 ? 5 : 6);
  }
}

TEST(Balanced, AvoidsLastRowIfLargerEnginesAreUnknown) {
  Geometry geometry = kMi300x;
  geometry.larger_engines_come_first = false;
  TestCluster cluster(geometry, CuPolicy::kBalanced);
  for (int i = 0; i < 4; ++i) {
    ASSERT_TRUE(cluster.AddPod(25));
    EXPECT_EQ((cluster.pods().back().mask & CuMask::FirstN(288)).count(), 72);
    EXPECT_EQ(cluster.pods().back().mask.count(), 72);
  }
}

}  // namespace
}  // namespace quotarig::scheduler
