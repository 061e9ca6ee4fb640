// Tests of the event engine, queues, time slicing, links, jitter and sensors.
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <map>
#include <stdexcept>

#include "gpu_fixture.h"

namespace quotarig::sim {
namespace {

using namespace std::chrono_literals;
using Times = std::vector<Duration>;

TEST(Engine, FiresTimersInSameOrderAsMultimap) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Engine engine;
    int fired = -1;
    std::deque<Timer> timers;
    for (int i = 0; i < 20; ++i) timers.emplace_back(engine, [&fired, i] { fired = i; });
    std::multimap<Instant, int> model;

    for (int iteration = 0; iteration < 500; ++iteration) {
      const int timer = static_cast<int>(random.NextBelow(timers.size()));
      const uint64_t action = random.NextBelow(4);
      if (action == 0 && !model.empty()) {
        engine.Step();
        ASSERT_EQ(fired, model.begin()->second);
        ASSERT_EQ(engine.now(), model.begin()->first);
        model.erase(model.begin());
        continue;
      }
      std::erase_if(model, [&](const auto& entry) { return entry.second == timer; });
      const Instant due =
          action == 1 ? kInfiniteTime : engine.now() + Duration(random.NextBelow(8)) - 2ns;
      timers[timer].Set(due);
      if (due != kInfiniteTime) model.emplace(std::max(due, engine.now()), timer);
    }
  }
}

TEST(Engine, TimerIsUnsetDuringItsCallbackAndCanBeSetAgain) {
  Engine engine;
  std::string fired;
  Timer other(engine, [&] { fired += 'o'; });
  Timer timer(engine, [&] {
    fired += timer.deadline() == kInfiniteTime ? 't' : '?';
    if (fired.size() > 3) throw std::runtime_error("enough");
    other.Set(engine.now() + 1ns);
    timer.Set(engine.now() + 1ns);
  });
  timer.Set(kStartTime);
  EXPECT_THROW(engine.RunUntil(kStartTime + 9ns), std::runtime_error);
  EXPECT_EQ(fired, "totot");
  EXPECT_EQ(engine.now(), kStartTime + 2ns);
  EXPECT_EQ(engine.next_deadline(), kInfiniteTime);
}

TEST(Fifo, MatchesStdDeque) {
  Random random(1);
  Fifo<uint64_t> fifo;
  std::deque<uint64_t> model;
  for (int iteration = 0; iteration < 5000; ++iteration) {
    if (model.empty() || random.NextBelow(100) < (iteration % 1000 < 500 ? 65U : 35U)) {
      fifo.Append() = model.emplace_back(random.Next());
    } else {
      ASSERT_EQ(fifo.front(), model.front());
      fifo.PopFront();
      model.pop_front();
    }
    ASSERT_EQ(fifo.size(), model.size());
  }
}

TEST(PeriodicAverage, ReturnsMeanOfLastCompletePeriod) {
  PeriodicAverage average(10ms, 4);
  average.Set(kStartTime + 5ms, 8);
  EXPECT_EQ(average.GetMean(kStartTime + 9ms), 4);
  EXPECT_EQ(average.GetMean(kStartTime + 19ms), 6);
  average.Set(kStartTime + 42ms, 0);
  EXPECT_EQ(average.GetMean(kStartTime + 43ms), 8);
  EXPECT_DOUBLE_EQ(average.GetMean(kStartTime + 50ms), 1.6);
  EXPECT_EQ(average.GetMean(kStartTime + 1h), 0);
  EXPECT_DOUBLE_EQ(average.GetIntegral(kStartTime + 1h), 4 * 0.005 + 8 * 0.037);
}

class QueueTest : public testing::Test {
 protected:
  Engine engine_;
  Gpu gpu_{engine_, MakeZeroLatencyProfile()};
};

TEST_F(QueueTest, GpuAllocatesUpToVramSize) {
  EXPECT_TRUE(gpu_.Allocate(gpu_.profile().vram - KiB(4)));
  EXPECT_FALSE(gpu_.Allocate(KiB(8)));
  EXPECT_FALSE(gpu_.Allocate(Bytes(UINT64_MAX)));
  EXPECT_TRUE(gpu_.Allocate(KiB(4)));
  gpu_.Free(GiB(1));
  EXPECT_EQ(gpu_.free_memory(), GiB(1));
}

