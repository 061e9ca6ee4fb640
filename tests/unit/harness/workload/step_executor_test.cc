#include "harness/workload/program/step_executor.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <thread>

#include "fake_system.h"
#include "harness/workload/protocol/arrivals.h"
#include "harness/workload/protocol/shared_memory.h"
#include "steps.h"

namespace quotarig::workload {
namespace {

using namespace std::chrono_literals;
using namespace scenario;
using enum RuntimeFunction;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Pair;
using testing::SizeIs;

constexpr int kInvalidValue = 1;
constexpr int kOutOfMemory = 2;
constexpr int kInvalidDevice = 101;

Launch MakeLaunch(uint64_t count, uint32_t depth = 16, std::string stream = {}) {
  return {.kernel = 3, .time = 1ms, .repeat = {count}, .depth = depth, .stream = std::move(stream)};
}

struct ExecutorFixture {
  bool Run(const Steps& steps, uint64_t seed = 1, uint64_t stream = 0) {
    const RunSharedMemory run_memory(scenario, seed, {});
    const ProcessSharedMemory process_memory(run_memory, steps, stream);
    const WorkloadContext context(process_memory.fds()[0], process_memory.fds()[1]);
    std::fflush(nullptr);  // or a forked child would print it again
    bool succeeded = false;
    // A new thread, since HIP's current device belongs to the thread.
    std::thread([&] { succeeded = StepExecutor(context, system).Run(); }).join();
    process_memory.CollectResults(log);
    return succeeded;
  }

  // Runs a sequence that takes `service_time`. Returns each request's arrival and completion time.
  std::vector<std::pair<Duration, Duration>> ServeRequests(const Play& play, Duration service_time,
                                                           uint64_t seed = 1, uint64_t stream = 0) {
    scenario.sequences = {{"serve", {MakeStep(9, Sleep{service_time})}}};
    EXPECT_TRUE(Run({MakeStep(1, play)}, seed, stream));
    std::vector<std::pair<Duration, Duration>> times;
    times.reserve(log.requests.size());
    for (const run_log::Request& request : log.requests) {
      times.emplace_back(request.arrived - kStartTime, request.completed - kStartTime);
    }
    return times;
  }

