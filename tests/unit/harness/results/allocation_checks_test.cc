// Tests that a wrong allocation fails the run, and that the nearest correct one passes.
#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "run_log_builder.h"

namespace quotarig::test {
namespace {

constexpr run_log::GpuId kGpu{0, 0};  // 65536 MiB, 64 CUs and 10 slots

class AllocationChecksTest : public testing::Test, public RunLogBuilder {
 protected:
  // Adds a pod with no CU mask whose first container has `memory_mib` and `cus` of kGpu.
  scenario::Pod& AddAllocatedPod(const std::string& name, int memory_mib, int cus = 1) {
    AddAllocation(AddPod(name), 0, kGpu, memory_mib, 0, cus);
    scenario.pods.back().compute = scenario::ComputeMode::kNone;
    return scenario.pods.back();
  }
  std::string GetFailureMessages() const {
    std::string messages;
    for (const results::Check& check : Evaluate().checks) messages += check.message;
    return messages;
  }
};

TEST_F(AllocationChecksTest, DetectsOneMibLessThanRequested) {
  AddAllocatedPod("p", 1);
  const std::vector<std::pair<scenario::Limits, int>> cases = {
      {{.gpus = 1}, 65536},
      {{.gpus = 1, .memory_mib = 0, .memory_percent = 0}, 65536},
      {{.gpus = 1, .memory_mib = 100, .memory_percent = 50}, 100},
      {{.gpus = 1, .memory_mib = 0, .memory_percent = 50}, 32768},
      {{.gpus = 1, .memory_percent = 33}, 21626}};  // 21626.88
  for (const auto& [limits, requested_mib] : cases) {
    scenario.pods[0].containers[0].limits = limits;
    log.pods[0].allocations[0].memory_mib = requested_mib;
    EXPECT_EQ(GetFailureMessages(), "");
    log.pods[0].allocations[0].memory_mib = requested_mib - 1;
    EXPECT_EQ(GetFailureMessages(), "p/main asked for " + std::to_string(requested_mib) +
                                        " MiB and got " + std::to_string(requested_mib - 1) +
                                        " on n0-gpu0");
  }
}

TEST_F(AllocationChecksTest, PercentageRequestsAtLeastOneMib) {
  scenario.nodes[0].gpus[0].memory_mib = 50;
  AddAllocatedPod("p", 0).containers[0].limits.memory_percent = 1;
  EXPECT_EQ(GetFailureMessages(), "p/main asked for 1 MiB and got 0 on n0-gpu0");
}

TEST_F(AllocationChecksTest, DetectsOneMibBeyondOvercommittedCapacity) {
  scenario.nodes[0].gpus[0].memory_mib = 100;
  scenario.nodes[0].overcommit = 1.15;
  AddAllocatedPod("a", 100);
  AddAllocatedPod("b", 15);
  EXPECT_EQ(GetFailureMessages(), "");
  AddAllocatedPod("c", 1);
  EXPECT_EQ(GetFailureMessages(), "placing c at 0s made 116 MiB booked, of 115");
}

TEST_F(AllocationChecksTest, OvercommittedCapacityRoundsDown) {
  scenario.nodes[0].gpus[0].slots = 1;
  scenario.nodes[0].overcommit = 2.9;
  AddAllocatedPod("a", 1);
  AddAllocatedPod("b", 1);
  EXPECT_EQ(GetFailureMessages(), "");
  AddAllocatedPod("c", 1);
  EXPECT_EQ(GetFailureMessages(), "placing c at 0s made 3 slots booked, of 2");
}

TEST_F(AllocationChecksTest, CountsRequestedCusAndAllocatedCus) {
  AddAllocatedPod("a", 1, 32).containers[0].limits.cores = 50;
  scenario::Limits& limits = AddAllocatedPod("b", 1, 32).containers[0].limits;
  limits.cores = 51;  // 32.64 CUs
  EXPECT_EQ(GetFailureMessages(), "");
  limits.cores = 52;
  EXPECT_EQ(GetFailureMessages(), "placing b at 0s made 65 CUs asked for, of 64");
  log.pods[1].allocations[0].cus = 34;
  EXPECT_EQ(GetFailureMessages(), "placing b at 0s made 66 CUs booked, of 64");
}

TEST_F(AllocationChecksTest, InitContainerOverlapsOnlyPrecedingSidecars) {
  AddAllocatedPod("a", 20'000);
  std::vector<scenario::Container>& containers = AddAllocatedPod("b", 40'000).containers;
  AddAllocation(1, 1, kGpu, 10'000, 0, 1);
  containers[0].init = true;
  EXPECT_EQ(GetFailureMessages(), "");
  containers[0].init = false;
  containers[0].sidecar = containers[1].init = true;
  EXPECT_EQ(GetFailureMessages(), "placing b at 0s made 70000 MiB booked, of 65536");
}

}  // namespace
}  // namespace quotarig::test
