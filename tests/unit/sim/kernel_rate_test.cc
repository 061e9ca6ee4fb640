// Tests of kernel execution rates: an example for each mechanism, then properties of random kernel
// sets.
#include <gtest/gtest.h>

#include <algorithm>

#include "gpu_fixture.h"
#include "sim/partition.h"

namespace quotarig::sim {
namespace {

using namespace std::chrono_literals;
using Milliseconds = std::vector<double>;

double GetEffectiveCus(const DeviceProfile& profile, const CuMask& mask) {
  return CuOccupancy(profile, mask).effective_cus();
}

TEST(Masks, BottleneckEngineDeterminesThroughput) {
  const DeviceProfile profile = MakeZeroLatencyProfile();
  EXPECT_EQ(GetEffectiveCus(profile, kAllCus), 304);
  EXPECT_EQ(GetEffectiveCus(profile, MakeCuRange(304, 400)), 0);
  EXPECT_DOUBLE_EQ(GetEffectiveCus(profile, MakeCuRange(0, 63)), 304 * 2 / 10.0);
  EXPECT_DOUBLE_EQ(GetEffectiveCus(profile, MakeCuRange(0, 75)), 304 * 2 / 10.0);
  EXPECT_DOUBLE_EQ(GetEffectiveCus(profile, MakeCuRange(0, 151)), 304 * 4 / 9.0);
  EXPECT_DOUBLE_EQ(GetEffectiveCus(profile, MakeCuRange(152, 303)), 304 * 4 / 9.0);
  EXPECT_EQ(GetEffectiveCus(profile, MakeCuRange(0, 15)), 16);  // engines with no CU get no work
  EXPECT_EQ(MeasureSoloMs(MakeUncappedProfile(), MakeCuRange(0, 75), {2ms}), 10);
}

TEST(Masks, XcdWithNoBitSetRunsUnmasked) {
  EXPECT_EQ(ComputeOccupiedCus(MakeZeroLatencyProfile(), MakeCuRange(0, 0)).count(), 267);
  EXPECT_EQ(ComputeOccupiedCus(MakeZeroLatencyProfile(), MakeCuRange(0, 3)).count(), 156);
  EXPECT_EQ(ComputeOccupiedCus(MakeZeroLatencyProfile(), MakeCuRange(0, 7)).count(), 8);
  EXPECT_EQ(GetEffectiveCus(MakeZeroLatencyProfile(), MakeCuRange(0, 0)), 8);
  // Each kernel's single CU is on an XCD where the other kernel has all 38 CUs but uses one at a
  // time.
  EXPECT_NEAR(MeasureConcurrentMs(MakeUncappedProfile(),
                                  {{MakeCuRange(0, 3), {1ms}}, {MakeCuRange(4, 7), {1ms}}})[0],
              38 * 38 / 37.0, 1e-3);
}

TEST(Masks, RdnaCuPairsMapToSameEngine) {
  const DeviceProfile profile = MakeZeroLatencyProfile("rx7800xt");
  EXPECT_EQ(ListEngineCus(profile, 1)[3], 9);
  EXPECT_EQ(GetEffectiveCus(profile, MakeCuRange(0, 7)), 6);
  EXPECT_EQ(GetEffectiveCus(profile, MakeCuRange(0, 15)), 12);
  EXPECT_EQ(GetEffectiveCus(profile, MakeCuRange(0, 29)), 30);
}

TEST(Grids, SmallGridRunsInWholeRounds) {
  const DeviceProfile profile = MakeUncappedProfile();
  EXPECT_EQ(MeasureSoloMs(profile, MakeCuRange(0, 63), {2ms, 0, 64}), 2);
  EXPECT_EQ(MeasureSoloMs(profile, MakeCuRange(0, 63), {2ms, 0, 65}), 4);
  EXPECT_EQ(MeasureSoloMs(profile, MakeCuRange(0, 287), {2ms, 0, 288}), 2);
  EXPECT_EQ(MeasureSoloMs(profile, MakeCuRange(0, 271), {2ms, 0, 272}), 4);
  EXPECT_EQ(MeasureConcurrentMs(profile, {{kAllCus, {2ms, 0, 100}}, {kAllCus, {2ms, 0, 100}}}),
            (Milliseconds{2, 2}));
}

TEST(Sharing, KernelsShareCommonCusUntilOneCompletes) {
  EXPECT_EQ(MeasureConcurrentMs(MakeZeroLatencyProfile(), {{kAllCus, {1ms}}, {kAllCus, {3ms}}}),
            (Milliseconds{2, 4}));
  // Each engine has one CU for both, and one more for the second.
  EXPECT_EQ(MeasureConcurrentMs(MakeUncappedProfile(),
                                {{MakeCuRange(0, 31), {1ms}}, {MakeCuRange(0, 63), {3ms}}}),
            (Milliseconds{20, 20}));
}

TEST(Sharing, PriorityAffectsOnlyOverlappingMasks) {
  using enum Priority;
  for (const auto& [higher, lower] : {std::pair{kHigh, kLow}, {kHigh, kNormal}, {kNormal, kLow}}) {
    EXPECT_EQ(MeasureConcurrentMs(MakeZeroLatencyProfile(),
                                  {{kAllCus, {2ms}, higher}, {kAllCus, {2ms}, lower}}),
              (Milliseconds{3, 4}));
    EXPECT_EQ(MeasureConcurrentMs(MakeZeroLatencyProfile(), {{MakeCuRange(0, 31), {1ms}, higher},
                                                             {MakeCuRange(32, 63), {1ms}, lower}}),
              Milliseconds(2, MeasureSoloMs(MakeZeroLatencyProfile(), MakeCuRange(0, 31), {1ms})));
  }
}

TEST(Sharing, DisjointMasksShareBandwidth) {
  const Kernel stream{4ms, 1};
  EXPECT_NEAR(MeasureSoloMs(MakeZeroLatencyProfile(), MakeCuRange(0, 159), stream), 4, 0.1);
  EXPECT_NEAR(MeasureSoloMs(MakeZeroLatencyProfile(), MakeCuRange(0, 7), stream), 4 * 108 / 8.0,
              0.1);
  EXPECT_NEAR(MeasureConcurrentMs(MakeZeroLatencyProfile(), {{MakeCuRange(0, 127), stream},
                                                             {MakeCuRange(128, 255), stream}})[0],
              8, 0.02);
}

TEST(Power, MaskRaisesClockOfPowerCappedKernel) {
  const auto make_kernel = [](double watts) { return Kernel{.time = 1ms, .watts = watts}; };
  EXPECT_EQ(MeasureSoloMs(MakeZeroLatencyProfile(), MakeCuRange(0, 31), make_kernel(750)), 10);
  EXPECT_EQ(MeasureSoloMs(MakeZeroLatencyProfile(), MakeCuRange(0, 31), make_kernel(140 + 8 * 610)),
            5);
  EXPECT_EQ(MeasureSoloMs(MakeZeroLatencyProfile(), MakeCuRange(0, 31), {1ms}),
            MeasureSoloMs(MakeZeroLatencyProfile(), MakeCuRange(0, 31), make_kernel(140 + 1700)));
}

TEST(Power, MemoryTrafficLowersClockOfConcurrentKernel) {
  const std::vector<KernelSetup> setups = {{MakeCuRange(0, 127), {1ms}},
                                           {MakeCuRange(128, 255), {1h, 1}}};
  EXPECT_EQ(MeasureConcurrentMs(MakeUncappedProfile(), setups)[0], 2.5);
  EXPECT_GT(MeasureConcurrentMs(MakeZeroLatencyProfile(), setups)[0],
            1.4 * MeasureSoloMs(MakeZeroLatencyProfile(), MakeCuRange(0, 127), {1ms}));
}

TEST(Partitions, DividePackageResources) {
  const DeviceProfile partition = MakePartitionProfile(MakeZeroLatencyProfile(), "CPX", "NPS4");
  EXPECT_EQ(std::tuple(partition.cu_count, partition.xcd_count, partition.partition_count,
                       partition.hardware_processes),
            std::tuple(38, 1, 8, 6));
  EXPECT_EQ(partition.vram, MiB(24574));
  EXPECT_EQ(MakePartitionProfile(MakeZeroLatencyProfile("mi300a"), "TPX", "NPS1").cu_count, 76);
}

TEST(Partitions, ShareBandwidthByMemoryDomainAndPowerByPackage) {
  const auto measure_first_ms = [](std::string_view memory, double bound,
                                   const std::vector<int>& busy_partitions) {
    std::vector<KernelSetup> setups;
    setups.reserve(busy_partitions.size());
    for (const int i : busy_partitions)
      setups.push_back({kAllCus, {1ms, bound}, Priority::kNormal, i});
    return MeasureConcurrentMs(MakePartitionProfile(MakeZeroLatencyProfile(), "CPX", memory),
                               setups)[0];
  };
  const std::vector<int> all = {0, 1, 2, 3, 4, 5, 6, 7};
  EXPECT_EQ(measure_first_ms("NPS4", 1, {0, 2, 4, 6}), 1);
  EXPECT_NEAR(measure_first_ms("NPS4", 1, {0, 1}), 2, 0.05);
  EXPECT_NEAR(measure_first_ms("NPS1", 1, {0, 1}), 1, 0.05);
  EXPECT_NEAR(measure_first_ms("NPS1", 1, all), 304 / 108.0, 0.01);
  EXPECT_EQ(measure_first_ms("NPS1", 0, {0, 1}), 1);
  EXPECT_NEAR(measure_first_ms("NPS1", 0, all), 1.407, 0.001);  // the cube root of 1700 / 610
}

TEST(RateCacheRegistry, IdenticalGpusShareCacheButRunIndependently) {
  Engine engine;
  RateCacheRegistry rate_caches;
  std::deque<Gpu> gpus;
  std::deque<Stream> streams;
  for (const DeviceProfile& profile : {MakeUncappedProfile(), MakeUncappedProfile(),
                                       MakeUncappedProfile(), MakeZeroLatencyProfile()}) {
    Stream& stream =
        streams.emplace_back(gpus.emplace_back(engine, profile, 0, nullptr, &rate_caches));
    stream.queue.Push({kStartTime, Kernel{1ms}});
  }
  gpus[1].LimitClock(MakeZeroLatencyProfile().clock_mhz / 2);
  streams.emplace_back(gpus[2]).queue.Push({kStartTime, Kernel{1ms}});
  RunUntilIdle(engine);

  EXPECT_EQ(streams[0].ends.at(0), 1ms);
  EXPECT_EQ(streams[1].ends.at(0), 2ms);
  EXPECT_EQ(streams[2].ends.at(0), 2ms);
  const auto get_occupancy = [&](int gpu) { return gpus[gpu].package().GetOccupancy(kAllCus); };
  EXPECT_EQ(get_occupancy(0), get_occupancy(1));
  EXPECT_NE(get_occupancy(0), get_occupancy(3));
}

// Each seed generates a random profile, masks and kernels.
class RandomKernelSetTest : public testing::Test {
 protected:
  static constexpr double kToleranceFactor = 1.0005;  // for the solver's tolerance