  Scenario scenario;
  FakeSystem system;
  run_log::Process log;
};

struct StepExecutorTest : testing::Test, ExecutorFixture {
  using ExecutorFixture::Run;
};

TEST_F(StepExecutorTest, BasicCallsInvokeMatchingHipFunctions) {
  ASSERT_TRUE(
      Run({MakeStep(1, MakeCallAction(kInit)), MakeStep(2, MakeCallAction(kGetDeviceCount)),
           MakeStep(3, MakeCallAction(kSetDevice), {}, 1), MakeStep(4, MakeCallAction(kGetDevice)),
           MakeStep(5, MakeCallAction(kGetDeviceProperties)),
           MakeStep(6, MakeCallAction(kDeviceTotalMem)), MakeStep(7, MakeCallAction(kMemGetInfo)),
           MakeStep(8, MakeCallAction(kMalloc, "a", Bytes(10))),
           MakeStep(9, MakeCallAction(kExtMallocWithFlags, "b", Bytes(20))),
           MakeStep(10, MakeCallAction(kHostMalloc, "c", Bytes(30))),
           MakeStep(11, MakeCallAction(kMemset, "b")), MakeStep(12, MakeCallAction(kFree, "a")),
           MakeStep(13, MakeCallAction(kHostFree, "c")),
           MakeStep(14, MakeCallAction(kDeviceSynchronize)),
           MakeStep(15, MakeCallAction(kDeviceReset)), MakeStep(16, MakeCallAction(kGetLastError)),
           MakeStep(17, MakeCallAction(kPeekAtLastError))}));

  EXPECT_THAT(
      system.calls,
      ElementsAre("Init", "GetDeviceCount", "SetDevice 1", "GetDevice", "PropertiesR0600 1",
                  "DeviceTotalMem 1", "MemGetInfo", "Malloc 10 gpu1", "ExtMallocWithFlags 20 gpu1",
                  "HostMalloc 30 gpu1", "Memset 2 20", "Free 1", "HostFree 3", "DeviceSynchronize",
                  "DeviceReset", "GetLastError", "PeekAtLastError"));
  EXPECT_THAT(log.steps, SizeIs(17));
  EXPECT_EQ(system.load_count, 1);
  const auto has_value = [](ReturnKey key, uint64_t value) {
    return Pair(key, FieldsAre(value, value));
  };
  const auto total = has_value(ReturnKey::kTotal, FakeSystem::kMemory.count());
  EXPECT_THAT(log.steps[2].return_values, ElementsAre(has_value(ReturnKey::kCount, 2)));
  EXPECT_THAT(log.steps[4].return_values, ElementsAre(has_value(ReturnKey::kDevice, 1)));
  EXPECT_THAT(log.steps[5].return_values, ElementsAre(total, has_value(ReturnKey::kCus, 304)));
  EXPECT_THAT(log.steps[6].return_values, ElementsAre(total));
  EXPECT_THAT(log.steps[7].return_values, ElementsAre(total, has_value(ReturnKey::kFree, 123)));
}

TEST_F(StepExecutorTest, FallsBackToR0000PropertiesOnRocm5) {
  system.missing_functions = {"hipGetDevicePropertiesR0600"};
  ASSERT_TRUE(Run({MakeStep(1, MakeCallAction(kGetDeviceProperties))}));
  EXPECT_THAT(system.calls, ElementsAre("Properties 0"));
  EXPECT_EQ(log.steps[1].return_values[ReturnKey::kCus].max, 304U);
  EXPECT_EQ(log.steps[1].return_values[ReturnKey::kTotal].max, FakeSystem::kMemory.count());
}

TEST_F(StepExecutorTest, LoadsHipLazily) {
  ASSERT_TRUE(Run({MakeStep(1, Sleep{2s})}));
  EXPECT_EQ(system.load_count, 0);
  EXPECT_EQ(system.now, kStartTime + 2s);
  EXPECT_THAT(log.steps[1].status_counts, ElementsAre(Pair(0, 1U)));
}

TEST_F(StepExecutorTest, UnexpectedHipErrorFailsProcess) {
  scenario.sequences = {{"grab", {MakeStep(5, MakeCallAction(kMalloc, "", GiB(2048)))}}};
  EXPECT_FALSE(Run({MakeStep(1, Parallel{{{MakeStep(2, Play{.sequence = 0, .repeat = {9}})}}}),
                    MakeStep(3, MakeCallAction(kInit))}));
  EXPECT_THAT(system.failures, ElementsAre("test.toml:5: hipMalloc returned hipErrorOutOfMemory"));
  EXPECT_THAT(log.steps, ElementsAre(Key(1), Key(2), Key(5)));
  EXPECT_THAT(log.steps[5].status_counts, ElementsAre(Pair(kOutOfMemory, 1U)));
  EXPECT_THAT(log.steps[2].status_counts, IsEmpty());
  EXPECT_THAT(log.requests, IsEmpty());
}

TEST_F(StepExecutorTest, StepWithExpectRecordsStatusAndFailedAllocationIsNull) {
  ASSERT_TRUE(
      Run({MakeStep(1, MakeCallAction(kMalloc, "a", Bytes(8)), {kOutOfMemory}),
           MakeStep(2, MakeCallAction(kMalloc, "a", Bytes(UINT64_MAX)), {kInvalidValue}),
           MakeStep(3, MakeCallAction(kFree, "a")), MakeStep(4, Copy{"a"}, {kInvalidValue})}));
  EXPECT_THAT(log.steps[1].status_counts, ElementsAre(Pair(0, 1U)));
  EXPECT_THAT(log.steps[2].status_counts, ElementsAre(Pair(kOutOfMemory, 1U)));
  EXPECT_THAT(log.steps[4].status_counts, ElementsAre(Pair(kInvalidValue, 1U)));
  EXPECT_THAT(system.GetCallsWithPrefix("Free"), ElementsAre("Free 0"));
}

TEST_F(StepExecutorTest, ExpectDoesNotSuppressNonHipErrors) {
  EXPECT_FALSE(Run({MakeStep(1, MakeCallAction(kFree, "ghost"), {kInvalidValue})}));
  EXPECT_THAT(log.steps[1],
              FieldsAre(1U, IsEmpty(), IsEmpty(), HasSubstr("\"ghost\""), IsEmpty(), IsEmpty()));
  system.missing_functions = {"hipMemset"};
  EXPECT_FALSE(Run({MakeStep(1, MakeCallAction(kInit), {kInvalidValue})}));
  EXPECT_THAT(log.steps[1].error, HasSubstr("hipMemset"));
  EXPECT_THAT(system.failures, SizeIs(2));
}

TEST_F(StepExecutorTest, StepGpuAppliesToOneStepAndIsRestoredLazily) {
  const Call allocate = MakeCallAction(kMalloc, "", Bytes(1));
  ASSERT_TRUE(
      Run({MakeStep(1, allocate, {}, 1), MakeStep(2, MakeCallAction(kGetLastError)),
           MakeStep(3, allocate), MakeStep(4, MakeCallAction(kSetDevice), {kInvalidDevice}, 7),
           MakeStep(5, allocate)}));
  EXPECT_THAT(system.calls,
              ElementsAre("SetDevice 1", "Malloc 1 gpu1", "GetLastError", "SetDevice 0",
                          "Malloc 1 gpu0", "SetDevice 7", "Malloc 1 gpu0"));
}

TEST_F(StepExecutorTest, LargeCopyTransfersWholeBlockAndSynchronizes) {
  ASSERT_TRUE(Run({MakeStep(1, MakeCallAction(kMalloc, "a", GiB(64))), MakeStep(2, Copy{"a"}),
                   MakeStep(3, Copy{"a", Copy::Destination::kHost})}));
  EXPECT_THAT(system.calls, ElementsAre("Malloc 68719476736 gpu0", "StreamCreate gpu0",
                                        "Memcpy 68719476736 to 1 on 2", "StreamSynchronize 2",
                                        "Memcpy 68719476736 from 1 on 2", "StreamSynchronize 2"));
}

TEST_F(StepExecutorTest, CachesOneStreamPerPriorityAndMask) {
  const auto make_launch_on = [](StreamOptions kind, std::string stream = {}) {
    Launch launch = MakeLaunch(1, 16, std::move(stream));
    launch.stream_options = std::move(kind);
    return launch;
  };
  const StreamOptions high{.priority = Priority::kHigh};
  EXPECT_FALSE(Run(
      {MakeStep(1, make_launch_on(high)), MakeStep(2, make_launch_on({.priority = Priority::kLow})),
       MakeStep(3, make_launch_on(high)), MakeStep(4, make_launch_on({.cu_mask = {0, 6}}, "a")),
       MakeStep(5, make_launch_on({}, "a")), MakeStep(6, make_launch_on(high, "a"))}));
  EXPECT_THAT(system.GetCallsWithPrefix("StreamCreate"),
              ElementsAre("StreamCreate high", "StreamCreate low", "StreamCreate 2 words, last 6"));
  EXPECT_THAT(system.failures, ElementsAre(HasSubstr("test.toml:6: the stream \"a\" was created")));
}

TEST_F(StepExecutorTest, CapturesGraphOnceAndReplaysIt) {
  Launch launch = MakeLaunch(11, 4);
  launch.graph = true;
  scenario.sequences = {{"round", {MakeStep(2, launch)}}};
  ASSERT_TRUE(Run({MakeStep(1, Play{.sequence = 0, .repeat = {2}})}));
  EXPECT_THAT(system.GetCallsWithPrefix("Launch"), SizeIs(2 + 1));
  EXPECT_THAT(system.GetCallsWithPrefix("GraphLaunch of 2"), SizeIs(10));
  EXPECT_THAT(system.GetCallsWithPrefix("GraphLaunch of 1"), SizeIs(2));
}

TEST_F(StepExecutorTest, MissingOptionalFunctionFailsOnlyTheStepThatCallsIt) {
  EXPECT_FALSE(Run({MakeStep(1, MakeCallAction(kMalloc)),
                    MakeStep(2, MakeCallAction(kMemCreate), {kOutOfMemory})}));
  EXPECT_THAT(system.failures, ElementsAre("test.toml:2: libamdhip64 has no hipMemCreate"));
}

TEST_F(StepExecutorTest, LaunchPassesDurationAndGridSize) {
  Launch small = MakeLaunch(1);
  small.kernel = 5;
  small.time = 7us;
  small.workgroups = 38;
  Launch huge = MakeLaunch(1);
  huge.workgroups = 1U << 30;
  ASSERT_TRUE(Run({MakeStep(1, MakeLaunch(1)), MakeStep(2, small), MakeStep(3, huge)}));
  EXPECT_THAT(system.calls,
              ElementsAre("PropertiesR0600 0", "ModuleLoad gpu0", "GetFunction quotarig_kernel_3",
                          "StreamCreate gpu0", "Launch 2 1048576x256 1000000ns on 3",
                          "StreamSynchronize 3", "GetFunction quotarig_kernel_5",
                          "Launch 4 38x256 7000ns on 3", "StreamSynchronize 3",
                          "Launch 2 1073741824x3 1000000ns on 3", "StreamSynchronize 3"));
  EXPECT_EQ(system.clock_read_count, 0);
}

TEST(BatchLauncherTest, MaintainsDepthWithoutIdleGaps) {
  for (const uint32_t depth : {1, 2, 3, 5, 16}) {
    for (const uint64_t count : {0, 1, 2, 3, 4, 5, 6, 16, 17, 24, 25, 100}) {
      SCOPED_TRACE(testing::Message() << count << " at depth " << depth);
      ExecutorFixture fixture;
      fixture.system.wakeup_latency = 10us;
      ASSERT_TRUE(fixture.Run({MakeStep(1, MakeLaunch(count, depth))}));
      EXPECT_EQ(fixture.system.GetCallsWithPrefix("Launch").size(), count);
      EXPECT_EQ(fixture.system.max_in_flight, std::min<uint64_t>(count, depth));
      const uint64_t idle_periods = depth == 1 ? count : std::min<uint64_t>(count, 1);
      EXPECT_EQ(fixture.system.now, kStartTime + count * 1ms + idle_periods * 10us);
      const size_t waits = fixture.system.GetCallsWithPrefix("EventSynchronize").size();
      EXPECT_EQ(fixture.system.GetCallsWithPrefix("EventRecord").size(), waits);
      EXPECT_LE(waits, 2 * count / depth);
    }
  }
}

TEST(BatchLauncherTest, StopsAtDeadline) {
  const struct {
    uint32_t depth;
    Duration span;
    size_t launches;
    int clock_reads;
  } cases[] = {{1, 10ms, 10, 11}, {16, 100ms, 112, 15}, {16, 0ms, 0, 1}};
  for (const auto& expected : cases) {
    ExecutorFixture fixture;
    Launch launch = MakeLaunch(1, expected.depth);
    launch.repeat.duration = expected.span;
    ASSERT_TRUE(fixture.Run({MakeStep(1, Sleep{1s}), MakeStep(2, launch)}));
    EXPECT_EQ(fixture.system.GetCallsWithPrefix("Launch").size(), expected.launches);
    EXPECT_EQ(fixture.system.clock_read_count, expected.clock_reads);
    EXPECT_EQ(fixture.system.now, kStartTime + 1s + expected.launches * 1ms);
  }
}

TEST_F(StepExecutorTest, LaunchStopsAtFirstErrorAndDrainsStream) {
  system.launch_errors = {{3, kOutOfMemory}};
  ASSERT_TRUE(Run({MakeStep(1, MakeLaunch(10), {kOutOfMemory})}));
  EXPECT_THAT(system.GetCallsWithPrefix("Launch"), SizeIs(4));
  EXPECT_EQ(system.now, kStartTime + 3ms);
  EXPECT_THAT(log.steps[1].status_counts, ElementsAre(Pair(kOutOfMemory, 1U)));
}

TEST_F(StepExecutorTest, CachesHipObjectsPerGpuUntilDeviceReset) {
  ASSERT_TRUE(Run({MakeStep(1, MakeLaunch(1)), MakeStep(2, MakeLaunch(1), {}, 1),
                   MakeStep(3, MakeLaunch(1)), MakeStep(4, MakeCallAction(kDeviceReset), {}, 1),
                   MakeStep(5, MakeLaunch(1)), MakeStep(6, MakeLaunch(1), {}, 1)}));
  EXPECT_THAT(system.GetCallsWithPrefix("ModuleLoad"),
              ElementsAre("ModuleLoad gpu0", "ModuleLoad gpu1", "ModuleLoad gpu1"));
  EXPECT_THAT(system.GetCallsWithPrefix("StreamCreate"),
              ElementsAre("StreamCreate gpu0", "StreamCreate gpu1", "StreamCreate gpu1"));
}

TEST_F(StepExecutorTest, ParallelBranchesUseSeparateStreamsAndShareNamedStreams) {
  scenario.barriers = {{"both", 2}};
  const Steps branch = {MakeStep(3, MakeLaunch(1)), MakeStep(4, Barrier{0}),
                        MakeStep(5, MakeLaunch(1, 16, "shared"))};
  Steps other = branch;
  for (Step& step : other) step.id += 3;
  scenario.sequences = {{"round", {MakeStep(2, Parallel{{branch, other}})}}};
  ASSERT_TRUE(Run({MakeStep(1, Play{.sequence = 0, .repeat = {5}})}));
  EXPECT_THAT(system.GetCallsWithPrefix("Launch"), SizeIs(20));
  EXPECT_THAT(system.GetCallsWithPrefix("StreamCreate"), SizeIs(3));
  EXPECT_THAT(log.steps[2].status_counts, ElementsAre(Pair(0, 5U)));
}

TEST_F(StepExecutorTest, ForkedChildSharesLogAndBlocksButNotHipObjects) {
  // The child has a copy of the FakeSystem, so it reports through the log: it throws if it has
  // created its own stream and module.
  static const FakeSystem* fake = nullptr;
  fake = &system;
  system.on_init = [] {
    if (fake->GetCallsWithPrefix("StreamCreate").size() == 2 &&
        fake->GetCallsWithPrefix("ModuleLoad").size() == 2) {
      throw std::runtime_error("objects recreated");
    }
  };
  EXPECT_FALSE(
      Run({MakeStep(1, MakeCallAction(kMalloc, "a", Bytes(8))), MakeStep(2, MakeLaunch(1)),
           MakeStep(3, Fork{{MakeStep(4, MakeCallAction(kFree, "a"))}}),
           MakeStep(5, Fork{{MakeStep(6, MakeLaunch(1)), MakeStep(7, MakeCallAction(kInit))}}),
           MakeStep(8, MakeCallAction(kInit))}));
  EXPECT_THAT(log.steps[3].status_counts, ElementsAre(Pair(0, 1U)));
  EXPECT_THAT(log.steps[4].status_counts, ElementsAre(Pair(0, 1U)));
  EXPECT_THAT(system.GetCallsWithPrefix("Free"), IsEmpty());
  EXPECT_EQ(log.steps[7].error, "objects recreated");
  EXPECT_THAT(system.failures, ElementsAre("test.toml:5: the forked child exited with status 1"));
  EXPECT_FALSE(log.steps.contains(8));
}

TEST_F(StepExecutorTest, KilledChildFailsForkStepAndKeepsItsLog) {
  system.on_init = [] { raise(SIGKILL); };
  EXPECT_FALSE(
      Run({MakeStep(1, Fork{{MakeStep(2, Sleep{}), MakeStep(3, MakeCallAction(kInit))}})}));
  EXPECT_THAT(log.steps[1].error, HasSubstr("signal 9"));
  EXPECT_THAT(log.steps[2].status_counts, ElementsAre(Pair(0, 1U)));
  // The call of a child that has ended is not pending: it cannot hang.
  EXPECT_THAT(log.steps[3], FieldsAre(1U, IsEmpty(), IsEmpty(), "", IsEmpty(), IsEmpty()));
}

TEST(RequestArrivalTest, BackToBackRequestArrivesWhenPreviousCompletes) {
  EXPECT_THAT(ExecutorFixture().ServeRequests({.repeat = {2}}, 3ms),
              ElementsAre(Pair(0ms, 3ms), Pair(3ms, 6ms)));
  ExecutorFixture fixture;
  EXPECT_THAT(fixture.ServeRequests({.repeat = {.duration = 7ms}}, 3ms),
              ElementsAre(Pair(0ms, 3ms), Pair(3ms, 6ms), Pair(6ms, 9ms)));
  EXPECT_EQ(fixture.system.clock_read_count, 4);
}

TEST(RequestArrivalTest, OpenLoopArrivalsIgnoreBacklogAndAllComplete) {
  EXPECT_THAT(ExecutorFixture().ServeRequests({.repeat = {.duration = 30ms}, .every = 10ms}, 25ms),
              ElementsAre(Pair(0ms, 25ms), Pair(10ms, 50ms), Pair(20ms, 75ms)));
}

TEST(RequestArrivalTest, IdleServerWaitsForEachArrivalAndForDeadline) {
  ExecutorFixture fixture;
  EXPECT_THAT(fixture.ServeRequests({.repeat = {.duration = 15ms}, .every = 10ms}, 1ms),
              ElementsAre(Pair(0ms, 1ms), Pair(10ms, 11ms)));
  EXPECT_EQ(fixture.system.now, kStartTime + 15ms);
}

TEST(RequestArrivalTest, PoissonIntervalsAreExponentialAndDependOnSeedAndStream) {
  const Play play{.repeat = {4000}, .every = 10ms, .arrival = Play::Arrival::kPoisson};
  const auto times = ExecutorFixture().ServeRequests(play, 0ms);
  ASSERT_EQ(times.size(), 4000U);
  EXPECT_GT(times[0].first, 0ms);
  EXPECT_NEAR(ToSeconds(times.back().first), 40, 2);
  int long_gaps = 0;
  for (size_t i = 1; i < times.size(); ++i) long_gaps += times[i].first - times[i - 1].first > 20ms;
  EXPECT_NEAR(long_gaps / 4000.0, 0.135, 0.02);  // 1 / e^2

  EXPECT_EQ(ExecutorFixture().ServeRequests(play, 30ms).back().first, times.back().first);
  EXPECT_NE(ExecutorFixture().ServeRequests(play, 0ms, 2, 0).back(), times.back());
  EXPECT_NE(ExecutorFixture().ServeRequests(play, 0ms, 1, 1).back(), times.back());
}

TEST(RequestArrivalTest, PoissonIntervalMatchesInverseTransformOfUniformSample) {
  const Play play{.repeat = {2000}, .every = 1000s, .arrival = Play::Arrival::kPoisson};
  ArrivalGenerator arrivals(play, kStartTime, Random(1));
  Random reference_random(1);
  Instant last = kStartTime;
  while (const std::optional<Instant> next = arrivals.Next(kStartTime)) {
    ASSERT_NEAR(ToSeconds(*next - last), -1000 * std::log(1 - reference_random.NextDouble()), 1e-9);
    last = *next;
  }
  EXPECT_GT(last, kStartTime);
}

TEST_F(StepExecutorTest, BranchesAndChildrenHaveIndependentArrivals) {
  scenario.sequences = {{"nothing", {}}};
  const Play play{.every = 1s, .arrival = Play::Arrival::kPoisson};
  // Each child has a copy of the clock, so both start at one instant.
  ASSERT_TRUE(Run({MakeStep(1, Parallel{{{MakeStep(2, Fork{{MakeStep(3, play)}})}}}),
                   MakeStep(4, Parallel{{{MakeStep(5, Fork{{MakeStep(6, play)}})}}})}));
  ASSERT_THAT(log.requests, SizeIs(2));
  EXPECT_NE(log.requests[0].arrived, log.requests[1].arrived);
}

TEST_F(StepExecutorTest, UnfinishedSequenceLogsStateToReplayArrivals) {
  scenario.sequences = {{"serve", {MakeStep(9, MakeLaunch(1))}}};
  const Play play{.repeat = {5}, .every = 10ms, .arrival = Play::Arrival::kPoisson};
  system.launch_errors[3] = kInvalidValue;
  ASSERT_FALSE(Run({MakeStep(1, Play{}), MakeStep(2, play)}));
  EXPECT_THAT(log.steps[1].unfinished_sequences, IsEmpty());
  ASSERT_THAT(log.steps[2].unfinished_sequences, SizeIs(1));
  ASSERT_THAT(log.requests, SizeIs(3));
  const run_log::UnfinishedSequence& open = log.steps[2].unfinished_sequences[0];
  EXPECT_EQ(open.completed_count, 2U);
  EXPECT_EQ(open.last_completion, log.requests[2].completed);
  EXPECT_EQ(ArrivalGenerator(play, open.start, Random(open.seed)).Next(kStartTime),
            log.requests[1].arrived);
}

TEST(RequestArrivalTest, BusyLoopSequenceWithDurationFails) {
  EXPECT_THAT(ExecutorFixture().ServeRequests({.repeat = {3000}}, 0ms), SizeIs(3000));
  EXPECT_THAT(ExecutorFixture().ServeRequests({.repeat = {.duration = 6ms}}, 2us), SizeIs(3000));
  ExecutorFixture fixture;
  fixture.scenario.sequences = {{"blink", {MakeStep(2, Sleep{100ns})}}};
  EXPECT_FALSE(fixture.Run({MakeStep(1, Play{.repeat = {.duration = 10ms}})}));
  EXPECT_THAT(fixture.log.steps[1].error, HasSubstr("\"blink\" takes almost no time"));
}

}  // namespace
}  // namespace quotarig::workload