TEST_F(QueueTest, RunsCommandsInOrderAndNotBeforeSubmission) {
  Stream stream(gpu_);
  stream.queue.Push({kStartTime + 1ms, Kernel{2ms}});
  stream.queue.Push({kStartTime, Copy{&gpu_.package().to_host(), 1ms}});
  stream.queue.Push({kStartTime + 10ms, Kernel{2ms}});
  RunUntilIdle(engine_);
  EXPECT_EQ(stream.starts, (Times{1ms, 3ms, 10ms}));
  EXPECT_EQ(stream.ends, (Times{3ms, 4ms, 12ms}));
}

TEST_F(QueueTest, UnsatisfiedBarrierOrEmptyMaskBlocksQueue) {
  Stream stream(gpu_);
  stream.queue.SetMask(MakeCuRange(400, 500));
  stream.queue.Push({kStartTime, Barrier{}});
  stream.queue.Push({kStartTime, Kernel{1ms}});
  engine_.RunUntil(kStartTime + 5ms);
  stream.is_barrier_satisfied = true;
  stream.queue.ScheduleDispatch();
  engine_.RunUntil(kStartTime + 20ms);
  stream.queue.SetMask(kAllCus);
  RunUntilIdle(engine_);
  EXPECT_EQ(stream.ends, (Times{5ms, 21ms}));
}

TEST_F(QueueTest, HungKernelOccupiesCusUntilQueueIsDestroyed) {
  Stream survivor(gpu_);
  survivor.queue.Push({kStartTime, Kernel{3ms}});
  {
    Stream victim(gpu_);
    victim.queue.Push({kStartTime, Kernel{100us}});
    engine_.RunUntil(kStartTime + 50us);
    EXPECT_TRUE(victim.queue.HangKernel());
    engine_.RunUntil(kStartTime + 2ms);
    EXPECT_EQ(victim.ends, Times{});
  }
  RunUntilIdle(engine_);
  EXPECT_EQ(survivor.ends, Times{4ms});
}

TEST_F(QueueTest, CopiesShareLinkBandwidthPerDirection) {
  const Gpu peer(engine_, MakeZeroLatencyProfile());
  Package& package = gpu_.package();
  std::deque<Stream> streams;
  for (const Copy& copy :
       {Copy{&package.to_host(), 3ms}, Copy{&package.to_host(), 1ms},
        Copy{&package.from_host(), 1ms}, Copy{&package.GetPeerLink(peer.package()), 1ms},
        Copy{&package.GetPeerLink(peer.package()), 1h}}) {
    streams.emplace_back(gpu_).queue.Push({kStartTime, copy});
  }
  engine_.RunUntil(kStartTime + 1ms);
  streams.pop_back();
  RunUntilIdle(engine_);
  Times ends;
  for (const Stream& stream : streams) ends.push_back(stream.ends.at(0));
  EXPECT_EQ(ends, (Times{4ms, 2ms, 1ms, 1500us}));
}

TEST_F(QueueTest, SensorsReflectLoadAndClockLimit) {
  Stream stream(gpu_);
  stream.queue.Push({kStartTime, Kernel{125ms}});
  stream.queue.Push({kStartTime + 200ms, Kernel{100ms, 1}});
  engine_.RunUntil(kStartTime + 100ms);
  SensorReadings readings = gpu_.ReadSensors();
  EXPECT_EQ(readings.busy, 1);
  EXPECT_NEAR(readings.watts, 750, 1e-3);
  EXPECT_NEAR(readings.joules, 75, 1e-3);
  EXPECT_NEAR(readings.clock_mhz, 1492, 1);  // 2100 x the cube root of 610 / 1700
  engine_.RunUntil(kStartTime + 200ms);
  EXPECT_EQ(gpu_.ReadSensors().busy, 0.25);
  engine_.RunUntil(kStartTime + 300ms);
  readings = gpu_.ReadSensors();
  EXPECT_NEAR(readings.memory_busy, 1, 1e-3);
  EXPECT_NEAR(readings.watts, 140 + 465, 1);

  stream.queue.Push({kStartTime, Kernel{.time = 2ms, .watts = 500}});
  engine_.RunUntil(kStartTime + 301ms);
  gpu_.LimitClock(1050);
  EXPECT_EQ(gpu_.ReadSensors().clock_mhz, 1050);
  RunUntilIdle(engine_);
  EXPECT_EQ(stream.ends.back(), 303ms);
}