  template <typename Check>
  void ForEachSeed(Check check) {
    const StringViews names = scenario::ListBundledProfiles();
    for (uint64_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
      SCOPED_TRACE(seed);
      random_ = Random(seed);
      profile_ =
          MakeZeroLatencyProfile(seed % 2 == 0 ? "mi300x" : names[random_.NextBelow(names.size())]);
      check();
    }
  }

  int NextBelow(int bound) { return static_cast<int>(random_.NextBelow(bound)); }

  CuMask MakeRandomMask() {
    const int first = NextBelow(profile_.cu_count);
    if (NextBelow(4) == 0) return kAllCus;
    CuMask mask = MakeCuRange(first, first + NextBelow(profile_.cu_count));
    for (int extra_bits = NextBelow(2) * NextBelow(40); extra_bits > 0; --extra_bits)
      mask.Set(NextBelow(profile_.cu_count));
    return mask;
  }

  Kernel MakeRandomKernel() {
    Kernel kernel{1ms + Duration(NextBelow(9'000'000)),
                  std::clamp(NextBelow(15) / 10.0 - 0.2, 0.0, 1.0)};
    if (NextBelow(3) == 0) kernel.workgroups = 1 + NextBelow(1000);
    if (NextBelow(4) == 0) kernel.watts = NextBelow(3000);
    return kernel;
  }