// Returns the end time of a 100 ms kernel on the first queue while all other queues are idle.
Duration MeasureEndWithIdleQueues(DeviceProfile profile, int process_count, int queues_per_process,
                                  bool use_hardware_slots) {
  profile.hardware_processes = 2;
  profile.hardware_queues = 4;
  Engine engine;
  Gpu gpu(engine, profile);
  std::deque<Stream> streams;
  for (int i = 0; i < process_count * queues_per_process; ++i) {
    streams.emplace_back(
        gpu, Queue::Options{static_cast<uint32_t>(i % process_count), use_hardware_slots});
  }
  streams.front().queue.Push({kStartTime, Kernel{100ms}});
  RunUntilIdle(engine);
  EXPECT_EQ(streams.front().starts, Times{profile.slice_switch_time});
  return streams.front().ends.at(0);
}

TEST(TimeSlicing, IncludesIdleQueuesAboveProcessOrQueueLimit) {
  DeviceProfile profile = MakeZeroLatencyProfile();
  EXPECT_EQ(MeasureEndWithIdleQueues(profile, 2, 2, true), 100ms);
  EXPECT_EQ(MeasureEndWithIdleQueues(profile, 4, 1, true), 190ms);  // every other slice of 10 ms
  EXPECT_EQ(MeasureEndWithIdleQueues(profile, 1, 8, true), 190ms);
  EXPECT_EQ(MeasureEndWithIdleQueues(profile, 3, 1, true), 140ms);  // two in three
  EXPECT_EQ(MeasureEndWithIdleQueues(profile, 4, 8, false), 100ms);
  profile.slice_switch_time = 5ms;
  EXPECT_EQ(MeasureEndWithIdleQueues(profile, 4, 1, true), 390ms);
}

TEST(TimeSlicing, StartsAndStopsWithOversubscription) {
  DeviceProfile profile = MakeZeroLatencyProfile();
  profile.hardware_processes = 1;
  Engine engine;
  Gpu gpu(engine, profile);
  Stream first(gpu);
  first.queue.Push({kStartTime, Kernel{50ms}});
  engine.RunUntil(kStartTime + 12ms);
  {
    Stream second(gpu, {.process = 1});
    second.queue.Push({kStartTime, Kernel{Duration::max()}});
    engine.RunUntil(kStartTime + 15ms);
    EXPECT_FALSE(first.queue.is_running_kernel());
  }
  RunUntilIdle(engine);
  EXPECT_EQ(first.ends, Times{53ms});
}

// Returns the end times of 1000 kernels of 100 us, each followed by a barrier.
Times MeasureEndsWithJitter(double kernel_jitter, uint64_t seed) {
  DeviceProfile profile = *scenario::GetBundledProfile("mi300x");
  profile.kernel_jitter = kernel_jitter;
  Engine engine;
  Gpu gpu(engine, profile);
  Stream stream(gpu, {.random = Random(seed)});
  stream.is_barrier_satisfied = true;
  for (int i = 0; i < 1000; ++i) {
    stream.queue.Push({kStartTime, Kernel{100us}});
    stream.queue.Push({kStartTime, Barrier{}});
  }
  RunUntilIdle(engine);
  EXPECT_EQ(stream.ends[0] - stream.starts[0] == 100us, kernel_jitter == 0);
  EXPECT_NEAR(ToSeconds(stream.starts[0]), 2e-6, 0.5e-6);
  return stream.ends;
}

TEST(Jitter, IsDeterministicPerSeedAndUnbiased) {
  EXPECT_EQ(MeasureEndsWithJitter(0, 1), MeasureEndsWithJitter(0, 1));
  EXPECT_NE(MeasureEndsWithJitter(0, 1), MeasureEndsWithJitter(0, 2));
  EXPECT_NEAR(ToSeconds(MeasureEndsWithJitter(0, 1).back()), 0.101002, 0.00002);
  EXPECT_NEAR(ToSeconds(MeasureEndsWithJitter(0.1, 1).back()), 0.101, 0.0007);
}

TEST_F(QueueTest, TimestampsAreMonotonicAndWithinNoiseBound) {
  Stream stream(gpu_);
  Instant last;
  int early_count = 0;
  for (Instant time = kStartTime; time < kStartTime + 10us; time += 50ns) {
    const Instant timestamp = stream.queue.MakeTimestamp(time);
    ASSERT_TRUE(timestamp >= std::max(last, time - 200ns) && timestamp <= time);
    early_count += timestamp < time ? 1 : 0;
    last = timestamp;
  }
  EXPECT_GT(early_count, 150);
}

}  // namespace
}  // namespace quotarig::sim