  KernelSetup MakeRandomSetup() {
    return {MakeRandomMask(), MakeRandomKernel(), static_cast<Priority>(NextBelow(3))};
  }

  Random random_{0};
  DeviceProfile profile_;
};

TEST_F(RandomKernelSetTest, SoloUnmaskedKernelTakesExactlyItsTime) {
  ForEachSeed([&] {
    if (profile_.name == "mi300x" && NextBelow(2) == 0)
      profile_ = MakePartitionProfile(profile_, "QPX", "NPS2");
    const Kernel kernel = MakeRandomKernel();
    EXPECT_EQ(MeasureSoloMs(profile_, kAllCus, kernel),
              static_cast<double>(kernel.time.count()) / 1e6);
  });
}

TEST_F(RandomKernelSetTest, AddingCusToActiveEnginesNeverSlowsKernel) {
  ForEachSeed([&] {
    const int stride = profile_.xcd_count * profile_.engines_per_xcd * profile_.cus_per_wgp;
    const CuMask smaller_mask = MakeRandomMask() | MakeCuRange(0, stride - 1);
    const Kernel kernel = MakeRandomKernel();
    EXPECT_LE(MeasureSoloMs(profile_, smaller_mask | MakeRandomMask(), kernel),
              MeasureSoloMs(profile_, smaller_mask, kernel) * kToleranceFactor);
    EXPECT_LE(MeasureSoloMs(profile_, kAllCus, kernel),
              MeasureSoloMs(profile_, MakeRandomMask(), kernel) * kToleranceFactor);
  });
}

TEST_F(RandomKernelSetTest, ConcurrentKernelsNeverSpeedUpKernel) {
  ForEachSeed([&] {
    std::vector<KernelSetup> setups(2 + NextBelow(4));
    for (KernelSetup& setup : setups) setup = MakeRandomSetup();
    EXPECT_GE(MeasureConcurrentMs(profile_, setups)[0] * kToleranceFactor,
              MeasureSoloMs(profile_, setups[0].mask, setups[0].kernel));
  });
}

TEST_F(RandomKernelSetTest, UnmaskedComputeKernelsTakeTheSumOfTheirTimes) {
  ForEachSeed([&] {
    std::vector<KernelSetup> setups(1 + NextBelow(8));
    double sum = 0;
    for (KernelSetup& setup : setups) {
      setup = {kAllCus, {MakeRandomKernel().time}, MakeRandomSetup().priority};
      sum += static_cast<double>(setup.kernel.time.count()) / 1e6;
    }
    EXPECT_NEAR(std::ranges::max(MeasureConcurrentMs(profile_, setups)), sum, 1e-4);
  });
}

TEST_F(RandomKernelSetTest, CuBandwidthAndPowerUsageStayWithinCapacity) {
  ForEachSeed([&] {
    std::vector<CuDemand> cu_demands(1 + NextBelow(8));
    for (CuDemand& cu_demand : cu_demands) {
      cu_demand = {std::make_shared<CuOccupancy>(profile_, MakeRandomMask()), 0,
                   MakeRandomSetup().priority};
    }
    const std::vector<double> shares = ComputeCuShares(profile_, cu_demands);
    std::vector<KernelLoad> loads;
    double cus = 0;
    for (size_t i = 0; i < cu_demands.size(); ++i) {
      const Kernel kernel = MakeRandomKernel();
      loads.push_back({0, cu_demands[i].occupancy->effective_cus() * shares[i],
                       static_cast<double>(profile_.cu_count), kernel.memory_bound, kernel.watts});
      cus += loads.back().cus;
    }
    const ExecutionRates solution = SolveExecutionRates(profile_, loads, 1);
    double bandwidth = 0;
    for (const ExecutionRates::Rate& rate : solution.rates) bandwidth += rate.bandwidth;
    EXPECT_LE(cus, profile_.cu_count * kToleranceFactor);
    EXPECT_LE(bandwidth, kToleranceFactor);
    EXPECT_LE(solution.watts, profile_.power_cap_watts * kToleranceFactor);
    if (solution.clock < 1) {
      EXPECT_GE(solution.watts * kToleranceFactor, profile_.power_cap_watts);
    }
  });
}

}  // namespace
}  // namespace quotarig::sim
